#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "executor/executor.hpp"

namespace relight::executor {

/// A task set, for as long as it may get tasks or has some.
struct OpenSet {
  std::shared_ptr<const TaskSet> shared;
  /// How long each task may run; zero for no limit.
  Duration deadline{};
  /// Its stage was stopped, so nobody wants its results.
  bool stopped = false;
};

/// A task that the dispatcher has launched here; Spark's TaskRunner.
struct Launched {
  /// wanted -> moving -> wanted, and from either to recalled.
  enum class State : std::uint8_t {
    wanted,
    moving,    ///< Its slot was asked to give it up, so that a free slot can run it.
    recalled,  ///< It goes back to the dispatcher, unless it has started.
  };

  wire::Task task;
  std::shared_ptr<OpenSet> set;
  /// Its place in the order of launching.
  std::uint64_t sequence = 0;
  State state = State::wanted;
  /// Its slot was asked to kill it, because its deadline has passed.
  bool overdue = false;
  GrantPtr grant;

  /// It runs in one slot, and keeps so many less one from being used.
  std::uint32_t slots() const { return grant ? grant->slots : 1; }
};

/// Every task from its launch to its end: first in the queue, then in the batch of a slot.
class Slots {
 public:
  using Choice = std::function<bool(const Launched&)>;

  Slots(std::uint32_t count, std::uint32_t batch_tasks)
      : slots_(count), batch_tasks_(batch_tasks) {}

  void launch(const wire::Task& task, const std::shared_ptr<OpenSet>& set,
              const GrantPtr& grant = nullptr);
  /// Removes and returns the chosen tasks that are queued. Their slots are asked for the others.
  std::vector<Launched> recall(const Choice& chosen, bool kill, Effects& effects);
  /// Removes and returns the task. One that was returned but not recalled is queued again instead.
  std::optional<Launched> end(Slot slot, TaskId task, wire::TaskStatus status);

  /// Notes that the slot's task waits at a barrier, and fills in its id.
  const wire::BarrierReachedT& reach_barrier(Slot slot, wire::BarrierReachedT arrival);
  void pass_barrier(const wire::BarrierPassedT& passed, Effects& effects);
  std::vector<wire::BarrierReachedT> at_barriers() const;

  void restart_deadline(Slot slot, Time now);
  /// Kills what is overdue, and finds work for free slots. Returns the next deadline.
  std::optional<Time> advance(Time now, Effects& effects);

  std::vector<wire::RunningTasksT> running() const;
  /// Calls back at least once for each set that has a task here.
  void for_each_set(const std::function<void(OpenSet&)>& visit) const;
  std::uint64_t busy() const;
  std::uint64_t tasks() const;
  void validate() const;

 private:
  struct Batch {
    std::deque<Launched> tasks;
    std::optional<Time> deadline;
    std::optional<wire::BarrierReachedT> at_barrier;
  };

  void hand_out(Slot slot, Time now, Effects& effects);
  /// Asks the slot with the longest batch for the second half of it.
  void share_longest_batch(Effects& effects);

  std::deque<Launched> queue_;
  std::vector<Batch> slots_;
  std::uint32_t batch_tasks_;
  std::uint64_t launches_ = 0;
};

}  // namespace relight::executor
