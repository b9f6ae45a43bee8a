#include "harness.hpp"

namespace relight::planner {

using wire::FetchProblem;

/// A job whose three maps have run, one on each executor, and whose two reducers are submitted.
class Recovery : public PlannerTest {
 protected:
  void SetUp() override {
    settings.max_stage_attempts = 6;
    PlannerTest::SetUp();
    maps = shuffle(source(3), 2);
    job = submit(maps);
    finish(maps);
    submitted();
  }

  NodeId maps = 0;
  NodeId job = 0;
};

TEST_F(Recovery, ALostExecutorCostsItsMapsButNotItsResults) {
  run(job, 0, {.on = 2});
  lose(2);
  EXPECT_EQ(submitted(), (Submitted{{maps, {1}}}));
  EXPECT_EQ(set_of(maps).first_attempt, 1);
  finish(maps);
  EXPECT_EQ(submitted(), (Submitted{{job, {1}}}));
  EXPECT_THAT(news<wire::RecallResultsT>(), IsEmpty());
}

TEST_F(Recovery, ALossDuringAMapStageReplacesItsSetAtOnce) {
  const NodeId other = shuffle(source(3), 1);
  submit(other);
  run(other, 0, {.on = 2});
  run(other, 1, {.on = 3});
  lose(2);
  EXPECT_EQ(submitted().at(other), (Partitions{0, 2}));
}

TEST_F(Recovery, ChainedShufflesRecoverAncestorsFirst) {
  const NodeId second = shuffle(maps, 1);
  end(job, wire::JobState::cancelled);
  job = submit(second);
  finish(second);
  submitted();
  lose(2);
  EXPECT_EQ(submitted(), (Submitted{{maps, {1}}}));
  finish(maps);
  EXPECT_EQ(submitted(), (Submitted{{second, {1}}}));
  finish(second);
  EXPECT_EQ(submitted(), (Submitted{{job, {0}}}));
}

TEST_F(Recovery, ACorruptBlockCostsThatBlockAlone) {
  lose(3);
  finish(maps);
  submitted();
  fail_fetch(job, maps, 2, FetchProblem::corrupt);
  EXPECT_EQ(submitted(), (Submitted{{maps, {2}}}));
  EXPECT_THAT(orders<wire::DropBlocksT>().at(0).blocks, ElementsAre(BlockId{the_app, maps, 2}));
}

TEST_F(Recovery, AnUnreachableHolderCostsAllItsBlocks) {
  lose(3);
  finish(maps);
  submitted();
  fail_fetch(job, maps, 2, FetchProblem::unreachable);
  EXPECT_EQ(submitted(), (Submitted{{maps, {0, 2}}}));
}

TEST_F(Recovery, DamageToEveryBlockOfEveryExecutorIsFoundAndMended) {
  const NodeId many = shuffle(source(30), 1);
  const NodeId reader = submit(many);
  finish(many);
  for (const Partition first : {0, 1, 2}) {
    submitted();
    fail_fetch(reader, many, first, FetchProblem::corrupt);
    EXPECT_EQ(submitted().at(many), (Partitions{first}));
    finish(many);
    fail_fetch(reader, many, first + 3, FetchProblem::missing);
    EXPECT_EQ(submitted().at(many).size(), 10);
    finish(many);
  }
  finish(reader);
  EXPECT_THAT(results(reader), ElementsAre(0));
}

TEST_F(Recovery, AHolderThatStaysUnreachableGetsNoTasksForAWhile) {
  fail_fetch(job, maps, 1, FetchProblem::unreachable);
  EXPECT_THAT(set_of(maps).excluded, IsEmpty());
  finish(maps);
  fail_fetch(job, maps, 1, FetchProblem::unreachable);
  EXPECT_THAT(set_of(maps).excluded, ElementsAre(2));
  wait(1h);
  run(maps, 1, {.on = 3});
  EXPECT_THAT(set_of(job).excluded, ElementsAre(2));
  finish(job);
  EXPECT_THAT(set_of(submit(maps)).excluded, IsEmpty());
}

TEST_F(Recovery, ALaterFailureOfTheSameStageDoesNotReviveAnExclusion) {
  const NodeId second = shuffle(maps, 1);
  submit(second);
  for (int i = 0; i < 2; ++i) {
    fail_fetch(second, maps, 1, FetchProblem::unreachable);
    finish(maps);
  }
  finish(second);
  wait(1h);
  hear(wire::BlocksGoneT{.executor = 1, .blocks = {{the_app, second, 0}}});
  fail_fetch(second, maps, 2, FetchProblem::missing);
  EXPECT_EQ(set_of(maps).partitions, (Partitions{2}));
  EXPECT_THAT(set_of(maps).excluded, IsEmpty());
}

TEST_F(Recovery, AnExcludedExecutorNeitherBlamesOthersNorTakesTheirBlocks) {
  auto late = fetch_failure(job, {the_app, maps, 0}, 1, FetchProblem::unreachable);
  late.executor = 2;
  for (int i = 0; i < 2; ++i) {
    fail_fetch(job, maps, 1, FetchProblem::unreachable);
    run(maps, 1, {.on = i == 0 ? 2U : 3U});
  }
  submitted();
  hear(late);
  EXPECT_THAT(submitted(), IsEmpty());
  hear(wire::DrainingT{.executor = 3});
  EXPECT_THAT(orders<wire::CopyBlocksT>(),
              ElementsAre(testing::Field(&wire::CopyBlocksT::executor, 1)));
}

TEST_F(Recovery, AnExcludedExecutorStillGetsTasksThatReadItsLocalCheckpoint) {
  const NodeId kept = cache(source(2));
  finish(submit(kept));
  cut(kept, false);
  for (int i = 0; i < 2; ++i) {
    fail_fetch(job, maps, 1, FetchProblem::unreachable);
    finish(maps);
  }
  EXPECT_THAT(set_of(job).excluded, ElementsAre(2));
  EXPECT_THAT(set_of(submit(kept)).excluded, IsEmpty());
}

TEST_F(Recovery, AReaderThatBlamesASecondHolderIsTakenForTheCause) {
  for (const Partition map : {1, 1, 2, 2}) {
    fail_fetch(job, maps, map, FetchProblem::unreachable);
    finish(maps);
  }
  EXPECT_THAT(set_of(job).excluded, ElementsAre(1));
  EXPECT_EQ(error(job), "");
}

TEST_F(Recovery, AnUnreachableHolderThatMustRunTheTasksStillEndsTheJob) {
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(error(job), "");
    fail_fetch(job, maps, 1, FetchProblem::unreachable);
    finish(maps);
  }
  EXPECT_THAT(error(job), HasSubstr("cannot be reached"));
}

TEST_F(Recovery, ManyFailuresOfOneAttemptCauseOneRerunAndSpareTheNewBlock) {
  const auto failure = fetch_failure(job, {the_app, maps, 0}, 1, FetchProblem::missing);
  for (int i = 0; i < 10; ++i) hear(failure);
  end_set(job, wire::SetEnd::fetch_failed);
  EXPECT_EQ(orders<wire::SubmitTaskSetT>().size(), 1);
  finish(maps);
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1}}}));
  hear(failure);
  EXPECT_THAT(submitted(), IsEmpty());
}

TEST_F(Recovery, FourFailedAttemptsInARowFailTheJobButNotTheNext) {
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(error(job), "");
    fail_fetch(job, maps, 1, FetchProblem::corrupt);
    finish(maps);
  }
  EXPECT_THAT(error(job), AllOf(HasSubstr("main.cpp:3) failed 4 times in a row"),
                                HasSubstr("block 1 of 2"), HasSubstr("corrupt")));
  const NodeId next = submit(maps);
  finish(next);
  EXPECT_THAT(results(next), ElementsAre(0, 1));
}

TEST_F(Recovery, ProgressResetsTheCountOfFailedAttempts) {
  for (int i = 0; i < 6; ++i) {
    if (i == 3) run(job, 0);
    fail_fetch(job, maps, 1, FetchProblem::missing);
    finish(maps);
  }
  EXPECT_EQ(error(job), "");
}

TEST_F(Recovery, FailuresThatNameALostHolderAreNotCounted) {
  lose(2);
  finish(maps);
  for (int i = 0; i < 20; ++i) {
    hear(fetch_failure(job, {the_app, maps, 1}, 2, FetchProblem::unreachable));
    end_set(job, wire::SetEnd::fetch_failed);
  }
  EXPECT_EQ(error(job), "");
}

TEST_F(Recovery, AHoleInTheLocationsBlamesNoExecutor) {
  hear(fetch_failure(job, {the_app, maps, 1}, 0, FetchProblem::missing));
  end_set(job, wire::SetEnd::fetch_failed);
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1}}}));
}

TEST_F(Recovery, EndlessLossesEndTheJob) {
  for (ExecutorId victim = 2; error(job).empty(); victim += 10) {
    ASSERT_LT(victim, 100);
    lose(victim);
    join(victim + 10);
    run(maps, 1, {.on = victim + 10});
  }
  EXPECT_THAT(error(job), AllOf(HasSubstr("start over 6 times"), HasSubstr("was lost")));
}

TEST_F(Recovery, ASuccessFromALostExecutorIsRunAgainWhenItsSetEnds) {
  lose(2);
  const auto late = compute(maps, 1, {.on = 3});
  lose(3);
  submitted();
  hear(late);
  run(maps, 2);
  end_set(maps);
  EXPECT_EQ(submitted(), (Submitted{{maps, {1}}}));
}

TEST_F(Recovery, AReplacedSetsSuccessCountsAndItsEndDoesNot) {
  const auto old = compute(job, 0);
  lose(2);
  finish(maps);
  submitted();
  hear(old);
  hear(old);
  hear(wire::TaskSetEndedT{.stage = old.stage, .set = old.set, .end = wire::SetEnd::aborted});
  EXPECT_THAT(results(job), ElementsAre(0));
  EXPECT_THAT(submitted(), IsEmpty());
  EXPECT_EQ(error(job), "");
}

TEST_F(Recovery, LosingTheExecutorOfASpareCopyRerunsNothing) {
  join(4);
  run(maps, 1, {.on = 4});
  lose(4);
  EXPECT_THAT(submitted(), IsEmpty());
}

TEST_F(Recovery, AResultThatTheDriverCouldNotFetchIsComputedAgain) {
  run(job, 0, {.on = 2, .large_result = true});
  EXPECT_EQ(news<wire::ResultsT>().at(0).results.at(0).address, "host2");
  run(job, 1);
  tell(wire::WantResultsT{.node = job, .partitions = {0}});
  EXPECT_EQ(submitted(), (Submitted{{job, {0}}}));
}

// Data that differs when it is computed again.

TEST_F(Recovery, ADifferingRerunRecallsResultsAndRefusesStaleOnes) {
  run(job, 0);
  const auto stale = compute(job, 1);
  lose(2);
  finish(maps, 7);
  EXPECT_THAT(news<wire::RecallResultsT>().at(0).reason, HasSubstr("came out differently"));
  EXPECT_EQ(submitted().at(job), (Partitions{0, 1}));
  hear(stale);
  EXPECT_THAT(results(job), IsEmpty());
  finish(job);
  EXPECT_THAT(results(job), ElementsAre(0, 1));
}

TEST_F(Recovery, ARollbackReachesEverythingDownstreamAndNothingElse) {
  const NodeId second = shuffle(maps, 1);
  const NodeId third = shuffle(second, 1);
  const NodeId aside = shuffle(source(1), 1);
  const NodeId last = submit(child({third, aside}));
  run(second, 0);
  run(second, 1);
  finish(third);
  finish(aside);
  lose(2);
  submitted();
  finish(maps, 7);
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1}}, {second, {0, 1}}}));
  finish(second);
  EXPECT_EQ(submitted(), (Submitted{{third, {0}}}));
  finish(third);
  EXPECT_EQ(submitted(), (Submitted{{last, {0}}}));
}

TEST_F(Recovery, ADifferingTwinIsRefusedWhileTheFirstCopyLives) {
  run(job, 0);
  run(maps, 0, {.on = 2, .content = 7});
  EXPECT_EQ(orders<wire::DropBlocksT>().at(0).executor, 2);
  EXPECT_THAT(results(job), ElementsAre(0));
}

TEST_F(Recovery, ADifferingTwinOnTheSameExecutorReplacesTheBlock) {
  run(job, 0);
  run(maps, 0, {.on = 1, .content = 7});
  EXPECT_THAT(results(job), IsEmpty());
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1}}}));
}

TEST_F(Recovery, AShuffleIsMadeAgainIfATwinsReportNeverComes) {
  compute(maps, 0, {.on = 1, .content = 7});
  finish(job);
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1}}}));
  finish(job);
  EXPECT_EQ(submitted(), (Submitted{{maps, {0, 1, 2}}}));
  finish(maps, 8);
  finish(job);
  EXPECT_THAT(results(job), ElementsAre(0, 1));
}

TEST_F(Recovery, AStaleTwinOnTheSameExecutorCostsTheBlock) {
  const NodeId second = shuffle(maps, 1);
  submit(second);
  const auto stale = compute(second, 0);
  lose(2);
  finish(maps, 7);
  finish(second);
  submitted();
  hear(stale);
  EXPECT_EQ(submitted(), (Submitted{{second, {0}}}));
}

TEST_F(Recovery, AccumulatorUpdatesFollowTheAcceptedBlock) {
  lose(2);
  run(maps, 1, {.content = 7, .update = "first"});
  run(maps, 1, {.on = 3, .content = 7, .update = "twin"});
  run(maps, 1, {.on = 3, .content = 8, .update = "refused"});
  EXPECT_EQ(news<wire::BlockAccumulatorUpdatesT>().size(), 1);
  connect_driver();
  EXPECT_EQ(news<wire::BlockAccumulatorUpdatesT>().at(0).accumulator_updates.at(0).value, "first");
  run(maps, 1, {.content = 9});
  EXPECT_THAT(news<wire::BlockAccumulatorUpdatesT>().back().accumulator_updates, IsEmpty());
}

}  // namespace relight::planner
