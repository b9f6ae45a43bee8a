#include <algorithm>

#include <fmt/core.h>

#include "relight/core/error.hpp"
#include "relight/worker/task.hpp"

namespace relight::worker {

const Node& Stage::node(NodeId id) const {
  const auto found = std::ranges::lower_bound(nodes_, id, {}, &Node::id);
  if (found == nodes_.end() || found->id != id) {
    throw FatalError(fmt::format("the plan of stage {} lacks node {}", last().id, id));
  }
  return *found;
}

}  // namespace relight::worker
