#include <cstdlib>
#include <map>
#include <set>

#include "cluster.hpp"

// Random pipelines on a cluster whose tasks have almost no memory, against a sequential model.
namespace relight::test {
namespace {

using Row = std::pair<std::string, Number>;
using Rows = std::vector<Row>;

/// A dataset, and the records that it should have in some order.
struct Twin {
  Dataset<Row> dataset;
  Rows model;
};

constexpr auto blend = [](Number a, Number b) { return (a + b) % 1009; };
constexpr auto rekey = [](const Row& row) { return Row(long_text(row.second % 50), row.second); };

std::map<std::string, std::vector<Number>> grouped(const Rows& rows) {
  std::map<std::string, std::vector<Number>> groups;
  for (const auto& [key, value] : rows) groups[key].push_back(value);
  return groups;
}

constexpr auto blend_all = [](const auto& values) {
  Number total = 0;
  for (const Number value : values) total = blend(total, value);
  return total;
};

Rows blended(const Rows& rows) {
  Rows result;
  for (const auto& [key, values] : grouped(rows)) result.emplace_back(key, blend_all(values));
  return result;
}

class Pipelines {
 public:
  Pipelines(Context& context, std::uint64_t seed) : context_(context), random_(seed, 0) {}

  Twin make(int steps) {
    if (steps == 0) return source();
    const Twin in = make(steps - 1);
    return random_.below(3) == 0 ? combined(in, make(static_cast<int>(random_.below(2))))
                                 : transformed(in);
  }

 private:
  int partitions() { return 1 + static_cast<int>(random_.below(5)); }
  Partitioner maybe_partitions() { return random_.below(2) == 0 ? Partitioner() : partitions(); }

  Twin source() {
    Rows rows(random_.below(8) == 0 ? 0 : random_.below(1500));
    const std::uint64_t keys = 1 + random_.below(random_.below(600) + 1);
    for (auto& [key, value] : rows) {
      const std::uint64_t number = random_.below(random_.below(keys) + 1);
      key = std::string(number % 16, 'k') + std::to_string(number);
      value = static_cast<Number>(random_.below(100));
    }
    return {context_.parallelize(rows, partitions()), rows};
  }

  Twin transformed(const Twin& in) {
    const Dataset<Row>& dataset = in.dataset;
    Rows rows = in.model;
    switch (random_.below(10)) {
      case 0:
        std::transform(rows.begin(), rows.end(), rows.begin(), rekey);
        return {dataset.map(rekey), rows};
      case 1:
        std::erase_if(rows, [](const Row& row) { return row.second % 3 == 0; });
        return {dataset.filter([](const Row& row) { return row.second % 3 != 0; }), rows};
      case 2:
        return {dataset.reduce_by_key(blend, maybe_partitions()), blended(rows)};
      case 3:
        return {dataset.group_by_key(maybe_partitions()).map_values(blend_all), blended(rows)};
      case 4: {
        const std::set once(rows.begin(), rows.end());
        return {dataset.distinct(maybe_partitions()), {once.begin(), once.end()}};
      }
      case 5:
        return {dataset.sort_by_key(random_.below(2) == 0, partitions()), rows};
      case 6:
        return {dataset.coalesce(partitions(), random_.below(2) == 0), rows};
      case 7:
        return {dataset.partition_by(partitions()), rows};
      case 8:
        return {dataset.map_partitions([](auto all) { return all; }, preserves_partitioning), rows};
      default:
        return {dataset.cache(), rows};
    }
  }

  Twin combined(const Twin& left, const Twin& right) {
    Rows rows = left.model;
    const auto rights = grouped(right.model);
    switch (random_.below(3)) {
      case 0:
        rows.insert(rows.end(), right.model.begin(), right.model.end());
        return {left.dataset.union_with(right.dataset), rows};
      case 1:
        std::erase_if(rows, [&](const Row& row) { return rights.contains(row.first); });
        return {left.dataset.subtract_by_key(right.dataset, maybe_partitions()), rows};
      default:
        // One record for each key on the right keeps joins from multiplying.
        for (auto& [key, value] : rows) {
          value = blend(value, rights.contains(key) ? blend_all(rights.at(key)) : 1);
        }
        return {left.dataset.left_outer_join(right.dataset.reduce_by_key(blend), maybe_partitions())
                    .map_values(
                        [](Number a, std::optional<Number> b) { return blend(a, b.value_or(1)); }),
                rows};
    }
  }

  Context& context_;
  detail::Random random_;
};

/// RELIGHT_TEST_SEEDS sets how many to try for each budget.
TEST(Pipelines, AgreeWithASequentialModel) {
  const char* wanted = std::getenv("RELIGHT_TEST_SEEDS");
  const std::uint64_t seeds = wanted != nullptr ? parse<std::uint64_t>(wanted) : 25;
  for (const std::uint64_t budget : {4 * KiB, 64 * KiB, 64 * MiB}) {
    Settings settings = context().settings();
    settings.slot_memory = budget;
    Context starved(settings);
    for (std::uint64_t seed = budget; seed < budget + seeds; ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      auto [dataset, model] = Pipelines(starved, seed).make(1 + static_cast<int>(seed % 6));
      Rows records = dataset.collect();
      ASSERT_EQ(dataset.collect(), records);
      const auto by_key = [](const Row& a, const Row& b) { return a.first < b.first; };
      std::stable_sort(records.begin(), records.end(), by_key);
      ASSERT_EQ(dataset.sort_by_key().collect(), records);
      std::sort(records.begin(), records.end());
      std::sort(model.begin(), model.end());
      ASSERT_EQ(records, model);
    }
  }
}

}  // namespace
}  // namespace relight::test
