#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "driver.hpp"

namespace relight::client {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using wire::JobState;

constexpr NodeId source = 1;
constexpr NodeId job = 2;

/// A connected driver with one job of two partitions.
class DriverTest : public testing::Test {
 protected:
  DriverTest() {
    driver.connected();
    driver.define({.id = source, .partitions = 2});
    start(job);
    driver.take_effects();
  }

  void start(NodeId node, wire::SubmitJobT request = {}) {
    driver.define({.id = node, .partitions = 2, .edges = {{source}}});
    request.node = node;
    driver.submit(request, {100, "ask for less"});
  }
  void deliver(wire::ResultT result, NodeId node = job) {
    driver.receive(wire::ResultsT{.node = node, .results = {std::move(result)}});
  }
  void finish(NodeId node = job) {
    deliver({.partition = 0}, node);
    deliver({.partition = 1}, node);
  }
  void update(Partition map, const std::string& update) {
    driver.receive(wire::BlockAccumulatorUpdatesT{
        .node = source, .partition = map, .accumulator_updates = {{.value = update}}});
  }
  std::vector<std::string> due() {
    std::vector<std::string> updates;
    for (const auto& update : driver.take_due_accumulator_updates())
      updates.push_back(update.value);
    return updates;
  }
  template <class Message>
  std::vector<Message> sent() {
    std::vector<Message> found;
    for (const auto& message : driver.take_effects().sends) {
      if (const auto* one = std::get_if<Message>(&message)) found.push_back(*one);
    }
    return found;
  }
  Driver::Fetch offer_large(Partition partition) {
    deliver({.partition = partition, .block_bytes = 10});
    return driver.take_effects().fetches.at(0);
  }

  Driver driver{{.app = 7}};
};

TEST_F(DriverTest, NamesOnlyTheJobsThatHaveChanged) {
  start(3);
  start(4);
  EXPECT_THAT(driver.take_changed_jobs(), IsEmpty());
  const Driver::Fetch fetch = offer_large(0);
  driver.stop_job(4, JobState::cancelled, "");
  EXPECT_THAT(driver.take_changed_jobs(), ElementsAre(job, 4));
  driver.fetched(fetch, "0123456789");
  EXPECT_THAT(driver.take_changed_jobs(), ElementsAre(job));
}

TEST_F(DriverTest, FirstResultOfAPartitionStands) {
  deliver({.partition = 1, .bytes = "b"});
  deliver({.partition = 1, .bytes = "again"});
  deliver({.partition = 9, .bytes = "not asked for"});
  deliver({.partition = 0, .bytes = "a"});
  EXPECT_THAT(driver.job(job).results.lend().results, ElementsAre("a", "b"));
  EXPECT_FALSE(driver.urgent());
  EXPECT_EQ(sent<wire::EndJobT>().at(0).state, JobState::succeeded);
}

TEST_F(DriverTest, ResultsComeInTheOrderAskedFor) {
  start(3, {.all_partitions = false, .partitions = {1, 0}});
  deliver({.partition = 0, .bytes = "a"}, 3);
  deliver({.partition = 1, .bytes = "b"}, 3);
  EXPECT_THAT(driver.job(3).results.lend().results, ElementsAre("b", "a"));
}

TEST_F(DriverTest, JobWithoutPartitionsStartsAndEndsAtOnce) {
  start(3, {.all_partitions = false});
  const auto sends = driver.take_effects().sends;
  ASSERT_EQ(sends.size(), 3);
  EXPECT_TRUE(std::holds_alternative<wire::SubmitJobT>(sends[1]));
  EXPECT_EQ(std::get<wire::EndJobT>(sends[2]).state, JobState::succeeded);
}

TEST_F(DriverTest, NewSessionStatesWhatIsHeldAndWhatItRead) {
  const Read read{.node = source, .digest = 5};
  deliver({.partition = 1, .reads = {read}});
  offer_large(0);
  driver.connected();
  const auto submitted = sent<wire::SubmitJobT>().at(0);
  EXPECT_THAT(submitted.held, ElementsAre(1));
  EXPECT_THAT(submitted.held_reads, ElementsAre(read));
}

TEST_F(DriverTest, RecallReplacesResultsAndVoidsFetches) {
  deliver({.partition = 0, .bytes = "old", .accumulator_updates = {{.value = "old"}}});
  const auto stale = offer_large(1);
  driver.receive(wire::RecallResultsT{.node = job});
  driver.fetched(stale, "old");
  deliver({.partition = 0, .bytes = "new"});
  driver.fetched(offer_large(1), "newer");
  EXPECT_THAT(driver.job(job).results.lend().results, ElementsAre("new", "newer"));
  EXPECT_THAT(due(), IsEmpty());
}

TEST_F(DriverTest, ResultsAreLentInOrderAndAllAgainAfterARecall) {
  JobResults& results = driver.job(job).results;
  deliver({.partition = 0, .bytes = "old"});
  EXPECT_THAT(results.lend().results, ElementsAre("old"));
  driver.receive(wire::RecallResultsT{.node = job});
  deliver({.partition = 1, .bytes = "second"});
  const ResultRun behind_a_gap = results.lend();
  EXPECT_TRUE(behind_a_gap.starts_over);
  EXPECT_THAT(behind_a_gap.results, IsEmpty());
  deliver({.partition = 0, .bytes = "first"});
  const ResultRun rest = results.lend();
  EXPECT_FALSE(rest.starts_over);
  EXPECT_THAT(rest.results, ElementsAre("first", "second"));
}

TEST_F(DriverTest, RecallAfterHandingOverFailsTheJob) {
  deliver({.partition = 0});
  EXPECT_EQ(driver.job(job).results.hand_over().size(), 1);
  driver.receive(wire::RecallResultsT{.node = job, .reason = "map 3 differs"});
  EXPECT_EQ(driver.job(job).state, JobState::failed);
  EXPECT_THAT(driver.job(job).error, HasSubstr("map 3 differs"));
}

TEST_F(DriverTest, APermitToCutEndsWithARecallTheSessionOrThePin) {
  const auto permit = [&] {
    driver.define({.id = source, .partitions = 2, .cached = true, .pinned = true});
    driver.receive(wire::NodeCachedT{.node = source});
    EXPECT_THAT(driver.cuttable(), ElementsAre(source));
  };
  permit();
  driver.receive(wire::RecallResultsT{.node = source});
  EXPECT_THAT(driver.cuttable(), IsEmpty());
  EXPECT_EQ(sent<wire::WantResultsT>().at(0).node, source);
  permit();
  driver.connected();
  EXPECT_THAT(driver.cuttable(), IsEmpty());
  permit();
  driver.define({.id = source, .partitions = 2});
  driver.receive(wire::NodeCachedT{.node = source});
  EXPECT_THAT(driver.cuttable(), IsEmpty());
}

TEST_F(DriverTest, LostResultIsAskedForAgainButNotForever) {
  for (std::uint32_t lost = 1; lost < Driver::max_failed_fetches; ++lost) {
    driver.fetched(offer_large(0), std::nullopt);
    EXPECT_THAT(sent<wire::WantResultsT>().at(0).partitions, ElementsAre(0));
  }
  driver.fetched(offer_large(0), std::nullopt, "no route");
  EXPECT_THAT(driver.job(job).error, HasSubstr("no route"));
}

TEST_F(DriverTest, LimitCountsOnlyResultsThatAreStillHeld) {
  deliver({.partition = 0, .bytes = std::string(80, 'x')});
  deliver({.partition = 0, .bytes = std::string(80, 'x')});
  driver.job(job).results.hand_over();
  deliver({.partition = 1, .bytes = std::string(80, 'x')});
  EXPECT_EQ(driver.job(job).state, JobState::succeeded);

  start(3);
  deliver({.partition = 0, .block_bytes = 101}, 3);
  EXPECT_THAT(driver.job(3).error, HasSubstr("larger than 100 B; ask for less"));
  EXPECT_THAT(driver.take_effects().fetches, IsEmpty());
}

TEST_F(DriverTest, UpdatesOfABlockCountOnce) {
  update(1, "rolled back");
  update(0, "first");
  update(1, "second");
  EXPECT_THAT(due(), IsEmpty());
  finish();
  EXPECT_THAT(due(), ElementsAre("first", "second"));

  start(3);
  update(0, "recomputed");
  finish(3);
  EXPECT_THAT(due(), IsEmpty());
}

TEST_F(DriverTest, ABlockThatIsRolledBackWhenAnotherJobEndsStillCounts) {
  start(3);
  update(0, "rolled back");
  driver.receive(wire::BlockAccumulatorUpdatesT{.node = source, .partition = 0});
  finish();
  update(0, "recomputed");
  finish(3);
  EXPECT_THAT(due(), ElementsAre("recomputed"));
}

TEST_F(DriverTest, CancelledJobIgnoresLaterResultsAndLeavesNothing) {
  driver.stop_job(job, JobState::cancelled, "cancelled");
  EXPECT_TRUE(driver.urgent());
  finish();
  EXPECT_EQ(sent<wire::EndJobT>().size(), 1);
  EXPECT_EQ(driver.job(job).state, JobState::cancelled);
  driver.forget(job);
  driver.release(source);
  EXPECT_TRUE(driver.empty());
}

}  // namespace
}  // namespace relight::client
