#include "rig.hpp"

namespace relight::dispatcher {
namespace {

class Needs : public Rig {
 protected:
  static wire::PolicyT gpus(double amount) {
    return {.needs = {{.resources = {{.name = "gpu", .amount = amount}}}}};
  }
  void join_with_gpus(ExecutorId id, std::uint32_t slots, std::vector<std::string> addresses) {
    peers[id].resources = {{.name = "gpu", .addresses = std::move(addresses)}};
    join(id, slots);
  }
  std::vector<std::string> addresses_on(ExecutorId id) {
    std::vector<std::string> addresses;
    for (const Launched& one : peers.at(id).tasks) {
      if (one.grant.empty()) continue;
      std::ranges::copy(one.grant[0].resources.at(0).addresses, std::back_inserter(addresses));
    }
    return addresses;
  }
};

TEST_F(Needs, ALimitOnCoresCoversAllStagesOfTheApplicationAndItsShortTasks) {
  join(1, 4);
  submit({.tasks = 5000, .policy = {.max_cores = 2}});
  submit({.node = 2, .tasks = 5, .policy = {.max_cores = 2}});
  end(1, TaskStatus::succeeded, 1us);
  EXPECT_THAT(nodes_on(1), ElementsAre(1, 1));
  submit({.node = 3, .tasks = 5, .app = 2});
  EXPECT_THAT(nodes_on(1), ElementsAre(1, 1, 3, 3));
}

TEST_F(Needs, ThePlannerHearsWhyEachStageWaits) {
  using enum wire::WaitCause;
  const auto causes = [&] {
    wait(1s);
    report(1, wire::TasksInProgressT{});
    std::map<NodeId, wire::WaitCause> found;
    for (const auto& waits : all<wire::StagesWaitingT>(to_planner)) {
      found.clear();
      for (const wire::StageWaitT& one : waits.stages) found[one.stage.node] = one.cause;
    }
    return found;
  };
  join_with_gpus(1, 3, {"a"});
  submit({.tasks = 2, .policy = gpus(1)});
  submit({.node = 2, .tasks = 2, .app = 2, .policy = {.max_cores = 1}});
  submit({.node = 3, .tasks = 2, .app = 3});
  submit({.node = 4, .app = 3});
  submit({.node = 5, .tasks = 2, .app = 4, .policy = {.barrier = true}});
  submit({.node = 6, .app = 5, .policy = gpus(1)});
  const std::map<NodeId, wire::WaitCause> expected{{1, pool_share}, {2, core_limit},
                                                   {3, pool_share}, {4, earlier_stages},
                                                   {5, gang},       {6, resources}};
  EXPECT_EQ(causes(), expected);
}

TEST_F(Needs, ALimitThatTheClusterCannotPassLeavesTheQueuesDeep) {
  join(1, 2);
  submit({.tasks = 5000, .policy = {.max_cores = 2}});
  end(1, TaskStatus::succeeded, 1us);
  EXPECT_THAT(partitions_on(1), SizeIs(1025));
}

TEST_F(Needs, ATaskTakesASlotForEachCore) {
  join(1, 5);
  join(2, 1);
  submit({.tasks = 9, .policy = {.needs = {{.cpus = 2}}}});
  EXPECT_THAT(partitions_on(1), SizeIs(2));
  EXPECT_THAT(partitions_on(2), IsEmpty());
  submit({.node = 2, .tasks = 9, .app = 2});
  EXPECT_THAT(nodes_on(1), ElementsAre(1, 1, 2));
  EXPECT_THAT(nodes_on(2), ElementsAre(2));
}

TEST_F(Needs, MemoryTakesSlotsWhereThereIsEnoughAndIsCappedWhereThereIsNowhere) {
  peers[1].task_memory = 8 * GiB;
  peers[2].task_memory = 2 * GiB;
  join(1, 4);
  join(2, 4);
  submit({.tasks = 9, .policy = {.needs = {{.memory = 3 * GiB}}}});
  EXPECT_THAT(partitions_on(1), SizeIs(2));
  EXPECT_THAT(partitions_on(2), IsEmpty());
  submit({.node = 2, .tasks = 9, .app = 2, .policy = {.needs = {{.memory = 99 * GiB}}}});
  ASSERT_THAT(nodes_on(2), ElementsAre(2));
  EXPECT_EQ(peers[2].tasks[0].grant.at(0).memory, 2 * GiB);
}

TEST_F(Needs, MemoryThatASlotHasLeavesTheQueuesDeep) {
  peers[1].task_memory = 2 * GiB;
  join(1);
  submit({.tasks = 5000, .policy = {.needs = {{.memory = GiB}}}});
  end(1, TaskStatus::succeeded, 1us);
  EXPECT_THAT(partitions_on(1), SizeIs(1024));
}

TEST_F(Needs, AnAddressHasOneTaskAtATimeAndTheOtherSlotsServeOtherJobs) {
  join_with_gpus(1, 4, {"a", "b"});
  join(2, 1);
  submit({.tasks = 9, .policy = gpus(1)});
  end(1);
  EXPECT_THAT(addresses_on(1), ElementsAre("b", "a"));
  submit({.node = 2, .tasks = 9, .app = 2});
  EXPECT_THAT(nodes_on(1), ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(nodes_on(2), ElementsAre(2));
}

TEST_F(Needs, FractionsShareAnAddress) {
  join_with_gpus(1, 8, {"a", "b"});
  submit({.tasks = 9, .policy = gpus(0.3)});
  EXPECT_THAT(addresses_on(1), ElementsAre("a", "b", "a", "b", "a", "b"));
}

TEST_F(Needs, AnExecutorThatReturnsSaysWhichAddressesAreTaken) {
  join_with_gpus(1, 4, {"a", "b"});
  submit({.policy = gpus(1)});
  lose(1);
  join(1, 4);
  submit({.node = 2, .tasks = 9, .policy = gpus(1)});
  EXPECT_THAT(addresses_on(1), ElementsAre("a", "b"));
}

TEST_F(Needs, TheOnlyExecutorThatMeetsThemIsNeverExcluded) {
  join_with_gpus(1, 1, {"a"});
  join(2);
  submit({.excluded = {1}, .policy = gpus(1)});
  for (int failures = 0; failures < 3; ++failures) end(1, TaskStatus::failed);
  end(1);
  EXPECT_THAT(ends(), ElementsAre(SetEnd::finished));
}

TEST_F(Needs, SmallTasksDoNotStarveAWideOne) {
  join(1, 2);
  submit({.tasks = 99});
  submit({.node = 2, .app = 2, .policy = {.needs = {{.cpus = 2}}}});
  for (int ended = 0; ended < 3; ++ended) end(1);
  EXPECT_THAT(nodes_on(1), ElementsAre(2));
}

TEST_F(Needs, SmallTasksDoNotTakeTheCoresThatAWideOneNeedsUnderALimit) {
  join(1, 4);
  submit({.tasks = 99, .policy = {.max_cores = 2}});
  submit({.node = 2, .policy = {.pool = "wide", .max_cores = 2, .needs = {{.cpus = 2}}}});
  for (int ended = 0; ended < 2; ++ended) end(1);
  EXPECT_THAT(nodes_on(1), ElementsAre(2));
}

TEST_F(Needs, ASmallGangDoesNotTakeTheCoresThatAnEarlierOneNeeds) {
  join(1, 4);
  submit({.policy = {.max_cores = 2}});
  submit({.node = 2, .tasks = 2, .policy = {.max_cores = 2, .barrier = true}});
  submit({.node = 3, .policy = {.max_cores = 2, .barrier = true}});
  EXPECT_THAT(nodes_on(1), ElementsAre(1));
  end(1);
  EXPECT_THAT(nodes_on(1), ElementsAre(2, 2));
}

TEST_F(Needs, ThoseThatNoExecutorMeetsHoldUpNobody) {
  join(1, 2);
  submit({.policy = gpus(1)});
  submit({.node = 2, .policy = {.needs = {{.cpus = 3}}}});
  submit({.node = 3, .tasks = 9});
  EXPECT_THAT(nodes_on(1), ElementsAre(3, 3));
}

}  // namespace
}  // namespace relight::dispatcher
