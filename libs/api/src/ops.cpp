#include <cmath>
#include <numeric>
#include <set>

#include "relight/api/ops/collect.hpp"
#include "relight/api/ops/pairs.hpp"
#include "relight/api/ops/reshape.hpp"

// What the operations in ops/ need that does not depend on the record type.
namespace relight::detail {

std::vector<int> partition_range(Partition begin, Partition end) {
  std::vector<int> partitions(end - begin);
  std::iota(partitions.begin(), partitions.end(), static_cast<int>(begin));
  return partitions;
}

std::size_t checked_count(std::int64_t count, Call call) {
  if (count < 0) throw Error(describe(call) + " was given a negative count");
  return static_cast<std::size_t>(count);
}

void throw_empty(Call call) { throw Error(describe(call) + " was called on an empty dataset"); }

void throw_unequal_zip(Partition partition) {
  throw FatalError("zip needs as many records on both sides, but partition " +
                   std::to_string(partition) + " has more on one");
}

bool is_made_by_gang(const Lineage& dataset) {
  return !dataset.node->barrier() && ends_barrier_stage(dataset);
}

void throw_other_gang(Partition partition) {
  throw FatalError(
      "the barrier stage ran again after zip_with_index had counted it, and partition " +
      std::to_string(partition) + " now has another size; call zip_with_index again");
}

Partition partitions_to_try(Partition tried, std::size_t found, std::size_t wanted) {
  const double max_more = std::max(4.0 * tried, 1.0);
  if (found == 0) return static_cast<Partition>(max_more);
  const double likely = static_cast<double>(wanted - found) * tried / static_cast<double>(found);
  return static_cast<Partition>(std::min(std::ceil(1.5 * likely), max_more));
}

bool ends_barrier_stage(const Lineage& dataset) {
  std::set<NodeId> seen;
  for (std::vector<client::NodePtr> to_visit{dataset.node}; !to_visit.empty();) {
    const client::NodePtr node = std::move(to_visit.back());
    to_visit.pop_back();
    if (node->barrier()) return true;
    for (client::Parent& parent : node->parents()) {
      if (parent.mapping == Mapping::shuffle || !seen.insert(parent.node->id()).second) continue;
      to_visit.push_back(std::move(parent.node));
    }
  }
  return false;
}

std::optional<std::vector<int>> partition_of_key(const Partitioner& partitioner,
                                                 std::string_view key) {
  // A partitioner that uses a broadcast cannot run in the driver.
  if (!partitioner || !partitioner.code().blobs.empty()) return std::nullopt;
  const Partition count = partitioner.num_partitions();
  Partition partition = engine::segment_of(engine::hash_key(key), count);
  const engine::Entry entry{key, {}};
  if (const auto router = Router::open(partitioner.code(), count)) {
    router->route({&entry, 1}, &partition);
  }
  return partition_range(partition, partition + 1);
}

}  // namespace relight::detail
