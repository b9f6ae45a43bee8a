#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "relight/core/ids.hpp"
#include "relight/core/units.hpp"
#include "relight/wire/executor.hpp"

/// The executor's logic, as a state machine with no socket, process, file or clock.
///
///   Executor        Programs, open task sets and draining. It routes orders and outcomes.
///     Slots         Each task from its launch to its end.
///     BlockManager  Which blocks are here, and which are evicted for room.
///     KeptResults   Results that a new planner may ask for.
///     Reports       Messages for the dispatcher.
namespace relight::executor {

/// From 0. A slot runs one batch of tasks at a time, in order.
using Slot = std::uint32_t;

/// Null for a task that needs no more than a slot.
using GrantPtr = std::shared_ptr<const wire::GrantT>;

/// The bytes of a block, in whatever form the shell keeps them. The core only passes them on.
using Content = std::shared_ptr<const void>;

struct Settings {
  /// Its `slots` and `disk_budget` are enforced.
  wire::ExecutorInfoT self;
  Duration drain_timeout = std::chrono::seconds{25};
  /// `drain_timeout` starts only once the running tasks have ended.
  bool finish_tasks = false;
  /// The most tasks that a slot is handed at once.
  std::uint32_t batch_tasks = 1024;
  /// Results past this are sent but not kept, so a failover may compute them again.
  std::uint64_t kept_result_bytes = 64 * MiB;
};

/// What the tasks of one set share. It never changes, so any thread may read it.
struct TaskSet {
  NodeKey stage;
  TaskSetId id = 0;
  std::string encoded_plan;
  /// Checked: it has nodes, its holders are in range, and it places all the maps that it reads.
  wire::StagePlanT plan;
  /// The application's encoded Program.
  std::shared_ptr<const std::string> program;
};

/// How a task that a slot was handed has ended.
struct Ending {
  /// The core fills in the partition and the attempt.
  wire::OutcomeT outcome;
  /// One for each of `outcome.blocks`, and then one for the result if that is a block.
  std::vector<Content> contents;
};

/// Carry them out in the order of the fields.
struct Effects {
  struct BlockChange {
    BlockId id;
    /// As BlockInfo.number.
    std::uint32_t number = 0;
    Digest digest = 0;
    /// Null if the block is gone.
    Content content;
  };
  /// Those of `tasks` that have not started end as `returned`, and if `kill` is set, one that is
  /// running ends as `killed`. A task may have ended otherwise meanwhile.
  struct Recall {
    Slot slot = 0;
    std::vector<TaskId> tasks;
    bool kill = false;
  };
  /// Every task needs exactly one task_ended(). Any that has not started may end as `returned`, as
  /// when its worker dies; the core then hands it out again unless the dispatcher recalled it.
  struct Batch {
    Slot slot = 0;
    std::shared_ptr<const TaskSet> set;
    std::vector<wire::Task> tasks;
    GrantPtr grant;
  };
  /// For the task that waits in the slot, unless it has ended meanwhile.
  struct PassedBarrier {
    Slot slot = 0;
    wire::BarrierPassedT passed;
  };
  /// Needs one copy_ended().
  struct Copy {
    std::string address;
    wire::BlockInfoT block;
  };

  /// What readers are to find from now on, in order.
  std::vector<BlockChange> blocks;
  std::vector<PassedBarrier> passed_barriers;
  std::vector<Recall> recalls;
  /// Their workers and blobs can go. Their tasks are in `recalls`, and their blocks in `blocks`.
  std::vector<AppId> ended_apps;
  std::vector<Batch> batches;
  std::vector<Copy> copies;
  std::vector<wire::PeerChangedT> peers;
  /// Each may get a stack_taken().
  std::vector<TaskId> stacks;
  /// If set, where to call for drivers from now on.
  std::optional<std::string> planner_bulk_address;
  std::vector<wire::FromExecutor> to_dispatcher;
  /// If set, why the dispatcher's session must be closed. The core has already forgotten it.
  std::optional<std::string> dropped_dispatcher;
  /// If set, why the process is to exit: it has drained, or its time for draining is up.
  std::optional<std::string> exit;
  /// When to call flush() again if no event comes first. It replaces the time given before.
  std::optional<Time> wake_at;
};

struct Counters {
  // As of now.
  std::uint64_t apps = 0;
  std::uint64_t task_sets = 0;
  std::uint64_t busy_slots = 0;
  /// Launched and not ended.
  std::uint64_t tasks = 0;
  std::uint64_t kept_results = 0;
  std::uint64_t blocks = 0;
  std::uint64_t block_bytes = 0;
  std::uint64_t cached_bytes = 0;
  // Since the start.
  std::uint64_t blocks_evicted = 0;
  std::uint64_t shuffle_read_bytes = 0;
  std::uint64_t shuffle_written_bytes = 0;
  std::uint64_t spilled_bytes = 0;
};

/// Feed it any number of events, then call flush(). An invalid message drops the dispatcher.
class Executor {
 public:
  explicit Executor(Settings settings);
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  /// Ends the session before it, if that is still up. The core itself sends ExecutorHello.
  void dispatcher_up();
  /// Ignored unless the session is up.
  void dispatcher_message(wire::ToExecutor message);
  void dispatcher_down();

  void task_ended(Slot slot, Ending ending);
  /// The slot's batch had to wait for a worker to start, which does not count against a deadline.
  void worker_ready(Slot slot, Time now);
  /// The slot's task, which is of a gang, waits until the effects have its PassedBarrier.
  void barrier_reached(Slot slot, wire::BarrierReachedT arrival);
  void task_printed(wire::TaskOutputT output);
  void tasks_progressed(wire::TasksInProgressT progress);
  void stack_taken(wire::StackTakenT stack);
  /// `content` is null if the copy failed.
  void copy_ended(wire::BlockInfoT block, Content content);
  /// The heap of all workers together, for ExecutorLoad.
  void memory_measured(std::uint64_t bytes);
  /// How much of the disk budget is taken by anything but blocks. New blocks must fit beside it.
  void disk_taken(std::uint64_t bytes);
  /// Evicts blocks that can be computed again: at least `required` bytes, and `wanted` if there are
  /// so many. If it cannot evict `required`, it evicts none and returns false.
  bool evict(std::uint64_t required, std::uint64_t wanted);
  /// The executor was told to stop.
  void drain(Time now);

  /// Fires the timers that are due, fills free slots, and hands over all effects since the last
  /// call. Send them before reporting that a session has come or gone.
  Effects flush(Time now);

  Counters counters() const;
  /// Cross-checks all state, and aborts if it is inconsistent. Slow; for tests.
  void validate() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace relight::executor
