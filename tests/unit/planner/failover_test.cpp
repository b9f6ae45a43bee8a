#include "harness.hpp"

namespace relight::planner {

/// A job over two shuffles, the first on executor 3 and the second on 1, with one result of three.
class Failover : public PlannerTest {
 protected:
  void SetUp() override {
    PlannerTest::SetUp();
    first = shuffle(source(1), 1);
    second = shuffle(first, 3);
    job = submit(second);
    run(first, 0, {.on = 3, .update = "counted"});
    run(second, 0, {.on = 1});
    run(job, 0, {.on = 2});
    wait(1s);
    submitted();
  }

  void fail_over() {
    take_over();
    connect_dispatcher();
    connect_driver();
  }

  NodeId first = 0;
  NodeId second = 0;
  NodeId job = 0;
};

TEST_F(Failover, NoFinishedTaskRunsAgainEvenWithoutRedis) {
  const TaskSetId old_set = set_of(job).set;
  compute(job, 1);
  redis.clear();
  fail_over();
  EXPECT_THAT(results(job), ElementsAre(0, 1));
  EXPECT_EQ(submitted(), (Submitted{{job, {2}}}));
  EXPECT_NE(set_of(job).set, old_set);
  EXPECT_EQ(news<wire::BlockAccumulatorUpdatesT>().size(), 1);
}

TEST_F(Failover, RecordsVouchForALostAncestorOnceItsExecutorIsGivenUp) {
  executors.erase(3);
  fail_over();
  EXPECT_THAT(submitted(), IsEmpty());
  wait(settings.executor_wait);
  EXPECT_EQ(submitted(), (Submitted{{job, {1, 2}}}));
  EXPECT_EQ(news<wire::BlockAccumulatorUpdatesT>().at(0).accumulator_updates.at(0).value,
            "counted");
}

TEST_F(Failover, WhatCannotBeVerifiedIsDroppedAndRecalled) {
  executors.erase(3);
  redis.clear();
  fail_over();
  EXPECT_EQ(submitted(), (Submitted{{first, {0}}}));
  EXPECT_EQ(orders<wire::DropBlocksT>().at(0).executor, 1);
  EXPECT_THAT(results(job), IsEmpty());
}

TEST_F(Failover, OfTwoCopiesTheRecordedOneWins) {
  compute(first, 0, {.on = 2, .content = 7});
  fail_over();
  EXPECT_EQ(orders<wire::DropBlocksT>().at(0).executor, 2);
  EXPECT_EQ(submitted(), (Submitted{{job, {1, 2}}}));
}

TEST_F(Failover, DamagedRecordsAreDeleted) {
  redis["planner:executors"]["junk"] = "junk";
  for (auto& [field, value] : redis.at("planner:blocks:" + to_hex(the_app))) value.resize(9);
  fail_over();
  EXPECT_FALSE(redis.at("planner:executors").contains("junk"));
  EXPECT_EQ(submitted(), (Submitted{{job, {1, 2}}}));
}

TEST_F(Failover, AnEmptiedRedisIsFilledAgain) {
  auto before = std::exchange(redis, {});
  planner->rewrite_records(now);
  flush();
  // These two say how much time has passed.
  for (const char* key : {"planner:clock", "planner:jobs"}) {
    for (auto& [field, value] : before.at(key)) value = redis.at(key).at(field);
  }
  EXPECT_EQ(redis, before);
}

TEST_F(Failover, ANewDispatcherGetsTheApplicationAndWhatIsStillMissing) {
  orders<wire::StartAppT>();
  planner->dispatcher_down(now);
  compute(job, 2);
  connect_dispatcher();
  EXPECT_EQ(orders<wire::StartAppT>().size(), 1);
  EXPECT_EQ(submitted(), (Submitted{{job, {1}}}));
  EXPECT_EQ(set_of(job).reports_seen, 0);
}

TEST_F(Failover, ABlockMissingFromAnInventoryIsLost) {
  executors.at(1).blocks.clear();
  connect_dispatcher();
  EXPECT_EQ(submitted(), (Submitted{{second, {0}}}));
}

TEST_F(Failover, ResultsWaitForADriverThatIsBrieflyAway) {
  planner->driver_down(session, now);
  run(job, 1);
  wait(4s);
  EXPECT_THAT(results(job), ElementsAre(0));
  connect_driver();
  EXPECT_THAT(results(job), ElementsAre(0, 1));
  EXPECT_THAT(submitted(), IsEmpty());
}

TEST_F(Failover, AFailureIsToldAgainInTheNextSession) {
  planner->driver_down(session, now);
  end_set(job, wire::SetEnd::aborted);
  connect_driver();
  EXPECT_THAT(error(job), HasSubstr("no such file"));
}

TEST_F(Failover, WhatTheDriverDoesNotStateAgainIsDropped) {
  planner->driver_down(session, now);
  end(job);
  nodes.erase(second);
  stopped();
  connect_driver();
  EXPECT_THAT(stopped(), ElementsAre(job));
  EXPECT_THAT(orders<wire::DropNodesT>().at(0).nodes, ElementsAre(second));
}

TEST_F(Failover, OrphansInInventoriesAndRedisAreRemoved) {
  take_over();
  end(job);
  nodes.erase(second);
  connect_dispatcher();
  connect_driver();
  wait(1s);
  EXPECT_THAT(stopped(), ElementsAre(job));
  EXPECT_THAT(orders<wire::DropNodesT>().at(0).nodes, ElementsAre(second));
  EXPECT_EQ(redis.at("planner:blocks:" + to_hex(the_app)).size(), 1);
}

TEST_F(Failover, AnApplicationEndsFiveSecondsAfterItsDriverLeft) {
  wait(1min);
  planner->driver_down(session, now);
  wait(4999ms);
  EXPECT_THAT(orders<wire::EndAppT>(), IsEmpty());
  wait(1ms);
  EXPECT_EQ(orders<wire::EndAppT>().size(), 1);
}

TEST_F(Failover, ASilentDriverLosesItsSlotsAndKeepsItsBlocks) {
  const auto blocks = planner->counters().blocks;
  stopped();
  planner->driver_silent(session, now);
  wait(5s);
  wait(9min);
  EXPECT_THAT(stopped(), ElementsAre(job));
  EXPECT_THAT(orders<wire::EndAppT>(), IsEmpty());
  EXPECT_EQ(planner->counters().blocks, blocks);
  planner->driver_down(session, now);
  connect_driver();
  EXPECT_EQ(submitted(), (Submitted{{job, {1, 2}}}));
}

TEST_F(Failover, ASilentDriversApplicationEndsFiveSecondsAfterItsConnection) {
  planner->driver_silent(session, now);
  wait(1min);
  planner->driver_down(session, now);
  wait(4999ms);
  EXPECT_THAT(orders<wire::EndAppT>(), IsEmpty());
  wait(1ms);
  EXPECT_EQ(orders<wire::EndAppT>().size(), 1);
}

TEST_F(Failover, ANewPlannerWaitsLongerForDrivers) {
  take_over();
  connect_dispatcher();
  wait(9s);
  EXPECT_THAT(orders<wire::EndAppT>(), IsEmpty());
  wait(1s);
  EXPECT_EQ(orders<wire::EndAppT>().size(), 1);
}

TEST_F(Failover, ReleasedNodesLeaveNothingInMemoryOrRedis) {
  end(job);
  tell(wire::ReleaseNodesT{.nodes = {second, second - 1, first, first - 1}});
  wait(1s);
  EXPECT_EQ(planner->counters().nodes + planner->counters().blocks, 0);
  EXPECT_FALSE(redis.contains("planner:blocks:" + to_hex(the_app)));
}

}  // namespace relight::planner
