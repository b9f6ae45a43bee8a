#include "planner/skew.hpp"

#include <algorithm>
#include <ranges>

#include "planner/stage_needs.hpp"
#include "relight/core/split.hpp"
#include "relight/wire/needs.hpp"

namespace relight::planner {
namespace {

/// A skewed partition has at least this many times the bytes of the median one.
constexpr std::uint64_t min_skew = 5;
/// Each piece may fetch its whole partition to disk, and then spill it.
constexpr std::uint64_t copies_per_piece = 2;

/// What each reducer reads, as far as the maps have said.
struct ReducerSizes {
  /// An even share of the segments that no map has listed as large.
  std::uint64_t base = 0;
  /// What some read beyond that.
  std::map<Partition, std::uint64_t> extra;

  /// The lower one, so that of two partitions one can be skewed.
  std::uint64_t median(Partition reducers) const {
    std::vector<std::uint64_t> sizes;
    sizes.reserve(extra.size());
    for (const auto& [partition, bytes] : extra) sizes.push_back(bytes);
    std::ranges::sort(sizes);
    const std::size_t middle = (reducers - 1) / 2;
    const std::size_t plain = reducers - sizes.size();
    return base + (middle < plain ? 0 : sizes[middle - plain]);
  }
};

ReducerSizes measure_reducers(const Pipeline& pipeline, const BlockTracker& blocks) {
  const Partition reducers = pipeline.last().partitions;
  ReducerSizes sizes;
  for (const NodeId parent : pipeline.parents) {
    const NodeBlocks& shuffle = blocks.at(parent);
    std::uint64_t unlisted = shuffle.stored_bytes;
    for (const auto& [segment, bytes] : shuffle.large_segments()) {
      unlisted -= std::min(unlisted, bytes);
      if (segment < reducers) sizes.extra[segment] += bytes;
    }
    sizes.base += unlisted / reducers;
  }
  return sizes;
}

struct Room {
  /// How many of the stage's tasks can run at once.
  std::uint64_t slots = 0;
  std::uint64_t disk_bytes = 0;
};

/// There is none if tasks would differ in memory. A join's order depends on where it spills, and
/// all the pieces of a partition must see the same order.
Room room_for_pieces(const std::string& encoded_policy, const Membership& members) {
  wire::PolicyT policy;
  if (!encoded_policy.empty()) policy = wire::decode_table<wire::PolicyT>(encoded_policy);
  const wire::NeedsT& needs = wire::needs_of(policy);
  Room room;
  std::optional<std::uint64_t> task_memory;
  for (const auto& [id, executor] : members.executors()) {
    const wire::ExecutorInfoT& info = executor.info;
    if (!executor.joined() || executor.draining() || info.slots == 0) continue;
    const std::uint64_t tasks = wire::capacity_for(needs, info, members.size().max_task_memory);
    if (tasks == 0) continue;
    const std::uint64_t memory = needs.memory != 0 ? std::min(needs.memory, info.task_memory)
                                                   : info.memory_budget / info.slots;
    if (std::exchange(task_memory, memory).value_or(memory) != memory) return {};
    room.slots += tasks;
    room.disk_bytes += info.disk_budget - std::min(info.disk_budget, executor.load.disk_bytes);
  }
  if (policy.max_cores != 0) {
    room.slots = std::min<std::uint64_t>(room.slots, policy.max_cores / wire::cpus_of(needs));
  }
  return room;
}

}  // namespace

const Node* find_split_node(const Pipeline& pipeline) {
  if (std::ranges::any_of(pipeline.steps, computes_barrier)) return nullptr;
  const Node* found = nullptr;
  // Of the node that the walk has come to: whether all its records are read.
  bool all_read = true;
  // Zero once the walk has left the chain of single parents that starts at the last node.
  NodeId next_in_chain = pipeline.last().id;
  for (const Pipeline::Step& step : pipeline.steps | std::views::reverse) {
    const Node* node = step.node;
    if (node->cached || node->cut) {
      found = nullptr;
      all_read = true;
    }
    if (node->id != next_in_chain) continue;
    if (found == nullptr && all_read && node->splittable && !step.is_input && !node->cut)
      found = node;
    all_read = all_read && node->reads_all;
    const bool goes_on = node->edges.size() == 1 && node->edges.front().mapping == Mapping::same;
    next_in_chain = goes_on ? node->edges.front().parent : 0;
  }
  return found;
}

std::vector<wire::SkewedPartition> find_skewed_partitions(const Pipeline& pipeline,
                                                          const std::string& policy,
                                                          const BlockTracker& blocks,
                                                          const Membership& members,
                                                          const Settings& settings) {
  std::uint64_t input_bytes = 0;
  for (const NodeId parent : pipeline.parents) input_bytes += blocks.at(parent).stored_bytes;
  if (settings.min_split_bytes == 0 || input_bytes < settings.min_split_bytes) return {};

  const ReducerSizes sizes = measure_reducers(pipeline, blocks);
  const std::uint64_t min_bytes =
      std::max(settings.min_split_bytes, min_skew * sizes.median(pipeline.last().partitions));
  std::vector<wire::SkewedPartition> skewed;
  std::uint64_t skewed_bytes = 0;
  for (const auto& [partition, extra] : sizes.extra) {
    if (sizes.base + extra < min_bytes) continue;
    skewed.emplace_back(sizes.base + extra, partition, 0);
    skewed_bytes += skewed.back().bytes();
  }
  if (skewed.empty()) return {};

  // Every piece repeats some work, so a partition gets only its share of the slots.
  const Room room = room_for_pieces(policy, members);
  const std::uint64_t copies_on_disk = room.disk_bytes / skewed_bytes;
  if (copies_on_disk < limits::piece_growth) return {};
  const std::uint64_t max_pieces = std::min<std::uint64_t>(
      (copies_on_disk - limits::piece_growth) / copies_per_piece, PieceId::max_count);
  for (wire::SkewedPartition& one : skewed) {
    const std::uint64_t slots = ((room.slots * one.bytes()) + input_bytes - 1) / input_bytes;
    one.mutate_pieces(std::min(slots, max_pieces));
  }
  std::erase_if(skewed, [](const wire::SkewedPartition& one) { return one.pieces() < 2; });
  return skewed;
}

}  // namespace relight::planner
