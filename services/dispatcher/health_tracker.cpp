#include "dispatcher/health_tracker.hpp"

namespace relight::dispatcher {
namespace {

constexpr std::uint32_t failures_to_exclude_executor = 2;
constexpr std::uint32_t executors_to_exclude_host = 2;
constexpr std::uint32_t task_failures_to_avoid_host = 2;

}  // namespace

HealthTracker::HealthTracker(const std::vector<ExecutorId>& excluded, Duration timeout)
    : list_(timeout) {
  for (const ExecutorId executor : excluded) list_.pin(executor);
}

void HealthTracker::task_failed(const Location& location, Time now) {
  Streak& streak = streaks_[location.executor];
  streak = {streak.failures + 1, location.host};
  if (streak.failures >= failures_to_exclude_executor) list_.exclude(location.executor, now);
}

std::optional<Time> HealthTracker::update(const ExecutorTable& executors, Time now,
                                          const wire::NeedsT& needs) {
  excluded_executors_ = list_.members(now);
  excluded_hosts_.clear();
  if (excluded_executors_.empty()) return std::nullopt;
  std::map<std::string_view, std::uint32_t> excluded_on_host;
  for (const auto& [executor, streak] : streaks_) {
    if (streak.failures >= failures_to_exclude_executor && list_.contains(executor, now) &&
        ++excluded_on_host[streak.host] == executors_to_exclude_host) {
      excluded_hosts_.insert(streak.host);
    }
  }
  // If that leaves no executor, hosts are let back in first, and then executors.
  const auto allowed = [&](const Executor& executor) {
    return !excludes(executor) &&
           wire::capacity_for(needs, executor.info(), executors.max_task_memory()) > 0;
  };
  if (!executors.any_active(allowed)) excluded_hosts_.clear();
  if (!executors.any_active(allowed)) excluded_executors_.clear();
  return list_.next_expiry(now);
}

bool HealthTracker::excludes(const Executor& executor) const {
  return std::ranges::binary_search(excluded_executors_, executor.id()) ||
         excluded_hosts_.contains(executor.info().host);
}

Drawbacks HealthTracker::drawbacks(const Executor& executor, const TaskFailures& failures,
                                   const std::optional<Location>& original) const {
  const std::string& host = executor.info().host;
  const auto& failed_on = failures.failed_on();
  const auto on_executor = std::ranges::count(failed_on, executor.id(), &Location::executor);
  const auto on_host = std::ranges::count(failed_on, host, &Location::host);
  return {
      .runs_original = original && original->executor == executor.id(),
      .excluded = excludes(executor),
      .failures = static_cast<std::uint32_t>(on_executor),
      .bad_host = on_host >= task_failures_to_avoid_host || (original && original->host == host)};
}

}  // namespace relight::dispatcher
