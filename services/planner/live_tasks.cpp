#include "planner/live_tasks.hpp"

#include <algorithm>

#include "planner/types.hpp"
#include "relight/core/activity.hpp"
#include "relight/core/split.hpp"

namespace relight::planner {
namespace {

constexpr std::uint64_t min_stack_interval_us = 900'000;
/// The dispatcher repeats them for as long as any task runs.
constexpr Duration wait_lifetime = std::chrono::milliseconds{1500};

NodeKey served(const NodeKey& stage) { return {stage.app, served_stage(stage.node)}; }

}  // namespace

wire::TaskSample RunningTask::sample(std::uint64_t now_us, wire::TaskStatus status) const {
  wire::TaskMetrics metrics = progress.metrics;
  metrics.mutate_duration_us(metrics.duration_us() + (now_us - reported_us));
  return {executor, PieceId::of(progress.partition).partition, progress.attempt, status, metrics};
}

std::vector<std::uint64_t> RunningTask::spent_us(std::uint64_t now_us) const {
  std::vector<std::uint64_t> spent = progress.spent_us;
  spent.resize(activity_count);
  spent[progress.activity] += now_us - reported_us;
  return spent;
}

void LiveTasks::update(wire::TasksInProgressT report) {
  std::vector<RunningTask> tasks;
  for (wire::TaskProgressT& progress : report.tasks) {
    if (progress.activity >= activity_count) continue;
    RunningTask* known = find(report.executor, progress.task);
    RunningTask& task = tasks.emplace_back(known != nullptr ? std::move(*known) : RunningTask{});
    task.executor = report.executor;
    task.progress = std::move(progress);
    task.reported_us = clock_.wall_clock_us();
  }
  by_executor_[report.executor] = std::move(tasks);
}

void LiveTasks::update(wire::StackTakenT stack) {
  RunningTask* task = find(stack.executor, stack.task);
  if (task == nullptr) return;
  task->stack = std::move(stack);
  task->stack_taken_us = clock_.wall_clock_us();
}

void LiveTasks::update(const wire::StagesWaitingT& report) {
  waits_.clear();
  for (const wire::StageWaitT& wait : report.stages) waits_[served(wait.stage)] = wait;
  waits_expire_ = clock_.now() + wait_lifetime;
}

void LiveTasks::forget_ended(const wire::TasksEndedT& report) {
  std::vector<RunningTask>* tasks = lookup(by_executor_, report.executor);
  if (tasks == nullptr) return;
  std::erase_if(*tasks, [&](const RunningTask& task) {
    return task.progress.stage == report.stage &&
           std::ranges::count(report.outcomes, task.progress.task, &wire::OutcomeT::task) > 0;
  });
}

std::vector<RunningTask> LiveTasks::take_all_on(ExecutorId executor) {
  auto entry = by_executor_.extract(executor);
  return entry ? std::move(entry.mapped()) : std::vector<RunningTask>{};
}

void LiveTasks::clear() {
  by_executor_.clear();
  waits_.clear();
}

std::vector<const RunningTask*> LiveTasks::of_stage(const NodeKey& stage) const {
  std::vector<const RunningTask*> found;
  for (const auto& [executor, tasks] : by_executor_) {
    for (const RunningTask& task : tasks) {
      if (served(task.progress.stage) == stage) found.push_back(&task);
    }
  }
  std::ranges::stable_sort(found, std::greater{}, [this](const RunningTask* task) {
    return task->sample(clock_.wall_clock_us()).metrics().duration_us();
  });
  return found;
}

bool LiveTasks::should_ask_for_stack(ExecutorId executor, TaskId id) {
  RunningTask* task = find(executor, id);
  const std::uint64_t now_us = clock_.wall_clock_us();
  if (task == nullptr || now_us - task->stack_asked_us < min_stack_interval_us) return false;
  task->stack_asked_us = now_us;
  return true;
}

const wire::StageWaitT* LiveTasks::wait_of(const NodeKey& stage) const {
  return clock_.now() < waits_expire_ ? lookup(waits_, stage) : nullptr;
}

RunningTask* LiveTasks::find(ExecutorId executor, TaskId id) {
  std::vector<RunningTask>* tasks = lookup(by_executor_, executor);
  if (tasks == nullptr) return nullptr;
  const auto found =
      std::ranges::find(*tasks, id, [](const auto& one) { return one.progress.task; });
  return found == tasks->end() ? nullptr : &*found;
}

}  // namespace relight::planner
