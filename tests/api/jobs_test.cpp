#include <future>
#include <map>
#include <thread>

#include <unistd.h>

#include "cluster.hpp"

namespace relight::test {
namespace {

constexpr auto size_of = [](Records<Number>& all) { return std::distance(all.begin(), all.end()); };
constexpr auto never_ends = [](Records<Number>&) { return pause(); };

/// Numbers that add one to `computed` each time they are.
Dataset<Number> counted(const Accumulator<Number>& computed) {
  return context().range(0, 10, 3).map(
      [](Number n, Accumulator<Number>& total) {
        total += 1;
        return n;
      },
      computed);
}

TEST(Jobs, ReportEachPartitionThatWasAskedFor) {
  const auto numbers = context().range(0, 10, 3);
  EXPECT_THAT(context().run_job(numbers, size_of, {.partitions = {{2, 0}}}), ElementsAre(4, 3));
  std::map<int, Number> sizes;
  const auto note = [&](int partition, Number size) { sizes[partition] += size; };
  context().run_job(numbers, size_of, note);
  context().submit_job(numbers, size_of, note).wait();
  EXPECT_THAT(sizes, ElementsAre(Pair(0, 6), Pair(1, 6), Pair(2, 8)));
}

TEST(Jobs, RunInTheDriverOnlyIfAllowedAndSimple) {
  const auto process = [](auto& records) { return records.empty() ? 0 : getpid(); };
  const auto computed = context().accumulator<Number>();
  const auto numbers = counted(computed);
  const RunOptions local{.partitions = {{2}}, .allow_local = true};
  EXPECT_EQ(context().run_job(numbers, process, local).at(0), getpid());
  EXPECT_EQ(computed.value(), 4);
  EXPECT_NE(context().run_job(numbers, process, {.partitions = {{2}}}).at(0), getpid());
  EXPECT_NE(context().run_job(numbers.repartition(3), process, local).at(0), getpid());
}

TEST(Jobs, CanBeCancelled) {
  const auto ignore = [](int, int) {};
  JobWaiter waiter = context().submit_job(context().range(0, 1, 1), never_ends, ignore);
  EXPECT_FALSE(waiter.done());
  waiter.cancel();
  EXPECT_THROW(waiter.wait(), JobCancelled);

  context().set_job_group("doomed");
  waiter = context().submit_job(context().range(0, 1, 1), never_ends, ignore);
  context().set_job_group("");
  context().cancel_job_group("doomed");
  EXPECT_THROW(waiter.wait(), JobCancelled);

  waiter = context().submit_job(context().range(0, 1, 1), never_ends, ignore);
  context().cancel_all_jobs();
  EXPECT_THROW(waiter.wait(), JobCancelled);
}

TEST(Jobs, FailWithTheCauseAndTheCallSite) {
  const auto failing = context().range(0, 4, 2).map(
      [](Number n) { return n == 3 ? throw std::out_of_range("no three") : n; });
  EXPECT_THAT([&] { failing.count(); }, ThrowsMessage<JobError>(testing::AllOf(
                                            HasSubstr("no three"), HasSubstr("jobs_test.cpp:"))));
}

TEST(Jobs, AHandlerThatThrowsFailsOnlyItsJob) {
  const auto numbers = context().range(0, 4, 4);
  const auto one = [](Records<Number>&) { return 1; };
  EXPECT_THROW(context().run_job(numbers, one, [](int, int) { throw std::domain_error("no"); }),
               std::domain_error);
  EXPECT_EQ(numbers.count(), 4);
}

TEST(Jobs, RunFromSeveralThreads) {
  std::vector<std::future<Number>> sums;
  for (Number end = 1; end <= 8; ++end) {
    sums.push_back(std::async([end] { return context().range(0, end).distinct().count(); }));
  }
  for (Number end = 1; end <= 8; ++end) EXPECT_EQ(sums[end - 1].get(), end);
}

TEST(Accumulators, CountARetriedTaskOnce) {
  const auto computed = context().accumulator<Number>(100);
  counted(computed).for_each([](Number) {
    if (this_task().partition() == 1 && this_task().attempt() == 0) throw Error("not yet");
  });
  EXPECT_EQ(computed.value(), 110);

  const auto largest =
      context().accumulator(0.0, [](double a, double b) { return std::max(a, b); });
  context().range(0, 9).for_each([](Number n, auto most) { most.add(static_cast<double>(n)); },
                                 largest);
  EXPECT_EQ(largest.value(), 8);
}

TEST(Accumulators, AMergeThatThrowsHarmsNoOther) {
  const auto picky = context().accumulator<Number>(0, [](Number total, Number more) {
    if (total + more > 1) throw std::overflow_error("too many");
    return total + more;
  });
  const auto plain = context().accumulator<Number>();
  const auto add_to_both = [](Number, const auto& picky, const auto& plain) {
    picky.add(1);
    plain.add(1);
  };
  EXPECT_ANY_THROW(context().range(0, 4, 4).for_each(add_to_both, picky, plain));
  EXPECT_EQ(plain.value(), 4);
}

TEST(Broadcasts, OutliveTheirHandles) {
  const auto named = [] {
    const auto names = context().broadcast(std::map<Number, std::string>{{0, "none"}, {1, "one"}});
    EXPECT_EQ(names.value().size(), 2U);
    return context().range(0, 2).map([](Number n, const auto& table) { return table->at(n); },
                                     names);
  }();
  EXPECT_THAT(named.collect(), ElementsAre("none", "one"));
}

TEST(Storage, CachesUntilUnpersisted) {
  const auto computed = context().accumulator<Number>();
  const auto cached = counted(computed).cache();
  EXPECT_EQ(cached.sum() + cached.sum(), 90);
  EXPECT_EQ(computed.value(), 10);
  EXPECT_EQ(cached.unpersist().sum(), 45);
  EXPECT_EQ(computed.value(), 20);
}

TEST(Storage, CheckpointsComputeOnceAndCutLineage) {
  for (const bool local : {false, true}) {
    const auto computed = context().accumulator<Number>();
    const auto kept = local ? counted(computed).local_checkpoint() : counted(computed).checkpoint();
    EXPECT_EQ(kept.sum() + kept.sum(), 90);
    EXPECT_EQ(computed.value(), 10);
    EXPECT_THAT(kept.to_debug_string(), testing::Not(HasSubstr("range")));
  }
}

TEST(Storage, ANamedCheckpointIsReusedOnlyForTheSameLineage) {
  const auto stamped = [](int salt) {
    const auto stamp = [](Number, int) { return random_id(); };
    return context().range(0, 3, 2).map(stamp, salt).checkpoint("stamps").collect();
  };
  const auto first = stamped(1);
  EXPECT_EQ(stamped(1), first);
  EXPECT_NE(stamped(2), first);
}

}  // namespace
}  // namespace relight::test
