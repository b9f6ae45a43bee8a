#pragma once

#include "dispatcher/executor_table.hpp"
#include "dispatcher/task_failures.hpp"
#include "relight/core/exclude_list.hpp"

namespace relight::dispatcher {

/// What speaks against running a retry on an executor. The fields are in order of weight, so of two
/// executors the one that compares lower is better.
struct Drawbacks {
  /// The retry is a speculative copy, and this executor runs the original.
  bool runs_original = false;
  bool excluded = false;
  /// Of this task, on this executor.
  std::uint32_t failures = 0;
  /// The task has failed repeatedly on this host, or its original runs there.
  bool bad_host = false;

  auto operator<=>(const Drawbacks&) const = default;
};

/// Which executors and hosts one task set avoids; Spark's HealthTracker and TaskSetExcludelist.
class HealthTracker {
 public:
  /// The `excluded` executors, which the planner names, are excluded from the start. Any other
  /// exclusion ends `timeout` after the executor's last failure.
  HealthTracker(const std::vector<ExecutorId>& excluded, Duration timeout);

  void task_failed(const Location& location, Time now);
  void task_succeeded(ExecutorId executor) {
    if (!streaks_.empty() && streaks_.erase(executor) != 0) list_.readmit(executor);
  }

  /// Works out what is excluded as of `now`, which is never every active executor that meets
  /// `needs`. Returns when the next exclusion ends. The two functions below answer as of the last
  /// call.
  std::optional<Time> update(const ExecutorTable& executors, Time now,
                             const wire::NeedsT& needs = {});
  bool excludes(const Executor& executor) const;
  /// `original` is set if the retry is a speculative copy.
  Drawbacks drawbacks(const Executor& executor, const TaskFailures& failures,
                      const std::optional<Location>& original) const;

 private:
  /// The failures on one executor since the set's last success there.
  struct Streak {
    std::uint32_t failures = 0;
    std::string host;
  };

  ExcludeList list_;
  boost::unordered_flat_map<ExecutorId, Streak> streaks_;
  /// As of the last update(), in rising order.
  std::vector<ExecutorId> excluded_executors_;
  std::set<std::string> excluded_hosts_;
};

}  // namespace relight::dispatcher
