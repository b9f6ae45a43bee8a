#include "rig.hpp"

namespace relight::dispatcher {
namespace {

class Gangs : public Rig {
 protected:
  Gangs() {
    join(1);
    join(2);
  }
  void submit_gang(NodeId node = 1, AppId app = 1, Partition tasks = 2) {
    submit({.node = node, .tasks = tasks, .app = app, .policy = {.barrier = true}});
  }
  void reach(ExecutorId id, std::uint32_t round, bool last, std::string message = {}) {
    report(id, wire::BarrierReachedT{.task = peers.at(id).tasks.at(0).task.id(),
                                     .round = round,
                                     .message = std::move(message),
                                     .last = last});
  }
  void finish_gang() {
    for (const ExecutorId id : {1, 2}) reach(id, 0, true);
    for (const ExecutorId id : {1, 2}) end(id);
  }
  std::vector<wire::BarrierPassedT> passed(ExecutorId id) {
    return all<wire::BarrierPassedT>(peers.at(id).received);
  }
  std::vector<NodeId> running() {
    std::vector<NodeId> nodes = nodes_on(1);
    std::ranges::copy(nodes_on(2), std::back_inserter(nodes));
    return nodes;
  }
  ExecutorId host_of(NodeId node) { return std::ranges::count(nodes_on(1), node) > 0 ? 1 : 2; }
};

TEST_F(Gangs, ABarrierIsPassedOnceAllHaveReachedIt) {
  submit_gang();
  reach(2, 0, false, "second");
  EXPECT_THAT(passed(2), IsEmpty());
  reach(1, 0, false, "first");
  for (const ExecutorId id : {1, 2}) {
    EXPECT_THAT(passed(id).at(0).messages, ElementsAre("first", "second"));
  }
}

TEST_F(Gangs, AllRunAgainOnceTheOthersAreKilled) {
  submit_gang();
  end(1, TaskStatus::failed);
  EXPECT_TRUE(is_killed(2));
  EXPECT_THAT(nodes_on(1), IsEmpty());
  end(2, TaskStatus::killed);
  for (const ExecutorId id : {1, 2}) EXPECT_EQ(peers[id].tasks.at(0).task.attempt(), 1);
  finish_gang();
  EXPECT_THAT(ends(), ElementsAre(SetEnd::finished));
}

TEST_F(Gangs, AFailedFetchFreesTheSlotsForTheStageBefore) {
  submit_gang();
  end(1, TaskStatus::fetch_failed);
  EXPECT_TRUE(is_killed(2));
  EXPECT_THAT(ends(), ElementsAre(SetEnd::fetch_failed));
}

TEST_F(Gangs, ALossAfterASuccessGoesBackToThePlanner) {
  submit_gang();
  for (const ExecutorId id : {1, 2}) reach(id, 0, true);
  end(1);
  lose(2);
  EXPECT_THAT(ends(), ElementsAre(SetEnd::fetch_failed));
}

TEST_F(Gangs, ATaskThatSkipsABarrierFailsTheStage) {
  submit_gang();
  reach(1, 0, false);
  reach(2, 0, true);
  EXPECT_EQ(last_end().end, SetEnd::aborted);
  EXPECT_EQ(last_end().partition, 1);
  EXPECT_THAT(last_end().error, HasSubstr("ended after 0 barrier calls"));
}

TEST_F(Gangs, TwoNeverShareTheSlotsThatEachNeeds) {
  submit({.node = 9, .tasks = 2, .app = 9});
  submit_gang(1, 1);
  submit_gang(2, 2);
  end(1);
  EXPECT_THAT(running(), ElementsAre(9));
  end(2);
  EXPECT_THAT(running(), ElementsAre(1, 1));
  finish_gang();
  EXPECT_THAT(running(), ElementsAre(2, 2));
}

TEST_F(Gangs, SmallJobsUseTheRoomBesideAnEarlierTaskButDoNotStarveOne) {
  submit({.node = 9, .app = 9});
  const ExecutorId busy = host_of(9);
  const ExecutorId other = 3 - busy;
  submit_gang();
  submit({.node = 2, .tasks = 99, .app = 2, .policy = {.pool_min_share = 2}});
  for (int ended = 0; ended < 3; ++ended) end(other);
  end(busy);
  EXPECT_THAT(running(), ElementsAre(2));
  end(other);
  EXPECT_THAT(running(), ElementsAre(1, 1));
}

TEST_F(Gangs, OneThatWaitsForALongTaskLendsItsRoomButNotForEver) {
  submit({.node = 9, .app = 9});
  const ExecutorId first = host_of(9);
  const ExecutorId second = 3 - first;
  submit_gang();
  submit({.node = 2, .tasks = 99, .app = 2});
  end(first);
  EXPECT_THAT(nodes_on(first), IsEmpty());
  submit({.node = 3, .tasks = 99, .app = 3});
  EXPECT_THAT(nodes_on(first), ElementsAre(3));
  end(first);
  EXPECT_THAT(nodes_on(first), ElementsAre(3));
  end(second);
  EXPECT_THAT(nodes_on(second), IsEmpty());
  end(first);
  EXPECT_THAT(running(), ElementsAre(1, 1));
}

TEST_F(Gangs, DoNotStarveASmallJob) {
  submit_gang(1, 1);
  submit({.node = 9, .app = 9});
  submit_gang(2, 2);
  finish_gang();
  EXPECT_THAT(running(), ElementsAre(9));
}

TEST_F(Gangs, OneThatIsTooLargeHoldsNothing) {
  submit_gang(1, 1, 3);
  submit({.node = 2, .tasks = 2, .app = 2});
  EXPECT_THAT(running(), ElementsAre(2, 2));
}

TEST_F(Gangs, OneGoesOnWithoutAPlannerAndTheNextAdoptsIt) {
  submit_gang();
  core.planner_down(planner, now);
  for (const ExecutorId id : {1, 2}) reach(id, 0, false);
  EXPECT_THAT(passed(1), SizeIs(1));
  connect_planner(2);
  submit_gang();
  EXPECT_FALSE(is_killed(1));
  EXPECT_THAT(running(), ElementsAre(1, 1));
}

}  // namespace
}  // namespace relight::dispatcher
