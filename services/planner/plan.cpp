#include <algorithm>

#include <boost/unordered/unordered_flat_map.hpp>

#include "planner/steps.hpp"

namespace relight::planner {

Pipeline cut_stage(State& state, App& app, NodeId stage) {
  const Tick walk = ++state.tick;
  Pipeline pipeline;
  pipeline.nodes.push_back(&app.nodes.at(stage));
  for (std::size_t next = 0; next < pipeline.nodes.size(); ++next) {
    const Node& node = *pipeline.nodes[next];
    if (next > 0 && node.is(NodeKind::shuffle)) {
      pipeline.parents.push_back(node.id());
      if (!node.complete()) pipeline.missing_parents.push_back(node.id());
      continue;
    }
    if (next > 0 && node.complete()) continue;
    if (node.definition.cut && !node.checkpointed() && node.partitions() > 0) {
      pipeline.beyond_recovery = &node;
    }
    for (const Edge& edge : node.definition.edges) {
      Node& parent = app.nodes.at(edge.parent);
      if (std::exchange(parent.visited, walk) != walk) pipeline.nodes.push_back(&parent);
    }
  }
  std::sort(pipeline.nodes.begin(), pipeline.nodes.end(),
            [](const Node* a, const Node* b) { return a->id() < b->id(); });
  return pipeline;
}

wire::StagePlanT make_plan(const State& state, const Pipeline& pipeline) {
  wire::StagePlanT plan;
  plan.nodes.reserve(pipeline.nodes.size());
  boost::unordered_flat_map<ExecutorId, std::uint16_t> places;
  const auto place_of = [&](ExecutorId holder) -> std::uint16_t {
    if (holder == 0) return 0;
    const auto [entry, added] = places.try_emplace(holder, plan.executors.size() + 1);
    if (added) {
      plan.executors.push_back(holder);
      plan.addresses.push_back(state.executors.at(holder).info.bulk_address);
    }
    return entry->second;
  };
  for (const Node* node : pipeline.nodes) {
    plan.nodes.push_back(node->definition);
    if (pipeline.stops_at(*node)) plan.nodes.back().edges.clear();
    if (node == pipeline.nodes.back() || !node->keeps_blocks()) continue;
    wire::LocationsT& locations = plan.locations.emplace_back();
    locations.node = node->id();
    locations.holders.reserve(node->partitions());
    for (Partition p = 0; p < node->partitions(); ++p) {
      locations.holders.push_back(place_of(node->holder(p)));
    }
  }
  return plan;
}

}  // namespace relight::planner
