// Splitting skewed partitions.

#include "harness.hpp"

namespace relight::planner {
namespace {

/// Two maps of 1 MiB each, and four reducers.
class Skew : public PlannerTest {
 protected:
  void SetUp() override {
    settings.min_split_bytes = MiB;
    PlannerTest::SetUp();
    maps = shuffle(source(2), 4);
    wide = child({maps});
    work = mark(child({wide}), &wire::NodeT::splittable);
  }

  NodeId mark(NodeId node, bool wire::NodeT::* flag) {
    nodes.at(node).*flag = true;
    return define(nodes.at(node));
  }

  /// Runs the maps of a job that reads all of `dataset`. Each lists `large` as its large segments.
  NodeId start(NodeId dataset, const std::vector<wire::SegmentSize>& large = {{1000 * KiB, 2}}) {
    const NodeId job = mark(submit(dataset), &wire::NodeT::reads_all);
    run(maps, 0, {.on = 1, .large_segments = large});
    submitted();
    run(maps, 1, {.on = 2, .large_segments = large});
    return job;
  }

  Partitions all_pieces() const {
    Partitions tasks;
    for (std::uint32_t index = 0; index < count; ++index) {
      tasks.push_back(PieceId{2, index, count}.task());
    }
    return tasks;
  }

  /// The last piece is made on executor 3, which has no map output.
  void make_pieces(NodeId job) {
    for (const Partition task : all_pieces()) {
      run(piece_stage(job), task, {.on = task == all_pieces().back() ? 3U : 1U});
    }
    end_set(piece_stage(job));
  }

  /// One for each slot.
  const std::uint32_t count = 6;
  NodeId maps = 0;
  NodeId wide = 0;
  NodeId work = 0;
};

TEST_F(Skew, PiecesComeFirstAndGoWithTheirStage) {
  const NodeId job = start(work);
  EXPECT_EQ(submitted(), (Submitted{{piece_stage(job), all_pieces()}}));
  EXPECT_THAT(log, testing::Contains(
                       AllOf(HasSubstr("splitting partition 2"), HasSubstr("into 6 pieces"))));
  make_pieces(job);
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1, 2, 3}}}));
  EXPECT_EQ(set_of(job).first_attempt, 0);
  EXPECT_EQ(plan_of(job).split_node, work);
  EXPECT_EQ(plan_of(job).pieces.size(), count);
  EXPECT_THAT(stopped(), testing::Not(testing::Contains(piece_stage(job))));
  finish(job);
  EXPECT_THAT(stopped(), testing::Contains(piece_stage(job)));
}

TEST_F(Skew, APieceMayFailInTheTurnInWhichItsJobEnds) {
  const NodeId job = start(work);
  const wire::SubmitTaskSetT set = set_of(piece_stage(job));
  planner->driver_message(session, wire::EndJobT{.node = job, .state = wire::JobState::cancelled},
                          now);
  hear(wire::TaskSetEndedT{.stage = set.stage, .set = set.set, .end = wire::SetEnd::aborted});
  EXPECT_THAT(stopped(), testing::Contains(piece_stage(job)));
}

TEST_F(Skew, ABarrierStageIsNotSplit) {
  const NodeId job = start(mark(work, &wire::NodeT::barrier));
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1, 2, 3}}}));
  EXPECT_EQ(plan_of(job).split_node, 0);
}

TEST_F(Skew, PiecesNeedWhatTheirStageNeedsAndAreAsManyAsFit) {
  nodes.at(work).needs = {{.cpus = 2}};
  const NodeId job = start(define(nodes.at(work)));
  const wire::SubmitTaskSetT& pieces = set_of(piece_stage(job));
  EXPECT_EQ(pieces.partitions.size(), count / 2);
  EXPECT_EQ(wire::decode_table<wire::PolicyT>(pieces.policy).needs.at(0).cpus, 2);
}

TEST_F(Skew, APartitionNearTheMedianIsNotSplit) {
  const NodeId job = start(work, {{400 * KiB, 2}});
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1, 2, 3}}}));
}

TEST_F(Skew, NothingIsSplitBelowAStepThatMayStopEarly) {
  const NodeId job = start(child({work}));
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1, 2, 3}}}));
}

TEST_F(Skew, ACacheReadsAllWhateverFollowsIt) {
  const NodeId job = start(child({cache(work)}));
  EXPECT_EQ(submitted(), (Submitted{{piece_stage(job), all_pieces()}}));
}

TEST_F(Skew, NoPieceComputesACachedPartition) {
  cache(wide);
  const NodeId job = start(work);
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1, 2, 3}}}));
}

TEST_F(Skew, ACheckpointOfItsInputEndsTheSplit) {
  const NodeId job = start(work);
  submitted();
  cut(wide, /*to_checkpoint=*/true);
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1, 2, 3}}}));
  EXPECT_THAT(plan_of(job).pieces, IsEmpty());
}

TEST_F(Skew, OnlyALostPieceIsMadeAgain) {
  const NodeId job = start(work);
  make_pieces(job);
  submitted();
  lose(3);
  EXPECT_EQ(submitted(), (Submitted{{piece_stage(job), {all_pieces().back()}}}));
}

TEST_F(Skew, PiecesOfAnEarlierGenerationAreMadeAgain) {
  const NodeId job = start(work);
  make_pieces(job);
  lose(2);
  submitted();
  run(maps, 1, {.on = 1, .content = 7});
  EXPECT_EQ(submitted(), (Submitted{{piece_stage(job), all_pieces()}}));
}

TEST_F(Skew, ANewPlannerFindsThePieces) {
  const NodeId job = start(work);
  make_pieces(job);
  take_over();
  connect_dispatcher();
  connect_driver();
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1, 2, 3}}}));
  EXPECT_EQ(plan_of(job).pieces.size(), count);
}

TEST_F(Skew, AFailedPieceEndsTheSplitButNotTheJob) {
  const NodeId job = start(work);
  submitted();
  end_set(piece_stage(job), wire::SetEnd::aborted);
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1, 2, 3}}}));
  EXPECT_THAT(plan_of(job).pieces, IsEmpty());
  EXPECT_EQ(error(job), "");
}

TEST_F(Skew, SoDoesOneThatCannotBeRead) {
  const NodeId job = start(work);
  make_pieces(job);
  submitted();
  hear(fetch_failure(job, {the_app, piece_stage(job), all_pieces().back()}, 3,
                     wire::FetchProblem::corrupt));
  end_set(job, wire::SetEnd::fetch_failed);
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1, 2, 3}}}));
  EXPECT_THAT(plan_of(job).pieces, IsEmpty());
}

TEST_F(Skew, SoDoesALateReportOfThatWhileOtherPiecesAreMade) {
  const NodeId job = start(work);
  make_pieces(job);
  const wire::TasksEndedT late = fetch_failure(
      job, {the_app, piece_stage(job), all_pieces().front()}, 1, wire::FetchProblem::corrupt);
  submitted();
  lose(3);
  end_set(job, wire::SetEnd::fetch_failed);
  ASSERT_EQ(submitted(), (Submitted{{piece_stage(job), {all_pieces().back()}}}));
  hear(late);
  EXPECT_EQ(submitted(), (Submitted{{job, {0, 1, 2, 3}}}));
}

}  // namespace
}  // namespace relight::planner
