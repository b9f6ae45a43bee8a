// Operations whose work depends on keys, on cached pairs with a tenth as many keys as records.

#include <cmath>

#include <fmt/core.h>

#include "bench.hpp"

namespace bench {
namespace {

struct Cell {
  int row;
  short column;
  double height;
};

/// The inputs, and what the answers follow from.
template <class K>
struct Keyed {
  using Pair = std::pair<K, Number>;

  Dataset<Pair> pairs;
  /// Every even key, once.
  Dataset<Pair> table;
  std::vector<std::pair<K, double>> fractions = {};
  K first_key = {};

  Number distinct = 0;
  Number distinct_in_table = 0;
  Number records_in_table = 0;
  Number records_of_first_key = 0;
};

template <class K>
void time_by_key(Bench& b, const Keyed<K>& in) {
  using Pair = std::pair<K, Number>;
  const auto& pairs = in.pairs;
  const std::plus<> add;
  const auto start = [](Number x) { return std::vector{x}; };
  const auto append = [](std::vector<Number>& all, Number x) { all.push_back(x); };
  const auto extend = [](std::vector<Number>& all, const std::vector<Number>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  b.time("reduceByKey", in.distinct, [&] { return pairs.reduce_by_key(add).count(); });
  b.time("foldByKey", in.distinct, [&] { return pairs.fold_by_key(0, add).count(); });
  b.time("aggregateByKey", in.distinct,
         [&] { return pairs.aggregate_by_key(Number{0}, add, add).count(); });
  b.time("combineByKey", in.distinct,
         [&] { return pairs.combine_by_key(start, append, extend).count(); });
  b.time("groupByKey", in.distinct, [&] { return pairs.group_by_key().count(); });
  b.time("groupBy", in.distinct, [&] { return pairs.group_by(&Pair::first).count(); });
  b.time("distinct", in.distinct, [&] { return pairs.keys().distinct().count(); });
  b.time("partitionBy", b.records, [&] { return pairs.partition_by(partitions).count(); });
  b.time("sortByKey", b.records, [&] { return pairs.sort_by_key().count(); });
  b.time("sortBy", b.records, [&] { return pairs.sort_by(&Pair::first).count(); });
  b.time("repartitionAndSortWithinPartitions", b.records,
         [&] { return pairs.repartition_and_sort_within_partitions(partitions).count(); });
  b.time("sampleByKey", {b.records / 2, 6 * std::sqrt(b.records)},
         [&] { return pairs.sample_by_key(false, in.fractions).count(); });
}

template <class K>
void time_joins(Bench& b, const Keyed<K>& in) {
  const auto& pairs = in.pairs;
  const auto& table = in.table;
  const Number only_in_table = b.records / 20 - in.distinct_in_table;
  const Number not_in_table = b.records - in.records_in_table;
  b.time("join", in.records_in_table, [&] { return pairs.join(table).count(); });
  b.time("leftOuterJoin", b.records, [&] { return pairs.left_outer_join(table).count(); });
  b.time("rightOuterJoin", in.records_in_table + only_in_table,
         [&] { return pairs.right_outer_join(table).count(); });
  b.time("fullOuterJoin", b.records + only_in_table,
         [&] { return pairs.full_outer_join(table).count(); });
  b.time("cogroup", in.distinct + only_in_table, [&] { return pairs.cogroup(table).count(); });
  b.time("subtractByKey", not_in_table, [&] { return pairs.subtract_by_key(table).count(); });
  b.time("subtract", not_in_table, [&] { return pairs.keys().subtract(table.keys()).count(); });
  b.time("intersection", in.distinct_in_table,
         [&] { return pairs.keys().intersection(table.keys()).count(); });
}

template <class K>
void time_keyed_actions(Bench& b, const Keyed<K>& in) {
  const auto& pairs = in.pairs;
  b.time("countByKey", in.distinct, [&] { return std::ssize(pairs.count_by_key()); });
  b.time("countByValue", in.distinct, [&] { return std::ssize(pairs.keys().count_by_value()); });
  b.time("reduceByKeyLocally", in.distinct,
         [&] { return std::ssize(pairs.reduce_by_key_locally(std::plus<>{})); });
  b.time("collectAsMap", in.distinct, [&] { return std::ssize(pairs.collect_as_map()); });
  b.time("countApproxDistinct", {in.distinct, 0.25 * static_cast<double>(in.distinct)},
         [&] { return pairs.keys().count_approx_distinct(); });
  b.time("lookup", in.records_of_first_key, [&] { return std::ssize(pairs.lookup(in.first_key)); });
  b.time("top", 100, [&] { return std::ssize(pairs.top(100)); });
  b.time("takeOrdered", 100, [&] { return std::ssize(pairs.take_ordered(100)); });
  b.time("collect", b.records, [&] { return std::ssize(pairs.collect()); });
  b.time("toLocalIterator", b.records,
         [&] { return std::ranges::distance(pairs.to_local_iterator()); });
}

/// `make_key` is a function, so that keys of one type share their compiled code. `counts` has the
/// number of records of each key.
template <class K>
void time_keys(Bench& b, const char* name, K (*make_key)(int), bool skewed,
               const std::vector<Number>& counts) {
  using Pair = std::pair<K, Number>;
  const Number keys = b.records / 10;
  const auto record = [](Number n, K (*make_key)(int), Number keys, bool skewed) {
    return Pair(make_key(key_of(n, keys, skewed)), n);
  };
  const auto row = [](Number n, K (*make_key)(int)) {
    return Pair(make_key(static_cast<int>(2 * n)), n);
  };
  Keyed<K> in{b.ctx.range(0, b.records, partitions).map(record, make_key, keys, skewed).cache(),
              b.ctx.range(0, keys / 2, partitions).map(row, make_key).cache()};

  for (int key = 0; key < keys; ++key) {
    in.distinct += counts[key] > 0 ? 1 : 0;
    in.distinct_in_table += counts[key] > 0 && key % 2 == 0 ? 1 : 0;
    in.records_in_table += key % 2 == 0 ? counts[key] : 0;
  }
  in.first_key = make_key(0);
  in.records_of_first_key = counts[0];

  b.describe({b.records, name, skewed});
  b.prepare([&] {
    for (int key = 0; key < keys; ++key) in.fractions.emplace_back(make_key(key), 0.5);
    in.pairs.union_with(in.table).count();
  });
  time_by_key(b, in);
  time_joins(b, in);
  time_keyed_actions(b, in);
}

Number int_key(int key) { return key; }
std::string short_key(int key) { return std::to_string(key); }
std::string long_key(int key) {
  return fmt::format("/archive/catalogue/items/by-number/{}/index.html", key);
}
Cell struct_key(int key) { return {key / 100, static_cast<short>(key % 100), 0.5}; }

}  // namespace

void time_keyed(Bench& b) {
  for (const bool skewed : {false, true}) {
    std::vector<Number> counts(b.records / 10);
    for (Number n = 0; n < b.records; ++n) ++counts[key_of(n, std::ssize(counts), skewed)];
    time_keys(b, "int", int_key, skewed, counts);
    time_keys(b, "short", short_key, skewed, counts);
    time_keys(b, "long", long_key, skewed, counts);
    time_keys(b, "struct", struct_key, skewed, counts);
  }
}

}  // namespace bench
