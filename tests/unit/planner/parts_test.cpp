// Each part of the planner, without a Planner around it.

#include "harness.hpp"
#include "relight/core/hash.hpp"

namespace relight::planner {
namespace {

using testing::Pair;

wire::NodeT node_of(NodeId id, NodeKind kind, std::vector<Edge> edges = {}, bool cached = false) {
  return {.id = id,
          .kind = static_cast<std::uint8_t>(kind),
          .partitions = 1,
          .edges = std::move(edges),
          .cached = cached};
}

/// Source 1, shuffle 2, cached dataset 3 and result 4, of one partition each.
std::vector<wire::NodeT> chain() {
  return {node_of(1, NodeKind::data), node_of(2, NodeKind::shuffle, {{1}}),
          node_of(3, NodeKind::data, {{2, Mapping::shuffle}}, true),
          node_of(4, NodeKind::result, {{3}})};
}

std::vector<NodeId> ids_of(const Pipeline& pipeline) {
  std::vector<NodeId> ids;
  for (const Pipeline::Step& step : pipeline.steps) ids.push_back(step.node->id);
  return ids;
}

template <class Message>
std::vector<Message> take_orders(Env& env) {
  std::vector<Message> orders;
  for (const auto& frame : env.out.take().to_dispatcher) {
    for (const auto& order : frame) {
      if (const auto* match = std::get_if<Message>(&order)) orders.push_back(*match);
    }
  }
  return orders;
}

TEST(Lineage, AStageEndsAtShufflesAndAtWhollyCachedDatasets) {
  Lineage lineage;
  for (wire::NodeT& node : chain()) lineage.define(std::move(node));
  const Pipeline cold = lineage.cut_stage(4, {0, 1}, [](NodeId) { return false; });
  EXPECT_THAT(ids_of(cold), ElementsAre(2, 3, 4));
  EXPECT_THAT(cold.missing_parents, ElementsAre(2));
  const Pipeline warm = lineage.cut_stage(4, {0, 1}, [](NodeId id) { return id == 3; });
  EXPECT_THAT(ids_of(warm), ElementsAre(3, 4));
  EXPECT_THAT(warm.parents, IsEmpty());
  EXPECT_TRUE(warm.steps[0].is_input);
}

TEST(Lineage, ALocalCheckpointFreesItsParentsAndCannotBeComputedAgain) {
  Lineage lineage;
  for (wire::NodeT& node : chain()) lineage.define(std::move(node));
  const Node& cut = lineage.define({.id = 3, .partitions = 1, .cached = true, .cut = true});
  lineage.release(2);
  lineage.validate();
  EXPECT_EQ(lineage.cut_stage(4, {0, 1}, [](NodeId) { return true; }).lost_checkpoint, nullptr);
  EXPECT_EQ(lineage.cut_stage(4, {0, 1}, [](NodeId) { return false; }).lost_checkpoint, &cut);
}

TEST(Lineage, ANewSessionMustDefineParentsFirstAndABadNodeChangesNothing) {
  Lineage lineage;
  for (wire::NodeT& node : chain()) lineage.define(std::move(node));
  lineage.unconfirm_all();
  EXPECT_THROW(lineage.define(std::move(chain()[1])), ProtocolError);
  lineage.validate();
  lineage.define(std::move(chain()[0]));
  EXPECT_THAT(lineage.unconfirmed(), ElementsAre(4, 3, 2));
}

/// Executors 1 to 3 have joined, and have yet to report.
class Members : public testing::Test {
 protected:
  Members() {
    members.link_up();
    members.roster_arrived();
    for (const ExecutorId id : {1, 2, 3}) members.join({.id = id, .slots = 2});
  }
  void TearDown() override { members.validate(); }

  Env env;
  Membership members{env};
};

TEST_F(Members, TheLinkIsReadyOnceEveryInventoryIsWhole) {
  for (const ExecutorId id : {1, 2}) members.add_inventory({.executor = id, .last = true});
  members.add_inventory({.executor = 3, .round = 1});
  EXPECT_THAT(members.add_inventory({.executor = 3, .round = 2}), IsEmpty());
  EXPECT_FALSE(members.finish_waiting());
  EXPECT_EQ(members.add_inventory({.executor = 3, .round = 2, .last = true}).size(), 2);
  EXPECT_TRUE(members.finish_waiting());
}

TEST_F(Members, TheWaitForInventoriesIsBounded) {
  env.clock.set(members.wake_at().value());
  EXPECT_TRUE(members.finish_waiting());
  EXPECT_EQ(env.now() - Time{}, env.settings.executor_wait);
}

TEST_F(Members, ADrainTakesOneStepAtATimeAndSurvivesARejoin) {
  using enum Executor::Drain;
  EXPECT_FALSE(members.advance_drain(1, idle));
  EXPECT_TRUE(members.advance_drain(1, finishing_tasks));
  EXPECT_TRUE(members.advance_drain(1, idle));
  EXPECT_EQ(members.join({.id = 1, .slots = 2}).drain, finishing_tasks);
  EXPECT_TRUE(members.update_size());
  EXPECT_EQ(members.size().slots, 4);
}

TEST_F(Members, AnExclusionOutlastsItsTimeUntilItsStageEnds) {
  members.exclude_one_of(1, 2, {the_app, 7});
  EXPECT_THAT(members.copy_targets(), ElementsAre(1, 3));
  env.clock.set(Time{1h});
  EXPECT_THAT(members.excluded(), ElementsAre(2));
  members.stage_ended({the_app, 7});
  EXPECT_THAT(members.excluded(), IsEmpty());
}

TEST_F(Members, AReaderThatCannotReachTwoHoldersIsExcludedInTheirPlace) {
  members.exclude_one_of(1, 2, {the_app, 7});
  members.exclude_one_of(1, 3, {the_app, 7});
  EXPECT_THAT(members.excluded(), ElementsAre(1));
}

TEST(ExcludeList, ATimeoutEndsAnExclusionButNotAPin) {
  ExcludeList list{10s};
  list.exclude(1, Time{});
  list.exclude(2, Time{1s});
  list.pin(2);
  EXPECT_EQ(list.next_expiry(Time{}), Time{10s});
  EXPECT_THAT(list.members(Time{9s}), ElementsAre(1, 2));
  list.readmit(2);
  EXPECT_THAT(list.members(Time{10s}), ElementsAre(2));
  list.unpin(2);
  EXPECT_THAT(list.members(Time{9s}), ElementsAre(1));
}

using Mover = Members;

TEST_F(Mover, BlocksAreSpreadOverThePeersAndFollowARedirect) {
  BlockMover mover{env, members};
  const auto ordered_targets = [&] {
    mover.order_copies(members.at(1),
                       [](ExecutorId, const BlockId& id) { return wire::BlockInfoT{.id = id}; });
    std::vector<ExecutorId> targets;
    for (const auto& order : take_orders<wire::CopyBlocksT>(env)) targets.push_back(order.executor);
    return targets;
  };
  members.advance_drain(1, Executor::Drain::finishing_tasks);
  mover.start(1, {{the_app, 2, 0}, {the_app, 2, 1}});
  EXPECT_THAT(ordered_targets(), ElementsAre(2, 3));
  EXPECT_THAT(ordered_targets(), IsEmpty());
  members.remove(2);
  mover.redirect(2);
  EXPECT_THAT(ordered_targets(), ElementsAre(3));
  mover.validate();
}

/// A tracker of chain(), and a note of what it tells its listener.
class Tracker : public Members, public BlockTracker::Listener {
 protected:
  Tracker() {
    for (wire::NodeT& node : chain())
      blocks.node_defined(lineage.define(std::move(node)), false, false);
  }
  void TearDown() override { blocks.validate(true); }

  void offer(NodeId node, ExecutorId from, Digest digest, std::vector<Read> reads = {}) {
    blocks.offer(from, {.id = {the_app, node, 0}, .digest = digest, .reads = std::move(reads)});
  }
  static Read shuffle_read(Digest digest) { return {.node = 2, .digest = shuffle_term(0, digest)}; }
  /// The map output is on executor 1, the cached partition on 2, and the result is accepted.
  void compute_all() {
    offer(2, 1, 20);
    offer(3, 2, 30, {shuffle_read(20)});
    EXPECT_TRUE(blocks.accept_result(4, 2, {{Read{3, 0, 30}}}));
  }

  void block_changed(const BlockId&) override {}
  void block_stored(const BlockId&, ExecutorId) override {}
  void node_completed(const NodeBlocks& entry) override { completed.push_back(entry.node.id); }
  void blocks_lost() override {}
  void results_outdated(NodeId job, std::string_view) override { outdated.push_back(job); }

  AppInfo app{.id = the_app};
  Lineage lineage;
  BlockTracker blocks{env, app, members, *this};
  std::vector<NodeId> completed;
  std::vector<NodeId> outdated;
};

TEST_F(Tracker, AnIdenticalRerunRollsNothingBack) {
  compute_all();
  blocks.lose(1, {the_app, 2, 0}, "lost");
  EXPECT_FALSE(blocks.at(2).complete());
  offer(2, 3, 20);
  EXPECT_THAT(completed, ElementsAre(2, 3, 2));
  EXPECT_THAT(outdated, IsEmpty());
}

TEST_F(Tracker, ADifferingRerunRollsBackItsReadersAndTheirs) {
  compute_all();
  blocks.lose(1, {the_app, 2, 0}, "lost");
  offer(2, 3, 21);
  EXPECT_EQ(blocks.at(3).block(0), nullptr);
  EXPECT_THAT(outdated, ElementsAre(4));
  EXPECT_FALSE(blocks.accept_result(4, 2, {{Read{3, 0, 30}}}));
}

TEST_F(Tracker, ABlockThatReadAnOutdatedInputIsDroppedWhereItIs) {
  offer(2, 1, 20);
  offer(3, 2, 30, {shuffle_read(19)});
  EXPECT_EQ(blocks.count_on(2), 0);
  EXPECT_EQ(take_orders<wire::DropBlocksT>(env).at(0).executor, 2);
}

TEST_F(Tracker, ALocalCheckpointOutlivesARollbackAndAnUnreachableHolder) {
  compute_all();
  blocks.node_defined(lineage.define({.id = 3, .partitions = 1, .cached = true, .cut = true}), true,
                      false);
  blocks.lose_unreachable(1);
  blocks.lose_unreachable(2);
  offer(2, 3, 21);
  EXPECT_TRUE(blocks.at(3).complete());
  EXPECT_THAT(outdated, IsEmpty());
}

using BlockRecords = Tracker;

TEST_F(BlockRecords, APageIsWrittenAfterADelayAndDeletedWithItsNode) {
  Records records{env, members};
  const auto writes_after = [&](Duration delay) {
    env.clock.set(env.now() + delay);
    records.write([&](AppId) { return &blocks; });
    return env.out.take().writes;
  };
  offer(2, 1, 20);
  records.block_changed({the_app, 2, 0});
  EXPECT_THAT(writes_after(0s), IsEmpty());
  const Write write = writes_after(1s).at(0);
  Records successor{env, members};
  EXPECT_EQ(successor.load_page({write.key, write.field, *write.value})->blocks.at(0).digest, 20);
  EXPECT_THROW(successor.load_page({write.key, "9:0", *write.value}), wire::Malformed);
  blocks.node_released(2);
  records.node_released({the_app, 2});
  EXPECT_EQ(writes_after(1s).at(0).value, std::nullopt);
}

class Scheduler : public Tracker {
 protected:
  Scheduler() { history.app_opened(the_app, "test", "ada"); }

  /// Schedules, and returns the stages that were submitted.
  std::vector<NodeId> schedule() {
    scheduler.schedule();
    scheduler.validate();
    std::vector<NodeId> stages;
    for (const auto& set : take_orders<wire::SubmitTaskSetT>(env)) stages.push_back(set.stage.node);
    return stages;
  }
  Stage::State state(NodeId stage) const { return scheduler.stages().at(stage).state(); }

  void node_completed(const NodeBlocks& entry) override { scheduler.revisit(entry.node.id); }
  void blocks_lost() override { scheduler.replan(); }

  History history{env};
  StageScheduler scheduler{env, app, lineage, blocks, members, history};
};

TEST_F(Scheduler, AStageWaitsForItsParentAgainWhenThatLosesItsOutput) {
  scheduler.submit_job({.node = 4});
  EXPECT_THAT(schedule(), ElementsAre(2));
  EXPECT_EQ(state(4), Stage::State::waiting);
  offer(2, 1, 20);
  EXPECT_THAT(schedule(), ElementsAre(4));
  EXPECT_EQ(state(2), Stage::State::idle);
  EXPECT_EQ(state(4), Stage::State::running);
  blocks.lose(1, {the_app, 2, 0}, "it was evicted");
  EXPECT_THAT(schedule(), ElementsAre(2));
  EXPECT_EQ(state(4), Stage::State::waiting);
  EXPECT_EQ(scheduler.stages().at(2).attempts.reason(), "it was evicted");
  scheduler.end_job({.node = 4, .state = wire::JobState::cancelled});
  EXPECT_THAT(scheduler.stages(), IsEmpty());
}

TEST(StageAttempts, OnlyTheLatestSetIsLiveAndEachRemembersWhenItWasPlanned) {
  StageAttempts attempts;
  attempts.submitted(900, {.planned_at = 5});
  attempts.submitted(100, {.planned_at = 8});
  EXPECT_FALSE(attempts.is_live(900));
  EXPECT_TRUE(attempts.is_live(100));
  EXPECT_EQ(attempts.planned_at(900), 5);
  EXPECT_EQ(attempts.planned_at(7), std::nullopt);
  attempts.dispatcher_changed();
  EXPECT_EQ(attempts.stop(), StageAttempts::Tasks::zombie);
  EXPECT_EQ(attempts.stop(), StageAttempts::Tasks::none);
}

TEST(StageAttempts, ASetWhoseOutputWasRefusedFailsUnlessItsPlanWasOutdated) {
  const Settings settings{.max_consecutive_attempts = 1};
  StageAttempts attempts;
  attempts.submitted(1, {.tasks = 2});
  attempts.set_ended(false);
  EXPECT_EQ(attempts.prepare_next(2, false, "an input was lost", settings), std::nullopt);
  attempts.submitted(2, {.tasks = 2});
  attempts.set_ended(false);
  EXPECT_THAT(attempts.prepare_next(2, false, "", settings).value(), HasSubstr("been replaced"));
}

TEST(History, TheOldestEndedJobIsEvictedAndTheRestIsLoadedByASuccessor) {
  Env env{{.history_jobs = 1}};
  History history{env};
  Lineage lineage;
  history.app_opened(the_app, "test", "ada");
  for (const NodeId id : {1, 2, 3}) {
    history.job_submitted(the_app, lineage.define(node_of(id, NodeKind::result)), {.node = id});
    if (id < 3) history.job_ended({the_app, id}, wire::JobState::succeeded, "");
  }
  history.write();
  History successor{env};
  for (const Write& write : env.out.take().writes) {
    successor.load({write.key, write.field, write.value.value()});
  }
  EXPECT_THAT(successor.finish_loading(), ElementsAre(the_app));
  EXPECT_THAT(successor.jobs(), ElementsAre(Pair(NodeKey{the_app, 2}, testing::_),
                                            Pair(NodeKey{the_app, 3}, testing::_)));
  successor.app_reconciled(the_app);
  EXPECT_EQ(successor.jobs().at({the_app, 3}).record.outcome, wire::JobOutcome::unknown);
  successor.validate();
}

}  // namespace
}  // namespace relight::planner
