#pragma once

#include "dispatcher/planner_link.hpp"
#include "dispatcher/stage.hpp"

namespace relight::dispatcher {

/// The applications, their stages and the pools; Spark's TaskSchedulerImpl. It hands each event to
/// the stage concerned, tells the planner when a set ends, and drops what is no longer needed.
class TaskScheduler {
 public:
  TaskScheduler(const Settings& settings, ExecutorTable& executors, PlannerLink& planner,
                Effects& effects)
      : settings_(settings), executors_(executors), planner_(planner), effects_(effects) {}

  // The planner's orders, which dispatch.fbs describes.

  void start_app(wire::StartAppT message);
  void end_app(AppId app);
  void submit(wire::SubmitTaskSetT message, Time now);
  void stop_stage(NodeKey stage);
  void drop_nodes(const wire::DropNodesT& message);
  /// Starts the time that a new planner has to ask for the attempts that are under way.
  void planner_connected(Time now);
  /// Forgets all that the planner has said. Attempts go on.
  void planner_lost();

  // What executors report.

  /// The executor has something of `app`, so it must hear when that drops nodes or ends.
  void add_holder(AppId app, const Executor& executor);
  void add_inventory(const wire::InventoryT& part, const Executor& executor);
  void take_over(Executor& executor, const wire::RunningTasksT& running, Time now);
  /// Throws a ProtocolError, having changed nothing, if an outcome does not match its attempt.
  void tasks_ended(Executor& executor, wire::TasksEndedT report, Time now);
  /// Throws a ProtocolError if the task is in no gang.
  void barrier_reached(const Executor& executor, wire::BarrierReachedT report);
  /// No task waits for the executor from now on.
  void executor_draining(const Executor& executor);
  /// Queues its tasks again. The caller then removes it from the table.
  void executor_lost(const Executor& executor, const std::string& reason);

  /// Fires the timers that are due, and launches what can be launched.
  void schedule(Time now);

  /// Tells the planner why stages wait, unless it has just heard.
  void report_waits(Time now);

  Counters counters() const;
  void validate() const;

 private:
  Stage& make_stage(NodeKey key);
  std::uint32_t next_attempt(NodeKey key) const;
  std::vector<Stage*> stages_of(AppId app);
  void settle(Stage& stage);
  void erase(const Stage& stage);
  void erase_unused_apps();
  void attempt_ended(AttemptRef attempt, const wire::OutcomeT& outcome, Time now);
  void watch_orphans(Stage& stage, Time now);
  void kill_orphans(Time now);
  void speculate(Time now);
  void unblock_stalled_queues(Time now);

  const Settings& settings_;
  ExecutorTable& executors_;
  PlannerLink& planner_;
  Effects& effects_;

  Pools pools_;
  std::map<AppId, Application> apps_;
  std::map<NodeKey, Stage> stages_;
  /// Stage::next_attempt() of erased stages that had retries; and those stages, oldest first.
  boost::unordered_flat_map<NodeKey, std::uint32_t> past_attempts_;
  std::deque<NodeKey> past_stages_;
  /// The stages to search for stragglers, and when.
  std::set<NodeKey> speculating_;
  Time next_speculation_;
  /// The barrier stages whose tasks are all pending, and have no earlier attempt left.
  std::vector<Stage*> waiting_gangs_;
  /// Each stage's orphaned_since(), oldest first. An entry is stale if that has changed.
  std::deque<std::pair<Time, NodeKey>> orphaned_;
  Time next_wait_report_;
  bool reported_waits_ = false;
  /// Only the fields that count since the start.
  Counters totals_;
};

}  // namespace relight::dispatcher
