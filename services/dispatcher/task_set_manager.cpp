#include "dispatcher/task_set_manager.hpp"

#include <cmath>

#include "relight/core/split.hpp"

namespace relight::dispatcher {
namespace {

/// A longer wait is for bandwidth or for a fault, and a deeper queue would not shorten it.
constexpr Duration max_network_delay = std::chrono::milliseconds{200};
constexpr std::chrono::duration<double> backlog_target{10};

/// Waiting for the executor that has a task's input pays for as long as fetching it would take.
Duration locality_wait_for(std::uint64_t input_bytes, const Settings& settings) {
  const std::chrono::duration<double> fetch{1.0 * input_bytes / settings.fetch_speed};
  if (fetch >= settings.locality_wait) return settings.locality_wait;
  // A shorter wait would cost more in timers than it saves.
  if (fetch < std::chrono::milliseconds{1}) return {};
  return std::chrono::duration_cast<Duration>(fetch);
}

}  // namespace

void sort_partitions(wire::SubmitTaskSetT& message) {
  std::vector<Partition>& partitions = message.partitions;
  std::vector<ExecutorId>& preferred = message.preferred;
  if (!preferred.empty() && preferred.size() != partitions.size()) {
    throw ProtocolError("a task set has preferences for some of its tasks only");
  }
  if (!std::ranges::is_sorted(partitions)) {
    preferred.resize(partitions.size());
    std::vector<std::pair<Partition, ExecutorId>> tasks(partitions.size());
    for (std::size_t i = 0; i < tasks.size(); ++i) tasks[i] = {partitions[i], preferred[i]};
    std::ranges::sort(tasks);
    for (std::size_t i = 0; i < tasks.size(); ++i) std::tie(partitions[i], preferred[i]) = tasks[i];
  }
  if (std::ranges::adjacent_find(partitions) != partitions.end() ||
      (!partitions.empty() && !can_have_task(message.stage.node, partitions.back()))) {
    throw ProtocolError("a task set lists a partition twice, or one past the limit");
  }
}

TaskSetManager::TaskSetManager(wire::SubmitTaskSetT& message, const Settings& settings,
                               std::uint32_t min_attempt, Time now)
    : settings_(settings),
      id_(message.set),
      submitted_(now),
      first_attempt_(message.first_attempt),
      health_(message.excluded, settings.exclusion_wait),
      plan_(std::make_shared<const std::string>(std::move(message.plan))),
      pending_(message.partitions.size()),
      locality_wait_(locality_wait_for(message.preferred_bytes, settings)) {
  if (!message.policy.empty()) policy_ = wire::decode_table<wire::PolicyT>(message.policy);
  if (policy_.max_failures == 0) policy_.max_failures = settings.max_failures;
  const std::uint32_t attempt = std::max(first_attempt_, min_attempt);
  tasks_.reserve(pending_);
  for (const Partition partition : message.partitions) tasks_.push_back({partition, attempt});
}

std::shared_ptr<const std::string> TaskSetManager::plan_for(SessionId session) {
  return sessions_with_plan_.insert(session).second ? plan_ : nullptr;
}

std::optional<TaskIndex> TaskSetManager::find(Partition partition) const {
  const auto found = std::ranges::lower_bound(tasks_, partition, {}, &Task::partition);
  if (found == tasks_.end() || found->partition != partition) return std::nullopt;
  return found - tasks_.begin();
}

void TaskSetManager::move(Task& task, TaskState state) {
  if (task.state == TaskState::finished) return;
  if (task.state == TaskState::pending) --pending_;
  task.state = state;
  if (state == TaskState::pending) ++pending_;
  if (state == TaskState::finished) ++finished_;
}

std::uint32_t TaskSetManager::launch(TaskIndex index) {
  tasks_[index].launched = true;
  const std::uint32_t attempt = tasks_[index].next_attempt;
  adopt(index, attempt);
  return attempt;
}

void TaskSetManager::adopt(TaskIndex index, std::uint32_t attempt) {
  Task& task = tasks_[index];
  task.next_attempt = std::max(task.next_attempt, attempt + 1);
  if (++task.attempts == 1) move(task, TaskState::running);
}

void TaskSetManager::reuse_attempt_number(TaskIndex index, std::uint32_t attempt) {
  if (tasks_[index].next_attempt == attempt + 1) tasks_[index].next_attempt = attempt;
}

bool TaskSetManager::release(TaskIndex index) {
  if (--tasks_[index].attempts == 0) move(tasks_[index], TaskState::pending);
  return is_pending(index);
}

void TaskSetManager::finish(TaskIndex index) { move(tasks_[index], TaskState::finished); }

void TaskSetManager::fetch_failed() {
  if (!failure_) failure_ = {.end = wire::SetEnd::fetch_failed};
}

void TaskSetManager::abort(Partition partition, std::uint32_t failures, std::string error) {
  failure_ = {.end = wire::SetEnd::aborted,
              .partition = partition,
              .failures = failures,
              .error = std::move(error)};
}

std::optional<wire::TaskSetEndedT> TaskSetManager::end() const {
  if (finished_ == size()) return wire::TaskSetEndedT{.end = wire::SetEnd::finished};
  // A gang's tasks cannot run again without those that have finished.
  const bool torn = policy_.barrier && finished_ > 0 && pending_ > 0;
  return torn && !failure_ ? wire::TaskSetEndedT{.end = wire::SetEnd::fetch_failed} : failure_;
}

std::optional<TaskIndex> TaskSetManager::dequeue(ExecutorId executor) {
  for (;;) {
    const auto index = executor == 0 ? queue_.take() : queue_.take_local(executor);
    if (!index || is_pending(*index)) return index;
  }
}

Retry* TaskSetManager::retry_at(std::size_t position) {
  for (; position < retries_.size(); remove_retry(position)) {
    Retry& retry = retries_[position];
    const Task& task = tasks_[retry.index];
    if (!is_finished(retry.index) && task.attempts == (retry.original ? 1 : 0)) return &retry;
  }
  return nullptr;
}

std::optional<Time> TaskSetManager::locality_deadline(bool slot_is_idle, Time now) {
  if (slot_is_idle && !locality_deadline_) locality_deadline_ = now + locality_wait_;
  return locality_deadline_;
}

void TaskSetManager::record_time(Duration time, Duration fetch_wait) {
  ++new_successes_;
  new_time_ += time - fetch_wait;
  if (fetch_wait > Duration::zero()) fetch_wait_ = (fetch_wait_ + fetch_wait) / 2;
  if (!policy_.speculate) return;
  task_times_.push_back(time);
  median_.reset();
}

void TaskSetManager::update_task_time(Duration round_trip, std::uint64_t slots) {
  if (new_successes_ == 0) return;
  const Duration mean = std::exchange(new_time_, {}) / std::exchange(new_successes_, 0);
  task_time_ = task_time_ ? (*task_time_ + mean) / 2 : mean;
  network_delay_ = std::min(round_trip + fetch_wait_, max_network_delay);
  const Duration each = std::max(*task_time_, Duration{1});
  // Without this limit, the first executor to report would get the whole set.
  const auto even_share = static_cast<std::int64_t>(size() / std::max<std::uint64_t>(slots, 1));
  const std::int64_t fitting =
      (settings_.queue_time / each) + std::min<std::int64_t>(network_delay_ / each, even_share);
  queue_depth_ =
      std::clamp<std::int64_t>(settings_.max_queue_depth, 1, std::min(1 + fitting, whole_slot));
}

double TaskSetManager::slots_needed() const {
  const double tasks = 1.0 * (size() - finished_) * wire::cpus_of(wire::needs_of(policy_));
  if (!task_time_ || policy_.barrier) return tasks;
  return std::min(tasks, std::ceil(tasks * (std::max(*task_time_, Duration{1}) / backlog_target)));
}

bool TaskSetManager::speculates() const {
  return !task_times_.empty() && finished_ >= settings_.speculation_quantile * size();
}

std::optional<std::chrono::duration<double, std::nano>> TaskSetManager::straggler_age() {
  if (pending_ > 0 || !speculates()) return std::nullopt;
  if (!median_) {
    const auto middle = task_times_.begin() + std::ssize(task_times_) / 2;
    std::ranges::nth_element(task_times_, middle);
    median_ = *middle;
  }
  return std::max(*median_ * settings_.speculation_multiplier, settings_.speculation_minimum * 1.0);
}

bool TaskSetManager::speculate(TaskIndex index, Location original) {
  if (tasks_[index].state != TaskState::running) return false;
  move(tasks_[index], TaskState::speculated);
  retries_.push_back({.index = index, .original = std::move(original)});
  return true;
}

void TaskSetManager::validate(const std::vector<std::uint16_t>& attempts) const {
  std::vector<bool> queued(size());
  for (const TaskIndex index : queue_.all()) queued[index] = true;
  for (const Retry& retry : retries_) queued[retry.index] = queued[retry.index] || !retry.original;
  for (TaskIndex index = 0; index < size(); ++index) {
    RELIGHT_CHECK(tasks_[index].attempts == attempts[index]);
    RELIGHT_CHECK((attempts[index] == 0) == (is_pending(index) || is_finished(index)));
    RELIGHT_CHECK(!is_pending(index) || queued[index]);
  }
  RELIGHT_CHECK(pending_ == std::ranges::count(tasks_, TaskState::pending, &Task::state));
  RELIGHT_CHECK(finished_ == std::ranges::count(tasks_, TaskState::finished, &Task::state));
  RELIGHT_CHECK(!end());
}

}  // namespace relight::dispatcher
