#include "planner/stage_plan.hpp"

namespace relight::planner {
namespace {

/// The step's node with only the edges and the checkpoint's parts that its tasks may use, since a
/// program may run a job for each partition.
wire::NodeT planned_node(const Pipeline::Step& step) {
  // All fields are named, so that a new one cannot be forgotten here.
  const auto& [id, kind, partitions, segments, all_edges, code, code_blob, name, call_site, cached,
               cut, all_parts, builtin, pinned, splittable, reads_all, barrier, needs, dataset_name,
               fused_steps] = static_cast<const wire::NodeT&>(*step.node);
  const std::span<const Edge> edges = step.edges();
  std::span parts{all_parts};
  if (!parts.empty()) parts = parts.subspan(step.range.begin, step.range.end - step.range.begin);
  return {
      {},        id,         kind,      partitions, segments, {edges.begin(), edges.end()}, code,
      code_blob, name,       call_site, cached,     cut,      {parts.begin(), parts.end()}, builtin,
      pinned,    splittable, reads_all, barrier,    needs};
}

/// Fills in a plan's locations, and the executors that they name.
class Locator {
 public:
  Locator(const Membership& members, wire::StagePlanT& plan) : members_(members), plan_(plan) {}

  void add_cached(const NodeBlocks& entry, PartitionRange read) {
    wire::LocationsT& locations = add(entry);
    locations.first_partition = read.begin;
    locations.holders.reserve(read.end - read.begin);
    for (Partition p = read.begin; p < read.end; ++p) {
      locations.holders.push_back(entry.holder(p) == 0 ? 0 : place_of(entry.holder(p)) + 1);
    }
  }

  void add_checkpoint(const NodeBlocks& entry, PartitionRange read) {
    add(entry).first_partition = read.begin;
  }

  void add_shuffle(const NodeBlocks& entry) {
    wire::LocationsT& shuffle = add(entry);
    shuffle.bytes = entry.stored_bytes;
    for (const auto& [holder, maps] : entry.runs()) {
      shuffle.runs.emplace_back(maps, place_of(holder));
    }
  }

 private:
  wire::LocationsT& add(const NodeBlocks& entry) {
    return plan_.locations.emplace_back(wire::LocationsT{.node = entry.node.id});
  }

  /// Its index in the plan's executors.
  std::uint16_t place_of(ExecutorId holder) {
    const auto [entry, added] = places_.try_emplace(holder, plan_.executors.size());
    if (added) {
      plan_.executors.push_back(holder);
      plan_.addresses.push_back(members_.at(holder).info.bulk_address);
    }
    return entry->second;
  }

  const Membership& members_;
  wire::StagePlanT& plan_;
  boost::unordered_flat_map<ExecutorId, std::uint16_t> places_;
};

}  // namespace

wire::StagePlanT make_plan(const Pipeline& pipeline, const BlockTracker& blocks,
                           const Membership& members) {
  wire::StagePlanT plan;
  plan.nodes.reserve(pipeline.steps.size());
  Locator locator{members, plan};
  for (const Pipeline::Step& step : pipeline.steps) {
    const Node& node = *step.node;
    plan.nodes.push_back(planned_node(step));
    if (&node == &pipeline.last()) continue;
    if (node.is(NodeKind::shuffle)) {
      locator.add_shuffle(blocks.at(node.id));
    } else if (node.cached) {
      locator.add_cached(blocks.at(node.id), step.range);
    } else if (node.checkpointed()) {
      locator.add_checkpoint(blocks.at(node.id), step.range);
    }
  }
  return plan;
}

void add_piece(Partition task, const Executor& holder, wire::StagePlanT& plan) {
  const auto known = std::ranges::find(plan.executors, holder.info.id);
  plan.pieces.emplace_back(task, known - plan.executors.begin());
  if (known != plan.executors.end()) return;
  plan.executors.push_back(holder.info.id);
  plan.addresses.push_back(holder.info.bulk_address);
}

std::vector<ExecutorId> executors_to_avoid(const Pipeline& pipeline, const BlockTracker& blocks,
                                           const Membership& members) {
  std::vector<ExecutorId> excluded = members.excluded();
  for (const Pipeline::Step& step : pipeline.steps) {
    if (!step.node->cut || excluded.empty()) continue;
    for (const Block& block : blocks.at(step.node->id).blocks) std::erase(excluded, block.holder);
  }
  return excluded;
}

}  // namespace relight::planner
