#pragma once

#include <vector>

#include "relight/core/units.hpp"
#include "relight/worker/gauges.hpp"
#include "relight/worker/task.hpp"

namespace relight::worker {

/// Times the activities of one task for as long as it exists, and keeps the gauges up to date.
class TaskMeter final : public ActivityMeter {
 public:
  TaskMeter(Gauges& gauges, const Task& task, Time start);
  TaskMeter(const TaskMeter&) = delete;
  TaskMeter& operator=(const TaskMeter&) = delete;
  ~TaskMeter();

  Activity switch_to(Activity next) noexcept override;
  /// As wire::Outcome::spent_us.
  std::vector<std::uint64_t> spent_us() const;

 private:
  Gauges& gauges_;
  const Task& task_;
  bool has_switched_ = false;
};

}  // namespace relight::worker
