#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "relight/api/lineage.hpp"
#include "relight/core/units.hpp"

namespace relight {

/// What run_job and submit_job compute.
struct RunOptions {
  /// The partitions to compute, each at most once. By default, all.
  std::optional<std::vector<int>> partitions;
  /// Lets a job of one partition that needs no shuffle, cache or checkpoint run in the driver.
  bool allow_local = false;
};

namespace detail {

/// A job that has not been submitted. Its tasks' results are chunks of records.
struct Action {
  explicit Action(LineagePtr result);
  Action(const Action&);
  ~Action();

  LineagePtr result;
  RunOptions options;
};

using ResultHandler = std::function<void(int partition, std::string_view records)>;

}  // namespace detail

/// A running job, from Context::submit_job(). Destroying it cancels the job if that has not ended.
class [[nodiscard]] JobWaiter {
 public:
  JobWaiter(const detail::Action& action, detail::ResultHandler handler);
  JobWaiter(JobWaiter&&) noexcept;
  JobWaiter& operator=(JobWaiter&&) noexcept;
  ~JobWaiter();

  /// Returns once every result has been handled. Throws JobError if the job failed or was
  /// cancelled, or else what the handler threw.
  void wait();
  /// Whether the job ended in that time; wait() then says how.
  bool wait_for(Duration timeout);
  bool done() { return wait_for({}); }
  /// Cancels the job, if it has not ended. Any thread may call it.
  void cancel();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

namespace detail {

Action make_action(const Lineage& dataset, Call call, Code code, bool reads_all);

/// `body(Step&, const Sink<R>&, Args&...)` reads all of a partition of `dataset`, and makes any
/// number of results of it.
template <class R, class Body, class... Args>
Action action(const Lineage& dataset, Call call, Body, const Args&... args) {
  return make_action(dataset, call, detail::make_code(&run_result<R, Body, Args...>, args...),
                     true);
}

/// The same for a body that may stop early.
template <class R, class Body, class... Args>
Action partial_action(const Lineage& dataset, Call call, Body, const Args&... args) {
  return make_action(dataset, call, detail::make_code(&run_result<R, Body, Args...>, args...),
                     false);
}

/// Waits for the job, and returns the results of each partition in the order asked for.
std::vector<std::string> run_encoded(const Action& action);
/// Calls `handler` with the results of each partition as they arrive.
void run_encoded(const Action& action, const ResultHandler& handler);

/// Gives `use` the results in order, a few partitions at a time while the job runs, with a guess at
/// the size of all of them. With `starts_over`, those that it was given before are void.
void run_in_order(const Action& action,
                  const std::function<void(std::vector<std::string>& partitions, bool starts_over,
                                           std::size_t expected_bytes)>& use);

/// Calls `use(R&)` for each result, in order. Its views last only for the call.
template <class R, class Use>
void run_each(const Action& action, Use use) {
  for (const std::string& records : run_encoded(action)) {
    for (engine::Reader reader(records); !reader.empty();) {
      R result = engine::next_record<R>(reader);
      use(result);
    }
  }
}

/// Waits for the job, and returns all its results in order.
template <class R>
std::vector<Owned<R>> run(const Action& action) {
  std::vector<Owned<R>> results;
  run_in_order(action, [&](std::vector<std::string>& partitions, bool starts_over,
                           [[maybe_unused]] std::size_t expected_bytes) {
    if (starts_over) results.clear();
    if constexpr (facts<R>.width != engine::variable && facts<R>.width > 0) {
      if (results.empty()) relight::reserve_large(results, expected_bytes / facts<R>.width);
    }
    for (std::string& partition : partitions) {
      const std::string records = std::move(partition);
      for (engine::Reader reader(engine::bytes_to_own<R>(records)); !reader.empty();) {
        if (results.size() == results.capacity())
          relight::reserve_large(results, 2 * results.size());
        results.push_back(engine::next_record<Owned<R>>(reader));
      }
    }
  });
  return results;
}

/// The body of an action whose results are the records themselves.
struct AllRecords {
  template <class T>
  void operator()(Step& step, const Sink<T>& sink) const {
    step.read_into(&sink, 0);
  }
};

}  // namespace detail
}  // namespace relight
