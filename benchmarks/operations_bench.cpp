// Times every operation of the C++ API on cached pairs, for four kinds of key, uniform and skewed.
// It prints a table of nanoseconds of wall time per record. Usage: relight-bench-operations
// [RECORDS]

#include <chrono>
#include <cmath>
#include <functional>
#include <map>

#include <fmt/core.h>
#include <relight/relight.hpp>

namespace {

using relight::Dataset;
using Number = std::int64_t;

struct Cell {
  int row;
  short column;
  double height;
};

/// The times of each operation, in the order of the columns.
class Table {
 public:
  explicit Table(Number records) : records_(records) {}

  void add_column(std::string name) { columns_.push_back(std::move(name)); }

  void time(const std::string& operation, const std::function<void()>& run) {
    const auto start = relight::Clock::now();
    run();
    const std::chrono::duration<double, std::nano> taken = relight::Clock::now() - start;
    rows_[operation].push_back(taken.count() / static_cast<double>(records_));
  }

  void print() const {
    fmt::print("{:22}", "");
    for (const std::string& column : columns_) fmt::print("{:>13}", column);
    for (const auto& [operation, times] : rows_) {
      fmt::print("\n{:22}", operation);
      for (const double time : times) fmt::print("{:13.1f}", time);
    }
    fmt::print("\n");
  }

 private:
  Number records_;
  std::vector<std::string> columns_;
  std::map<std::string, std::vector<double>> rows_;
};

template <class K>
void time_narrow(Table& table, const Dataset<std::pair<K, Number>>& pairs) {
  const auto same = [](auto all) { return all; };
  table.time("count", [&] { pairs.count(); });
  table.time("map_values", [&] { pairs.map_values(std::negate<>{}).count(); });
  table.time("filter",
             [&] { pairs.filter([](const K&, Number n) { return n % 2 == 0; }).count(); });
  table.time("flat_map",
             [&] { pairs.flat_map([](const auto& p) { return std::array{p}; }).count(); });
  table.time("flat_map_values",
             [&] { pairs.flat_map_values([](Number n) { return std::array{n}; }).count(); });
  table.time("map_partitions", [&] { pairs.map_partitions(same).count(); });
  table.time("glom", [&] { pairs.glom().count(); });
  table.time("zip", [&] { pairs.zip(pairs).count(); });
  table.time("zip_with_index", [&] { pairs.zip_with_index().count(); });
  table.time("sample", [&] { pairs.sample(false, 0.5).count(); });
  table.time("sample, replacing", [&] { pairs.sample(true, 0.5).count(); });
  table.time("cache", [&] { pairs.map_values(std::negate<>{}).cache().count(); });
}

template <class K>
void time_wide(Table& table, const Dataset<std::pair<K, Number>>& pairs) {
  const auto sums = pairs.reduce_by_key(std::plus<>{}).cache();
  const auto append = [](std::vector<Number>& all, Number n) { all.push_back(n); };
  const auto extend = [](std::vector<Number>& all, const std::vector<Number>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  table.time("reduce_by_key", [&] { sums.count(); });
  table.time("aggregate_by_key",
             [&] { pairs.aggregate_by_key(std::vector<Number>(), append, extend).count(); });
  table.time("group_by_key", [&] { pairs.group_by_key().count(); });
  table.time("join", [&] { pairs.join(sums).count(); });
  table.time("subtract_by_key", [&] { pairs.subtract_by_key(sums).count(); });
  table.time("distinct", [&] { pairs.distinct().count(); });
  table.time("partition_by", [&] { pairs.partition_by(4).count(); });
  table.time("repartition", [&] { pairs.repartition(4).count(); });
  table.time("sort_by_key", [&] { pairs.sort_by_key().count(); });
}

template <class K>
void time_actions(Table& table, relight::Context& ctx, const Dataset<std::pair<K, Number>>& pairs) {
  decltype(pairs.collect()) all;
  table.time("collect", [&] { all = pairs.collect(); });
  table.time("parallelize", [&] { ctx.parallelize(all).count(); });
  table.time("broadcast",
             [&] { ctx.range(0, 2).for_each([](Number, const auto&) {}, ctx.broadcast(all)); });
  table.time("to_local_iterator",
             [&] { std::ignore = std::ranges::distance(pairs.to_local_iterator()); });
  table.time("top", [&] { pairs.top(100); });
  table.time("take_sample", [&] { pairs.take_sample(false, 100); });
  table.time("lookup", [&] { pairs.lookup(all.front().first); });
  table.time("count_by_key", [&] { pairs.count_by_key(); });
  table.time("count_approx_distinct", [&] { pairs.count_approx_distinct(); });
  table.time("stats", [&] { pairs.values().stats(); });
}

/// There are a tenth as many keys as records. Skewed, they follow Zipf's law.
template <class K, class MakeKey>
void time_all(Table& table, relight::Context& ctx, Number records, const char* name, MakeKey) {
  const auto make = [](Number n, auto& emit, double keys, bool skewed) {
    const double drawn = static_cast<double>(relight::mix(n) >> 11) * 0x1p-53;
    emit(MakeKey{}(static_cast<int>(skewed ? std::pow(keys, drawn) : keys * drawn)), n);
  };
  for (const bool skewed : {false, true}) {
    table.add_column(fmt::format("{}{}", name, skewed ? ", skew" : ""));
    const auto pairs =
        ctx.range(0, records, 4)
            .flat_map<std::pair<K, Number>>(make, static_cast<double>(records) / 10, skewed)
            .cache();
    pairs.count();
    time_narrow(table, pairs);
    time_wide(table, pairs);
    time_actions(table, ctx, pairs);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const Number records = argc > 1 ? relight::parse<Number>(argv[1]) : 10'000'000;
  relight::Context ctx;
  Table table(records);
  time_all<Number>(table, ctx, records, "int", [](int key) { return key; });
  time_all<std::string>(table, ctx, records, "short", [](int key) { return std::to_string(key); });
  time_all<std::string>(table, ctx, records, "long", [](int key) {
    return fmt::format("/archive/catalogue/items/by-number/{}/index.html", key);
  });
  time_all<Cell>(table, ctx, records, "struct",
                 [](int key) { return Cell{key / 100, static_cast<short>(key % 100), 0.5}; });
  table.print();
}
