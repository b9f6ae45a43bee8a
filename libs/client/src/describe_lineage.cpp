#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "relight/client/node.hpp"

namespace relight::client {
namespace {

/// Deeper levels are drawn at this one, so that the text grows only with the number of nodes.
constexpr std::size_t max_drawn_depth = 32;

std::string describe_node(const Node& node) {
  const NodeSpec& spec = node.spec();
  return fmt::format("{}[{}]{}{}{}{}", spec.name, node.id(), spec.call_site.empty() ? "" : " at ",
                     spec.call_site, node.cached() ? " [cached]" : "",
                     node.checkpointed() ? " [checkpointed]" : "");
}

}  // namespace

std::string describe_lineage(const NodePtr& node) {
  struct Step {
    NodePtr node;
    std::size_t depth;
    bool starts_stage;
  };
  std::string text;
  std::set<NodeId> seen;
  std::vector<Step> steps{{node, 0, true}};
  while (!steps.empty()) {
    const Step step = std::move(steps.back());
    steps.pop_back();
    const bool repeated = !seen.insert(step.node->id()).second;
    const std::string lead = step.starts_stage ? fmt::format("{}({})", step.depth == 0 ? "" : "+-",
                                                             step.node->spec().partitions)
                                               : " | ";
    text += fmt::format("{}{:{}}{} {}{}", text.empty() ? "" : "\n", "",
                        2 * std::min(step.depth, max_drawn_depth), lead, describe_node(*step.node),
                        repeated ? " (as above)" : "");
    if (repeated) continue;
    std::vector<Parent> parents = step.node->parents();
    std::ranges::reverse(parents);
    for (Parent& parent : parents) {
      // A shuffle node is the first half of the operation that reads it, so it gets no line.
      const bool shuffled = parent.mapping == Mapping::shuffle;
      NodePtr shown = shuffled ? parent.node->parents().at(0).node : std::move(parent.node);
      steps.push_back({std::move(shown), step.depth + (shuffled ? 1 : 0), shuffled});
    }
  }
  return text;
}

}  // namespace relight::client
