// Operations whose work does not depend on keys, on the cached numbers from 0, or pairs of them.

#include <cmath>
#include <numeric>

#include "bench.hpp"

namespace bench {
namespace {

using Numbers = Dataset<Number>;
using NumberPairs = Dataset<std::pair<Number, Number>>;
using relight::Records;

constexpr auto add_up = [](Records<Number>& all) {
  return std::accumulate(all.begin(), all.end(), Number{0});
};

void time_maps(Bench& b, const Numbers& numbers, const NumberPairs& pairs) {
  const Number n = b.records;
  const Number sum = n * (n - 1) / 2;
  const auto both = [](Number x) { return std::array{x, -x}; };
  const auto all_of = [](Records<Number>& all) { return all; };
  const auto indexed = [](int, Records<Number>& all) { return all; };
  const auto matches = [](Records<Number>& left, Records<Number>& right) {
    return std::optional(std::inner_product(left.begin(), left.end(), right.begin(), Number{0},
                                            std::plus<>{}, std::equal_to<>{}));
  };
  b.time("range", sum, [&] { return b.ctx.range(0, n, partitions).sum(); });
  b.time("map", -sum, [&] { return numbers.map(std::negate<>{}).sum(); });
  b.time("filter", n / 2, [&] { return numbers.filter([](Number x) { return x % 2; }).count(); });
  b.time("flatMap", 2 * n, [&] { return numbers.flat_map(both).count(); });
  b.time("mapPartitions", sum, [&] { return numbers.map_partitions(all_of).sum(); });
  b.time("mapPartitionsWithIndex", sum,
         [&] { return numbers.map_partitions_with_index(indexed).sum(); });
  b.time("barrier", sum, [&] {  // A gang must fit the slots.
    return b.ctx.range(0, n, b.ctx.default_parallelism()).barrier().map_partitions(all_of).sum();
  });
  b.time("withResources", sum, [&] { return numbers.with_resources({.cpus = 1}).sum(); });
  b.time("zipPartitions", n, [&] { return numbers.zip_partitions(numbers, matches).sum(); });
  b.time("keyBy", n, [&] { return numbers.key_by(std::negate<>{}).count(); });
  b.time("glom", partitions, [&] { return numbers.glom().count(); });
  b.time("pipe", n, [&] { return numbers.pipe("cat").count(); });
  b.time("keys", -sum, [&] { return pairs.keys().sum(); });
  b.time("values", sum, [&] { return pairs.values().sum(); });
  b.time("mapValues", n, [&] { return pairs.map_values(std::negate<>{}).count(); });
  b.time("flatMapValues", 2 * n, [&] { return pairs.flat_map_values(both).count(); });
}

void time_reshaping(Bench& b, const Numbers& numbers) {
  const Number n = b.records;
  const Bench::Answer half(n / 2, 6 * std::sqrt(n));
  b.time("union", 2 * n, [&] { return numbers.union_with(numbers).count(); });
  b.time("coalesce", n, [&] { return numbers.coalesce(2).count(); });
  b.time("repartition", n, [&] { return numbers.repartition(partitions).count(); });
  b.time("cartesian", n,
         [&] { return b.ctx.range(0, n / 100, 2).cartesian(b.ctx.range(0, 100, 2)).count(); });
  b.time("zip", n, [&] { return numbers.zip(numbers).count(); });
  b.time("zipWithIndex", n, [&] { return numbers.zip_with_index().count(); });
  b.time("zipWithUniqueId", n, [&] { return numbers.zip_with_unique_id().count(); });
  b.time("sample", half, [&] { return numbers.sample(false, 0.5).count(); });
  b.time("sample replacing", half, [&] { return numbers.sample(true, 0.5).count(); });
  b.time("randomSplit", n, [&] { return b.ctx.union_of(numbers.random_split({1, 1})).count(); });

  const auto unstored = [&] { return numbers.map(std::negate<>{}); };
  b.time("cache", n, [&] { return unstored().cache().count(); });
  b.time("localCheckpoint", n, [&] { return unstored().local_checkpoint().count(); });
  b.ctx.set_checkpoint_dir(b.new_path());
  b.time("checkpoint", n, [&] { return unstored().checkpoint().count(); });
}

void time_folds(Bench& b, const Numbers& numbers) {
  const Number n = b.records;
  const Number sum = n * (n - 1) / 2;
  const std::plus<> add;
  b.time("count", n, [&] { return numbers.count(); });
  b.time("sum", sum, [&] { return numbers.sum(); });
  b.time("reduce", sum, [&] { return numbers.reduce(add); });
  b.time("fold", sum, [&] { return numbers.fold(0, add); });
  b.time("aggregate", sum, [&] { return numbers.aggregate(Number{0}, add, add); });
  b.time("treeReduce", sum, [&] { return numbers.tree_reduce(add); });
  b.time("treeAggregate", sum, [&] { return numbers.tree_aggregate(Number{0}, add, add); });

  const auto count = static_cast<double>(n);
  const auto near = [](double value) {
    return Bench::Answer(std::llround(value), 1 + value / 1e9);
  };
  const double variance = (count * count - 1) / 12;
  const double sample_variance = count * (count + 1) / 12;
  b.time("stats", n, [&] { return numbers.stats().count(); });
  b.time("mean", near(count / 2), [&] { return std::llround(numbers.mean()); });
  b.time("variance", near(variance), [&] { return std::llround(numbers.variance()); });
  b.time("stdev", near(std::sqrt(variance)), [&] { return std::llround(numbers.stdev()); });
  b.time("sampleVariance", near(sample_variance),
         [&] { return std::llround(numbers.sample_variance()); });
  b.time("sampleStdev", near(std::sqrt(sample_variance)),
         [&] { return std::llround(numbers.sample_stdev()); });
  b.time("histogram", n / 10, [&] { return numbers.histogram(10).second.back(); });
}

void time_actions(Bench& b, const Numbers& numbers) {
  const Number n = b.records;
  const Number sum = n * (n - 1) / 2;
  b.time("first", 0, [&] { return numbers.first(); });
  b.time("isEmpty", 0, [&] { return numbers.is_empty() ? 1 : 0; });
  b.time("take", 99, [&] { return numbers.take(100).back(); });
  b.time("takeSample", 100, [&] { return std::ssize(numbers.take_sample(false, 100)); });
  b.time("collect_owned", n, [&] { return std::ssize(numbers.collect_owned()); });
  b.time("min", 0, [&] { return numbers.min(); });
  b.time("max", n - 1, [&] { return numbers.max(); });

  const auto accumulated = [&](const auto& run) {
    const auto total = b.ctx.accumulator<Number>();
    run(total);
    return total.value();
  };
  const auto add_one = [](Number x, const auto& total) { total += x; };
  const auto add_all = [](Records<Number>& all, const auto& total) { total += add_up(all); };
  b.time("foreach", sum,
         [&] { return accumulated([&](const auto& total) { numbers.for_each(add_one, total); }); });
  b.time("foreachPartition", sum, [&] {
    return accumulated([&](const auto& total) { numbers.for_each_partition(add_all, total); });
  });
  b.time("runJob", sum, [&] {
    const std::vector<Number> sums = b.ctx.run_job(numbers, add_up);
    return std::reduce(sums.begin(), sums.end());
  });
  b.time("submit_job", sum, [&] {
    Number total = 0;
    b.ctx.submit_job(numbers, add_up, [&](int, Number part) { total += part; }).wait();
    return total;
  });
}

}  // namespace

void time_unkeyed(Bench& b) {
  const Numbers numbers = b.ctx.range(0, b.records, partitions).cache();
  const NumberPairs pairs = numbers.key_by(std::negate<>{}).cache();
  b.prepare([&] { pairs.count(); });
  time_maps(b, numbers, pairs);
  time_reshaping(b, numbers);
  time_folds(b, numbers);
  time_actions(b, numbers);
}

}  // namespace bench
