#pragma once

#include <cstddef>
#include <cstdint>

/// Where a task's time goes. Code that reads, writes or waits says so with an ActivityScope.
namespace relight {

/// The history stores times in this order, so values are only ever appended.
enum class Activity : std::uint8_t {
  computing,  ///< The user's functions, and the engine's work on their records.
  reading,    ///< Files and blocks, with their decompression.
  fetching,   ///< Waiting for shuffle data, cached partitions or blobs.
  spilling,
  writing,     ///< Files and blocks.
  at_barrier,  ///< Waiting for the rest of its gang.
  starting,    ///< Waiting for a worker to start.
};
inline constexpr std::size_t activity_count = 7;

class ActivityMeter {
 public:
  /// Null but on a worker's own thread, while that runs a task.
  static inline constinit thread_local ActivityMeter* current = nullptr;

  /// Returns the activity that ends.
  virtual Activity switch_to(Activity next) noexcept = 0;

 protected:
  ~ActivityMeter() = default;
};

class ActivityScope {
 public:
  explicit ActivityScope(Activity activity) : ActivityScope(activity, min_timed_bytes) {}
  /// For work on `bytes` of data. That is not timed if reading the clock would take as long.
  ActivityScope(Activity activity, std::size_t bytes)
      : meter_(bytes >= min_timed_bytes ? ActivityMeter::current : nullptr),
        outer_(meter_ != nullptr ? meter_->switch_to(activity) : activity) {}
  ActivityScope(const ActivityScope&) = delete;
  ActivityScope& operator=(const ActivityScope&) = delete;
  ~ActivityScope() {
    if (meter_ != nullptr) meter_->switch_to(outer_);
  }

 private:
  static constexpr std::size_t min_timed_bytes = std::size_t{16} * 1024;

  ActivityMeter* meter_;
  Activity outer_;
};

}  // namespace relight
