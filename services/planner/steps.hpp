#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planner/state.hpp"

/// The planner's transitions, by the file that has them.
namespace relight::planner {

// apps.cpp: drivers come, reconcile and go.

/// Finds the application, or adds one that waits for its driver.
App& expect_app(State& state, AppId id);
void open_app(State& state, SessionId session, wire::OpenAppT message);
void reconcile(State& state, App& app);
void close_session(State& state, SessionId session);
void drop_session(State& state, SessionId session, std::string reason);
void end_app(State& state, App& app, std::string_view why);
void expire_apps(State& state);
/// Has the next flush work out again what the application's jobs need.
void replan(State& state, App& app);
/// Until the next flush at least, offers go to the backlog.
void unsettle(State& state, App& app);
/// Checks the backlog and what the driver holds, parents before children.
void settle(State& state, App& app);

// lineage.cpp

void define_node(State& state, App& app, wire::NodeT definition);
void release_node(State& state, App& app, NodeId id);
/// As in "7 (reduce_by_key at main.cpp:12)".
std::string describe(const Node& node);

// blocks.cpp: the block table.

/// The one way in for a block, be it from a task, an inventory, a copy or, if `from` is zero, from
/// Redis. A refused block is dropped on its executor.
void offer_block(State& state, App& app, ExecutorId from, wire::BlockInfoT info);
/// The block has no holder any more, but stays known.
void lose_block(State& state, App& app, Node& node, Partition partition, std::string_view why);
/// The executor does not have the block, whatever it may have said before.
void lose_copy(State& state, ExecutorId executor, const BlockId& id, std::string_view why);
/// Makes the block unknown. Its readers must be rolled back next.
void forget_block(State& state, App& app, Node& node, Partition partition, std::string_view why);
/// Loses every block of the node, without a word to the executors.
void lose_node(State& state, App& app, Node& node, std::string_view why);
void note_loss(State& state, App& app, Node& node, std::string_view why);
/// Tells a new session what accepting the node's blocks told the sessions before it.
void brief_driver(State& state, const App& app, const Node& node);
wire::BlockInfoT block_info(const BlockId& id, const Block& block);

// rollback.cpp: one action never mixes two generations of its input.

bool read_holds(const App& app, NodeId reader, const Read& read);
/// Whether all that a task of `reader` read is current. Where it is not, the executor is told to
/// drop a cached copy that would mislead the next attempt too.
bool check_reads(State& state, const App& app, NodeId reader, ExecutorId executor,
                 std::span<const Read> reads);
void link_read(App& app, Node& reader, const Read& read);
void unlink_reads(App& app, Node& reader);
/// Forgets and recalls all that read, directly or not, a block of `changed` that is now unknown.
void roll_back(State& state, App& app, const Node& changed);
/// Recalls the job's results unless all that they read is current.
void check_results(State& state, App& app, Job& job, std::string_view why);

// jobs.cpp

void submit_job(State& state, App& app, wire::SubmitJobT message);
void offer_result(State& state, App& app, ExecutorId from, NodeId job, wire::ResultT result);
void want_results(State& state, App& app, const wire::WantResultsT& message);
void recall_results(State& state, App& app, Job& job, std::string_view why);
/// The job stays, needing nothing, until its driver ends it.
void fail_job(State& state, App& app, Job& job, wire::JobState how, std::string_view why);
void end_job(State& state, App& app, const wire::EndJobT& message);
/// Ends a job of which the driver will say no more.
void abandon_job(State& state, App& app, const Job& job, std::string_view why);

// stages.cpp: which stages are needed, and which can run.

void schedule(State& state, App& app);
void advance_later(State& state, App& app, NodeId stage);
Partition missing_tasks(const App& app, NodeId stage);
void fail_stage(State& state, App& app, NodeId stage, const std::string& error);
void leave_stages(State& state, App& app, Job& job);
void remove_stage(State& state, App& app, NodeId stage);

// task_sets.cpp: attempts at a stage that can run.

/// Submits a set, unless the live one will do or the stage is out of attempts.
void run_stage(State& state, App& app, NodeId id);
void tasks_ended(State& state, wire::TasksEndedT message);
void task_set_ended(State& state, const wire::TaskSetEndedT& message);

// fetch_failures.cpp

/// A task computes a cached partition that its plan says where to find only if it could not fetch
/// that. If the two differ, the old one counts as lost; otherwise every attempt would be refused.
void note_unfetched_copy(State& state, App& app, const wire::TasksEndedT& report,
                         const wire::BlockInfoT& made);
/// Decides what else is lost with the block, and whether that counts against the stage.
void fetch_failed(State& state, App& app, const wire::TasksEndedT& report,
                  const wire::OutcomeT& outcome);

// plan.cpp and locality.cpp

/// The nodes that the tasks of a stage compute or read.
struct Pipeline {
  /// In rising order of id.
  std::vector<const Node*> nodes;
  /// The shuffles that it reads, and those of them that lack outputs.
  std::vector<NodeId> parents;
  std::vector<NodeId> missing_parents;
  /// A node that lacks blocks, and has no lineage to compute them from.
  const Node* beyond_recovery = nullptr;

  /// Whether the stage only reads this node, and needs none of its parents.
  bool stops_at(const Node& node) const {
    return &node != nodes.back() && (node.is(NodeKind::shuffle) || node.complete());
  }
};

Pipeline cut_stage(State& state, App& app, NodeId stage);
wire::StagePlanT make_plan(const State& state, const Pipeline& pipeline);
/// Fills in the executors that the set's partitions prefer.
void add_preferences(const Pipeline& pipeline, const wire::StagePlanT& plan,
                     wire::SubmitTaskSetT& set);

// isolation.cpp: executors that the dispatcher reaches and their peers do not.

/// Keeps new task sets off one of the two: the holder, unless the reader has blamed another
/// before, which is then cleared. Returns false if one of the two is isolated already.
bool isolate(State& state, const NodeKey& stage, ExecutorId reader, ExecutorId holder);
/// Whether it is isolated, and became so after `tick`.
bool isolated_since(const State& state, ExecutorId executor, Tick tick = 0);
std::vector<ExecutorId> executors_to_avoid(const State& state, const Pipeline& pipeline);

// executors.cpp: the dispatcher's session, and who is in the cluster.

void open_link(State& state);
void close_link(State& state);
void take_roster(State& state, wire::RosterT roster);
void join_executor(State& state, wire::ExecutorInfoT info);
void lose_executor(State& state, ExecutorId id, std::string_view reason);
void take_inventory(State& state, wire::InventoryT part);
/// Gives up on the executors that have not come back, and lets stages be submitted.
void stop_awaiting_executors(State& state);
void announce_size(State& state);
/// As in "executor 00c0ffee00c0ffee on node-3".
std::string describe(const Executor& executor);

// cleanup.cpp: orders that can wait a moment.

void stop_stage(State& state, const NodeKey& stage, bool at_once);
void drop_node(State& state, const NodeKey& node);
void send_cleanup(State& state);

// draining.cpp

void start_draining(State& state, Executor& executor);
/// Copies that were on their way to this executor must go elsewhere.
void redirect_copies(State& state, ExecutorId target);
void blocks_copied(State& state, wire::BlocksCopiedT message);
void drain_executors(State& state);

// progress.cpp

inline constexpr Duration progress_interval = std::chrono::milliseconds{250};

void report_progress(State& state);

// history.cpp

std::uint64_t wall_clock_us(const State& state);
void history_app_opened(State& state, AppId id, const std::string& name);
void history_app_reconciled(State& state, const App& app);
void history_app_ended(State& state, const App& app);
void history_output(State& state, const wire::TaskOutputT& output);
void history_job_submitted(State& state, const App& app, const wire::SubmitJobT& message);
void history_stage_cut(State& state, const App& app, const Job& job, Stage& stage,
                       const Pipeline& pipeline);
void history_stage_needed(State& state, const App& app, const Job& job, const Stage& stage);
void history_job_ended(State& state, const App& app, const Job& job, wire::JobState how,
                       const std::string& error);
/// Brings the states of a running job's stages up to date; nothing else does.
void refresh_history(const State& state, JobHistory& job);
/// Queues it to be forgotten, and forgets the oldest if there are too many.
void file_ended_job(State& state, const NodeKey& key);
void file_ended_app(State& state, AppId id);

// history_records.cpp

/// Ignores a record that is no part of the history.
void load_history(State& state, const Record& record);
void finish_loading_history(State& state);
void record_job(State& state, const NodeKey& key);
void record_app(State& state, AppId id);
void write_history(State& state);

// records.cpp: the blocks and executors that are kept in Redis.

void load_records(State& state, const std::vector<Record>& records);
void record_page(State& state, App& app, Page page);
void record_executor(State& state, ExecutorId id);
void record_everything(State& state);
void erase_records(State& state, const App& app);
void write_records(State& state);

}  // namespace relight::planner
