#pragma once

#include "planner/block_tracker.hpp"
#include "planner/history.hpp"
#include "planner/job_tasks.hpp"
#include "planner/stage_attempts.hpp"
#include "planner/stage_needs.hpp"
#include "relight/core/split.hpp"

namespace relight::planner {

/// A job is named by its result node. It exists until its driver ends it, even if it has failed.
struct Job {
  NodeId node = 0;
  std::uint32_t number = 0;
  /// An encoded wire::Policy.
  std::string policy;
  /// Earlier jobs come first in their pool.
  Tick priority = 0;
  Time submitted;
  /// Whether the driver has submitted it in its current session.
  bool confirmed = true;
  std::optional<wire::JobFailedT> failure;

  JobTasks tasks;
  /// The Result.gang of the results that the driver has.
  std::uint64_t gang = 0;
  Loss last_loss;
  /// The executors from which the driver may yet fetch large results.
  std::set<ExecutorId> result_holders;

  /// Every stage that it has needed so far.
  std::set<NodeId> stages;
  /// The wholly cached datasets that those stages read.
  std::set<NodeId> cached_inputs;
};

/// A stage is named by its last node. It exists until every job that has needed it has ended.
struct Stage {
  enum class State : std::uint8_t {
    idle,      ///< No job needs it now: it has finished, or its output is no longer wanted.
    waiting,   ///< It has missing parents.
    runnable,  ///< The next schedule() submits it, or its pieces. Spark's failed stages are so.
    running,   ///< Its task set is live.
  };

  State state() const {
    if (jobs.empty()) return State::idle;
    if (!missing_parents.empty()) return State::waiting;
    return attempts.live() ? State::running : State::runnable;
  }

  /// The jobs that need it now.
  std::set<NodeId> jobs;
  /// How many jobs have it in Job::stages. They keep it, and so its count of restarts, while idle.
  std::uint32_t users = 0;
  std::set<NodeId> missing_parents;
  /// The stages to wake when it finishes.
  std::set<NodeId> children;
  StageAttempts attempts;
  /// The encoded wire::Policy of its latest task set, or of that of its pieces.
  std::string policy;
};

/// The skewed partitions of a stage. Their pieces are made first, by task sets of their own. It
/// exists for as long as a job needs the stage.
struct Split {
  struct Piece {
    ExecutorId holder = 0;
    std::vector<Read> reads;
  };

  /// The node whose partitions are split. Zero while there are only an earlier planner's pieces.
  NodeId node = 0;
  std::vector<wire::SkewedPartition> partitions;
  /// By PieceId::task().
  std::map<Partition, Piece> pieces;
  StageAttempts attempts;
  bool given_up = false;
};

/// One application's jobs and stages: Spark's DAGScheduler. Events only note what has changed.
/// schedule() then works out which stages are needed, and submits those that can run.
class StageScheduler {
 public:
  StageScheduler(Env& env, const AppInfo& app, const Lineage& lineage, BlockTracker& blocks,
                 Membership& members, History& history)
      : env_(env),
        app_(app),
        lineage_(lineage),
        blocks_(blocks),
        members_(members),
        history_(history) {}

  // From a job to its task sets: stage_scheduler.cpp.

  /// Adds a job, or confirms one from an earlier session. Throws a ProtocolError for a bad one.
  void submit_job(wire::SubmitJobT&& message);
  void schedule();
  /// Has schedule() look at a stage that may have finished, or need another attempt.
  void revisit(NodeId stage) { stages_to_visit_.insert(stage); }
  /// Has schedule() work out afresh what every job needs, as it must after a loss.
  void replan() { replan_ = true; }

  // Results, failures and endings: stage_outcomes.cpp.

  /// Passes a result on to the driver, if that lacks it and all that it read is current.
  void offer_result(ExecutorId from, NodeId job, wire::ResultT&& result);
  /// A result of this gang is about to be offered to the job `id`. Zero names no gang.
  void gang_reported(NodeId id, std::uint64_t gang);
  void want_results(const wire::WantResultsT& message);
  /// Has the driver drop all the job's results, which are then computed again.
  void recall_results(NodeId job, std::string_view why);
  /// Acts on the verdict. If it returns Discard::executor, other applications must follow.
  Discard fetch_failed(const wire::TasksEndedT& report, const wire::OutcomeT& outcome);
  /// Call this before offering a block that a task of the report has computed.
  void check_unfetched_copy(const wire::TasksEndedT& report, const wire::BlockInfoT& computed);
  void task_set_ended(const wire::TaskSetEndedT& message);
  /// `how` is `failed` or `cancelled`. The job needs no stage from then on.
  void fail_job(NodeId job, wire::JobState how, std::string_view why);
  void end_job(const wire::EndJobT& message);
  /// Stops the stage's tasks and forgets it, if there is such a stage.
  void remove_stage(NodeId id);
  void dispatcher_changed();
  /// A new session of the driver begins, in which it submits again the jobs that it still has.
  void unconfirm_all();

  // Skewed partitions: stage_pieces.cpp.

  void lose_pieces(ExecutorId holder);
  bool needs_pieces_on(ExecutorId holder) const;

  /// Tells the history how far the stages of every running job are.
  void update_history() const;
  /// Whether schedule() has nothing to do.
  bool up_to_date() const { return !replan_ && jobs_to_plan_.empty() && stages_to_visit_.empty(); }
  const std::map<NodeId, Job>& jobs() const { return jobs_; }
  const std::map<NodeId, Stage>& stages() const { return stages_; }
  Partition missing_tasks(NodeId stage) const;
  /// Whether a task set of the stage, or one of its pieces, is live.
  bool has_live_set(NodeId stage) const;
  const Loss& last_loss(NodeId stage) const;
  void validate() const;

 private:
  void reset_plans();
  void plan_job(Job& job);
  const Node* find_missing_parents(Job& job, NodeId id, bool is_new_job);
  void visit_stage(NodeId id);
  void finish_stage(NodeId id, Stage& stage);
  void run_stage(NodeId id, Stage& stage);
  bool has_rival_gang(NodeId id, const std::vector<NodeId>& barrier_nodes) const;
  bool release_held_stages();
  std::string why_outdated(NodeId id, const StageAttempts::Plan& plan) const;
  void submit_missing_tasks(const Pipeline& pipeline, const StageNeeds& needs,
                            std::vector<Partition> partitions, Stage& stage);
  wire::SubmitTaskSetT make_set(const Pipeline& pipeline, const wire::StagePlanT& plan,
                                std::vector<Partition> partitions, const Stage& stage,
                                const StageAttempts& attempts) const;
  static std::optional<std::string> why_too_large(const wire::SubmitTaskSetT& set);
  void submit_set(const Pipeline& pipeline, wire::StagePlanT plan, wire::SubmitTaskSetT set,
                  StageAttempts& attempts);
  bool is_missing(NodeId id, Partition partition) const;
  std::vector<Partition> missing_partitions(NodeId id) const;
  Pipeline cut_stage(NodeId id, PartitionRange tasks) const;

  void lose_results(Job& job, std::string_view why);
  /// Of a stage or a piece stage. Null if there is no such stage.
  StageAttempts* attempts_of(NodeId id);
  FetchFacts gather_facts(ExecutorId reader, const wire::FetchFailureT& failure) const;
  void abort_stage(NodeId id, const std::string& error);
  void close_job(Job& job, wire::JobState how, const std::string& error);
  void stop_tasks(NodeId id, Stage& stage);
  void update_history(const Job& job) const;

  /// Submits the pieces that the stage's next task set would lack. Returns whether there are any.
  bool awaits_pieces(const Pipeline& pipeline, const Stage& stage);
  Split* plan_split(const Pipeline& pipeline, const Stage& stage);
  bool computes(const Pipeline& pipeline, Partition partition) const;
  std::vector<Partition> needed_pieces(const Pipeline& pipeline, const Split& split) const;
  void submit_pieces(const Pipeline& pipeline, const Stage& stage, Split& split,
                     std::vector<Partition> tasks);
  void locate_pieces(const Pipeline& pipeline, wire::StagePlanT& plan) const;
  void offer_piece(ExecutorId from, NodeId id, wire::ResultT&& result);
  void piece_set_ended(const wire::TaskSetEndedT& message);
  void piece_unread(const wire::FetchFailureT& failure);
  void give_up_split(NodeId id, const std::string& why);
  void drop_unneeded_splits();

  Env& env_;
  const AppInfo& app_;
  const Lineage& lineage_;
  BlockTracker& blocks_;
  Membership& members_;
  History& history_;
  std::map<NodeId, Job> jobs_;
  std::map<NodeId, Stage> stages_;
  std::map<NodeId, Split> splits_;
  /// Barrier stages that wait for a rival gang, with their StageNeeds::barrier_nodes.
  std::map<NodeId, std::vector<NodeId>> held_stages_;
  // What the next schedule() has to do.
  bool replan_ = false;
  std::vector<NodeId> jobs_to_plan_;
  std::set<NodeId> stages_to_visit_;
};

/// Throws a ProtocolError unless the node has all of these partitions.
void check_partitions(const Node& node, const std::vector<Partition>& partitions);

}  // namespace relight::planner
