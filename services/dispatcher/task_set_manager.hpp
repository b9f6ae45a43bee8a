#pragma once

#include <boost/unordered/unordered_flat_set.hpp>

#include "dispatcher/health_tracker.hpp"
#include "dispatcher/task_queue.hpp"

namespace relight::dispatcher {

/// Sorts the set's partitions, and its preferences with them. Throws a ProtocolError if it lists a
/// partition twice, or its lists do not match.
void sort_partitions(wire::SubmitTaskSetT& message);

/// A task that needs an executor chosen for it alone: it has failed before, or is to be copied.
struct Retry {
  TaskIndex index = 0;
  /// For a speculative copy, where the original runs.
  std::optional<Location> original;
  /// When it first declined a free slot.
  std::optional<Time> declined_at;
};

/// One attempt at a stage: the state of each of its tasks, the order in which they are launched,
/// and how long they take. Unlike Spark's, it does not outlive its end as a zombie: the Stage keeps
/// the attempts that still run.
class TaskSetManager {
 public:
  /// `message` must be sorted. All tasks are pending, but none is queued yet. Attempts are numbered
  /// from `min_attempt` at least.
  TaskSetManager(wire::SubmitTaskSetT& message, const Settings& settings, std::uint32_t min_attempt,
                 Time now);

  TaskSetId id() const { return id_; }
  const wire::PolicyT& policy() const { return policy_; }
  Time submitted() const { return submitted_; }
  /// The number that the planner expects a task's first attempt to have.
  std::uint32_t first_attempt() const { return first_attempt_; }
  HealthTracker& health() { return health_; }
  /// The plan if the session has not had it yet, and otherwise null.
  std::shared_ptr<const std::string> plan_for(SessionId session);
  const auto& sessions_with_plan() const { return sessions_with_plan_; }

  // The tasks.

  TaskIndex size() const { return tasks_.size(); }
  std::uint32_t pending() const { return pending_; }
  std::optional<TaskIndex> find(Partition partition) const;
  Partition partition(TaskIndex index) const { return tasks_[index].partition; }
  bool is_pending(TaskIndex index) const { return tasks_[index].state == TaskState::pending; }
  bool is_finished(TaskIndex index) const { return tasks_[index].state == TaskState::finished; }
  bool was_launched(TaskIndex index) const { return tasks_[index].launched; }
  std::uint32_t running_attempts(TaskIndex index) const { return tasks_[index].attempts; }

  /// Starts an attempt, and returns its number.
  std::uint32_t launch(TaskIndex index);
  /// Counts an attempt that was running before this set was submitted.
  void adopt(TaskIndex index, std::uint32_t attempt);
  /// Frees the number of an attempt that never started, if no later one has been launched.
  void reuse_attempt_number(TaskIndex index, std::uint32_t attempt);
  /// An attempt no longer works for the task. Returns whether the task is pending again, in which
  /// case the caller must queue it.
  bool release(TaskIndex index);
  void finish(TaskIndex index);

  // The end of the set.

  void fetch_failed();
  void abort(Partition partition, std::uint32_t failures, std::string error);
  /// Empty while the set goes on. Finishing outranks an abort, which outranks a failed fetch.
  std::optional<wire::TaskSetEndedT> end() const;

  // The order of launching.

  TaskQueue& queue() { return queue_; }
  /// The next pending task that prefers `executor`, or that prefers none if `executor` is zero.
  std::optional<TaskIndex> dequeue(ExecutorId executor);
  void add_retry(TaskIndex index) { retries_.push_back({.index = index}); }
  /// The retry at `position`, once obsolete ones have been dropped. Null past the last.
  Retry* retry_at(std::size_t position);
  void remove_retry(std::size_t position) { retries_.erase(retries_.begin() + position); }
  bool has_work() const { return pending_ > 0 || !retries_.empty(); }
  /// Delay scheduling: until when tasks refuse to run away from their input. The wait starts when a
  /// slot is first idle, and never starts again.
  std::optional<Time> locality_deadline(bool slot_is_idle, Time now);

  // The time that tasks take.

  /// Notes the run time of a success, of which it spent `fetch_wait` waiting for its input.
  /// update_task_time() folds those of one report into the means.
  void record_time(Duration time, Duration fetch_wait = {});
  /// `round_trip` is to the executor that reports, and `slots` are those of the cluster.
  void update_task_time(Duration round_trip, std::uint64_t slots);
  /// Sets the depth of its queues until a task has been measured, unless its tasks would wait for
  /// the executors that have their input: a task that is taken back from a queue may run anywhere.
  void guess_queue_depth(std::uint32_t depth, Duration network_delay) {
    if (locality_wait_ != Duration::zero() || depth == 1) return;
    queue_depth_ = depth;
    network_delay_ = network_delay;
  }
  Duration network_delay() const { return network_delay_; }
  bool is_measured() const { return task_time_.has_value(); }
  /// For how much longer than usual a queue may be silent, because it waits for the network. A
  /// fetch for a whole queue takes several times as long as one for a task.
  Duration network_allowance() const { return 8 * network_delay_; }
  /// How many of its tasks make up one slot's queue.
  std::uint32_t queue_depth() const { return queue_depth_; }
  /// The slots that would run all unfinished tasks at once, or finish short ones in ten seconds.
  double slots_needed() const;
  /// Whether the policy allows speculation, and enough tasks have finished for it.
  bool speculates() const;
  /// The age from which an attempt is a straggler. Empty while tasks are pending.
  std::optional<std::chrono::duration<double, std::nano>> straggler_age();
  /// Queues a copy of a running task, unless it has had one. Returns whether it did.
  bool speculate(TaskIndex index, Location original);

  /// `attempts` has the number of attempts that work for each task.
  void validate(const std::vector<std::uint16_t>& attempts) const;

 private:
  /// pending <-> running -> speculated -> pending, and from any of them to finished.
  enum class TaskState : std::uint8_t { pending, running, speculated, finished };

  struct Task {
    Partition partition = 0;
    std::uint32_t next_attempt = 0;
    /// Those that are under way and have not been killed.
    std::uint16_t attempts = 0;
    TaskState state = TaskState::pending;
    bool launched = false;
  };

  void move(Task& task, TaskState state);

  const Settings& settings_;
  TaskSetId id_;
  wire::PolicyT policy_;
  Time submitted_;
  std::uint32_t first_attempt_;
  HealthTracker health_;
  std::shared_ptr<const std::string> plan_;
  boost::unordered_flat_set<SessionId> sessions_with_plan_;

  /// In rising order of partition.
  std::vector<Task> tasks_;
  std::uint32_t pending_;
  std::uint32_t finished_ = 0;
  std::optional<wire::TaskSetEndedT> failure_;

  TaskQueue queue_;
  std::deque<Retry> retries_;
  Duration locality_wait_;
  std::optional<Time> locality_deadline_;

  /// The successes since update_task_time(), and their total time.
  std::int64_t new_successes_ = 0;
  Duration new_time_{};
  /// A moving average over the tasks that had to fetch.
  Duration fetch_wait_{};
  /// The round trip to an executor, and the wait for a fetch there. Both are paid once for a whole
  /// queue of short tasks, so a queue holds that much more work.
  Duration network_delay_{};
  /// A moving average, without the waits for fetches; empty until a task has succeeded.
  std::optional<Duration> task_time_;
  std::uint32_t queue_depth_ = 1;
  /// Of every success, if the policy allows speculation; and their median, until there are more.
  std::vector<Duration> task_times_;
  std::optional<Duration> median_;
};

}  // namespace relight::dispatcher
