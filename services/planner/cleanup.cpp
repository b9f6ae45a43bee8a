#include <utility>

#include "planner/steps.hpp"

namespace relight::planner {

void stop_stage(State& state, const NodeKey& stage, bool at_once) {
  state.stages_to_stop.insert(stage);
  arm(state.timers.cleanup, at_once ? state.now : state.now + state.settings.cleanup_delay);
}

void drop_node(State& state, const NodeKey& node) {
  state.nodes_to_drop.insert(node);
  arm(state.timers.cleanup, state.now + state.settings.cleanup_delay);
}

void send_cleanup(State& state) {
  state.timers.cleanup.reset();
  // Otherwise an executor that has yet to come back would miss them.
  if (state.link != State::Link::ready) return;
  for (const NodeKey& stage : state.stages_to_stop) {
    state.out.to_dispatcher(wire::StopStageT{.stage = stage});
  }
  state.stages_to_stop.clear();
  for (auto node = state.nodes_to_drop.begin(); node != state.nodes_to_drop.end();) {
    wire::DropNodesT order{.app = node->app};
    for (; node != state.nodes_to_drop.end() && node->app == order.app; ++node) {
      order.nodes.push_back(node->node);
    }
    const std::size_t bytes = order.nodes.size() * sizeof(NodeId);
    state.out.to_dispatcher(std::move(order), bytes);
  }
  state.nodes_to_drop.clear();
}

}  // namespace relight::planner
