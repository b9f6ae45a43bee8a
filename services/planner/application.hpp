#pragma once

#include "planner/block_mover.hpp"
#include "planner/records.hpp"
#include "planner/stage_scheduler.hpp"

namespace relight::planner {

enum class AppPhase : std::uint8_t {
  disconnected,  ///< It has no driver, and ends at its deadline.
  restating,     ///< The driver is sending all the nodes and jobs that it has.
  resuming,      ///< The driver has done so, and has yet to hear of the blocks that are known.
  active,        ///< Blocks and results are checked as they come, and stages are submitted.
  verifying,     ///< It was active, and now has offers or results that must be checked together.
};
enum class AppEvent : std::uint8_t { connect, reconcile, suspend, verify, disconnect };
/// An application's life cycle. Throws a ProtocolError if the driver reconciles twice.
AppPhase next_phase(AppPhase phase, AppEvent event);

/// One driver's lineage, blocks and jobs. It connects those three parts, and owns the phase and the
/// *backlog*: blocks and results that were offered while the application was not active. They wait
/// there because each can only be checked after its node is defined and its inputs are known.
class Application : private BlockTracker::Listener {
 public:
  Application(AppId id, Env& env, Membership& members, History& history, Records& records,
              BlockMover& mover);
  Application(const Application&) = delete;

  // The driver. Each throws a ProtocolError for a message that no sound driver sends.
  void connect(SessionId session, wire::OpenAppT message);
  void set_program(wire::OpenAppT message);
  void define_node(wire::NodeT&& definition);
  void release_node(NodeId id);
  void submit_job(wire::SubmitJobT&& message);
  /// If it names a dataset and not a job, it returns the permit to cut that.
  void want_results(const wire::WantResultsT& message);
  void end_job(const wire::EndJobT& message);
  /// Drops the jobs and nodes that the driver has not stated again in this session.
  void reconcile();
  void disconnect();
  /// Ends all its jobs, and keeps its other nodes and their blocks.
  void abandon_jobs(std::string_view why);
  /// Ends all its jobs. The caller then destroys the application.
  void end(std::string_view why);

  // The executors.
  /// Returns the holders that its tasks could not reach, whose blocks it has given up.
  std::vector<ExecutorId> tasks_ended(wire::TasksEndedT&& report);
  void offer_block(ExecutorId from, wire::BlockInfoT&& info);
  void offer_result(ExecutorId from, NodeId job, wire::ResultT&& result);
  void lose_block(ExecutorId holder, const BlockId& id, std::string_view why);
  void lose_executor(ExecutorId executor, std::string_view why);
  void lose_unreachable(ExecutorId holder) { blocks_.lose_unreachable(holder); }
  void node_pinned(ExecutorId holder, NodeId id);
  void forget_pins(ExecutorId holder) { blocks_.forget_pins(holder); }
  /// Sends all offers to the backlog until the next schedule().
  void suspend() { phase_ = next_phase(phase_, AppEvent::suspend); }

  /// If the driver has reconciled, checks the backlog and submits the stages that can run.
  void schedule();
  void report_progress() const;
  /// Whether the executor may still hold a block or a large result that is needed.
  bool depends_on(ExecutorId executor) const;
  bool has_unchecked_blocks() const { return !backlog_blocks_.empty(); }

  const AppInfo& info() const { return info_; }
  AppPhase phase() const { return phase_; }
  /// When it ends, if it is disconnected.
  Time deadline() const { return deadline_; }
  const BlockTracker& blocks() const { return blocks_; }
  const StageScheduler& scheduler() const { return scheduler_; }
  StageScheduler& scheduler() { return scheduler_; }
  /// Adds its share to the counters that say how much there is now.
  void count(Counters& counters) const;
  void validate() const;

 private:
  struct OfferedResult {
    ExecutorId from = 0;
    NodeId job = 0;
    wire::ResultT result;
  };

  void block_changed(const BlockId& id) override { records_.block_changed(id); }
  void block_stored(const BlockId& id, ExecutorId holder) override {
    mover_.block_stored(id, holder);
  }
  void node_completed(const NodeBlocks& entry) override;
  void blocks_lost() override { scheduler_.replan(); }
  void results_outdated(NodeId job, std::string_view why) override {
    scheduler_.recall_results(job, why);
  }

  void abandon_job(const Job& job, std::string_view why);
  void verify();
  void check_backlog_blocks();
  wire::JobProgressT progress_of(const Job& job) const;
  /// Why the dispatcher holds back the job's tasks, or null if it does not.
  const wire::StageWaitT* wait_of(const Job& job) const;
  std::string describe_wait(const wire::StageWaitT& wait) const;
  void report_steps(const wire::TasksEndedT& report) const;

  Env& env_;
  const Membership& members_;
  History& history_;
  Records& records_;
  BlockMover& mover_;
  AppInfo info_;
  AppPhase phase_ = AppPhase::disconnected;
  Time deadline_;
  Lineage lineage_;
  BlockTracker blocks_;
  StageScheduler scheduler_;
  /// Sorted so that inputs come before their readers. The executor is zero for a record from Redis.
  std::map<std::tuple<NodeId, Partition, ExecutorId>, wire::BlockInfoT> backlog_blocks_;
  std::vector<OfferedResult> backlog_results_;
};

}  // namespace relight::planner
