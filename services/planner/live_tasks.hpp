#pragma once

#include <map>
#include <optional>
#include <vector>

#include "planner/clock.hpp"
#include "relight/wire/dispatch.hpp"
#include "relight/wire/records.hpp"

namespace relight::planner {

struct RunningTask {
  /// As if it ended now, with that status.
  wire::TaskSample sample(std::uint64_t now_us, wire::TaskStatus status = {}) const;
  /// As wire::Outcome::spent_us, up to now.
  std::vector<std::uint64_t> spent_us(std::uint64_t now_us) const;

  ExecutorId executor = 0;
  wire::TaskProgressT progress;
  /// By the planner's clock: when `progress` came, when its stack was last asked for, and when that
  /// came. The last two are zero until then.
  std::uint64_t reported_us = 0;
  std::uint64_t stack_asked_us = 0;
  std::uint64_t stack_taken_us = 0;
  wire::StackTakenT stack;
};

/// The part of the History that is not kept in Redis: what each executor has last said that it is
/// running, which is at most a task for each slot, and why the dispatcher holds stages back.
class LiveTasks {
 public:
  /// A task may have run for this long before it is first reported.
  static constexpr std::uint64_t report_delay_us = 600'000;

  explicit LiveTasks(const EventClock& clock) : clock_(clock) {}

  void update(wire::TasksInProgressT report);
  void update(wire::StackTakenT stack);
  void update(const wire::StagesWaitingT& report);
  void forget_ended(const wire::TasksEndedT& report);
  /// Forgets its tasks, and returns them.
  std::vector<RunningTask> take_all_on(ExecutorId executor);
  void clear();

  /// With the pieces that work for it. The one that has run longest comes first.
  std::vector<const RunningTask*> of_stage(const NodeKey& stage) const;
  /// Whether it is time to ask for the task's stack, in which case that counts as done.
  bool should_ask_for_stack(ExecutorId executor, TaskId task);
  /// Null unless the stage, or its pieces, are held back.
  const wire::StageWaitT* wait_of(const NodeKey& stage) const;

 private:
  RunningTask* find(ExecutorId executor, TaskId task);

  const EventClock& clock_;
  std::map<ExecutorId, std::vector<RunningTask>> by_executor_;
  std::map<NodeKey, wire::StageWaitT> waits_;
  Time waits_expire_;
};

}  // namespace relight::planner
