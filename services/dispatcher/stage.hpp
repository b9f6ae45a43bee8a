#pragma once

#include <span>

#include "dispatcher/barriers.hpp"
#include "dispatcher/pool.hpp"
#include "dispatcher/task_set_manager.hpp"

namespace relight::dispatcher {

/// What the stages of one application share.
struct Application {
  /// Empty until the present planner has started the application.
  std::optional<std::string> program;
  /// The sessions that have anything of it, and whether each has had its StartApp.
  boost::unordered_flat_map<SessionId, bool> executors;
  std::uint32_t stages = 0;
  /// Of all its attempts, for Policy.max_cores.
  std::uint64_t cpus = 0;
  /// Of the set whose tasks were measured last.
  std::uint32_t queue_depth = 1;
  Duration network_delay{};

  bool unused() const { return !program && stages == 0 && executors.empty(); }
};

/// What the outcome of an attempt means for its task.
enum class Verdict : std::uint8_t {
  succeeded,      ///< The task is finished, whichever set launched the attempt.
  failed,         ///< Counts towards the task's `max_failures`.
  input_lost,     ///< Ends the set, so that the planner can compute the input again.
  never_started,  ///< The task runs again, under the same attempt number.
  no_charge,      ///< The task runs again, if it is still needed.
};
/// `present_set` is the id of the stage's set, if it has one.
Verdict judge(wire::TaskStatus status, const Attempt& attempt,
              std::optional<TaskSetId> present_set);

/// What outlives the task sets of one stage: the attempts that are under way, the failures of each
/// partition, and which executors keep its results. It keeps its set, its pool and the executors'
/// loads in step with its attempts.
class Stage {
 public:
  Stage(NodeKey key, Application& app, std::uint32_t next_attempt, ExecutorTable& executors,
        Pools& pools)
      : key_(key), app_(app), executors_(executors), pools_(pools), next_attempt_(next_attempt) {}

  NodeKey key() const { return key_; }
  Application& app() const { return app_; }
  /// Null between sets.
  TaskSetManager* set() const { return set_.get(); }
  const Pool* pool() const { return pool_; }
  const std::list<Attempt>& attempts() const { return attempts_; }
  Load load() const { return load_; }
  const TaskFailures& failures_of(Partition partition) const;
  /// A number above that of every attempt so far.
  std::uint32_t next_attempt() const { return next_attempt_; }
  /// Whether an attempt has had a higher number than the planner gave its set. If so,
  /// next_attempt() must outlive the stage, or a later set would use that number again.
  bool had_retries() const { return had_retries_; }

  /// When it last got a set or launched a task.
  struct Moment {
    std::uint64_t pool_turn = 0;
    std::uint64_t attempt_serial = 0;
  };
  Moment waiting_since() const { return waiting_since_; }
  /// The serial number of the latest attempt when the stage first held room in its present wait.
  std::optional<std::uint64_t> holding_since() const { return holding_since_; }
  void mark_holding() { holding_since_ = holding_since_.value_or(executors_.serial()); }

  /// Replaces the present set. The new one adopts the running attempts, and queues its other tasks
  /// for the executors that they prefer: one for each task, or none at all.
  void submit(std::unique_ptr<TaskSetManager> set, std::uint64_t priority,
              std::span<const ExecutorId> preferred);
  /// If the set has come to its end, lets go of it, and returns the message for the planner.
  std::optional<wire::TaskSetEndedT> close_set();
  /// Drops the set and the failures, and gives up the attempts. Returns the sessions that have
  /// tasks or results of the stage, which the caller must tell to stop.
  boost::unordered_flat_set<SessionId> stop();
  /// Drops all that the planner has said. The attempts go on, for the next planner to adopt.
  void forget_planner();
  /// Leaves its pool if it has neither set nor attempts. Returns whether it can be erased: it also
  /// has no results on executors, and no failures that a later set would need.
  bool retire_if_idle();

  void launch(TaskIndex index, Executor& executor, Load load, bool suspect, GrantPtr grant,
              Time now);
  /// Takes the stage out of its pool's queue until a task is pending again.
  void mark_exhausted();
  /// Adds the attempts that an executor was running before it joined, as after a failover.
  void take_over(Executor& executor, const wire::RunningTasksT& running, Time now);
  Verdict attempt_ended(AttemptRef attempt, const wire::OutcomeT& outcome, Duration time, Time now);
  void attempt_lost(AttemptRef attempt, const std::string& reason);
  /// The attempt is of a gang that has its partition.
  void barrier_reached(const Attempt& attempt, wire::BarrierReachedT arrival);
  void add_result_holder(SessionId session) { result_holders_.insert(session); }

  /// Folds the times of the set's latest successes into the depth of its queues. If the first ones
  /// show that this was guessed too high, the queued attempts are recalled.
  void update_task_time(Duration round_trip);
  /// Queues a copy of each straggler.
  void speculate(Time now);
  /// A short attempt has turned out to be long.
  void give_whole_slot(Attempt& attempt);
  /// Asks the executor to return the attempt, if it has not started.
  void recall(Attempt& attempt);

  /// Attempts that the planner has not asked for are *orphans*. This starts to time them, and
  /// returns false if the stage has a set or they are being timed already.
  bool start_orphan_timer(Time now);
  std::optional<Time> orphaned_since() const { return orphaned_since_; }
  void kill_orphans();

  void validate() const;

 private:
  Attempt& add_attempt(const Attempt& attempt);
  Attempt remove_attempt(AttemptRef attempt);
  void add_load(Load change);
  void adopt(Attempt& attempt);
  void disown(Attempt& attempt);
  void kill(Attempt& attempt);
  void recall_short_attempts();
  void kill_gang(GangId gang);
  void kill_all_but_whole_gang();
  void on_success(const Attempt& attempt, const wire::OutcomeT& outcome, Duration time);
  void on_failure(const Attempt& attempt, const wire::OutcomeT& outcome, Time now);
  void drop_set();
  void leave_pool();

  NodeKey key_;
  Application& app_;
  ExecutorTable& executors_;
  Pools& pools_;

  std::unique_ptr<TaskSetManager> set_;
  /// The pool of its latest set, which its attempts count against, and its place there.
  Pool* pool_ = nullptr;
  Pool::Order order_;
  /// Oldest first; and the sum of their loads.
  std::list<Attempt> attempts_;
  Load load_ = 0;
  std::uint32_t next_attempt_;
  bool had_retries_ = false;
  std::optional<Time> orphaned_since_;
  Moment waiting_since_;
  std::optional<std::uint64_t> holding_since_;
  Barriers barriers_;

  boost::unordered_flat_map<Partition, TaskFailures> failures_;
  /// Whether the present planner has submitted the stage and not stopped it, and so may submit it
  /// again. The failures are kept for that long.
  bool wanted_ = false;
  boost::unordered_flat_set<SessionId> result_holders_;
};

}  // namespace relight::dispatcher
