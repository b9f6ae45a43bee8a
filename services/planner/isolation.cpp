#include <algorithm>

#include "planner/steps.hpp"

namespace relight::planner {
namespace {

constexpr Duration isolation_time = std::chrono::minutes{5};

/// It also lasts until the stage that needed it has finished.
bool in_force(const State& state, const Isolation& isolation) {
  const App* app = find(state.apps, isolation.stage.app);
  const Stage* stage = app != nullptr ? find(app->stages, isolation.stage.node) : nullptr;
  const Tick troubled_since = stage != nullptr ? stage->bad_input.first_found_at : 0;
  return state.now < isolation.until || (troubled_since != 0 && troubled_since < isolation.since);
}

bool holds_local_checkpoint(const Pipeline& pipeline, ExecutorId executor) {
  return std::ranges::any_of(pipeline.nodes, [&](const Node* node) {
    return node->definition.cut && std::ranges::count(node->blocks, executor, &Block::holder) > 0;
  });
}

}  // namespace

bool isolate(State& state, const NodeKey& stage, ExecutorId reader, ExecutorId holder) {
  std::erase_if(state.isolated, [&](const auto& entry) { return !in_force(state, entry.second); });
  if (state.isolated.contains(reader) || state.isolated.contains(holder)) return false;
  const auto blamed_by_reader = [&](const auto& entry) { return entry.second.blamed_by == reader; };
  const bool blamed_before = std::erase_if(state.isolated, blamed_by_reader) > 0;
  const ExecutorId culprit = blamed_before ? reader : holder;
  state.isolated[culprit] = {++state.tick, state.now + isolation_time, stage, reader};
  const auto name = [&](ExecutorId id) { return describe(state.executors.at(id)); };
  state.out.log(log::Level::warn,
                fmt::format("{} cannot reach {}, so new stages avoid {} for {}", name(reader),
                            name(holder), name(culprit), format_duration(isolation_time)));
  return true;
}

bool isolated_since(const State& state, ExecutorId executor, Tick tick) {
  const Isolation* isolation = find(state.isolated, executor);
  return isolation != nullptr && isolation->since > tick && in_force(state, *isolation);
}

std::vector<ExecutorId> executors_to_avoid(const State& state, const Pipeline& pipeline) {
  std::vector<ExecutorId> executors;
  for (const auto& [id, isolation] : state.isolated) {
    if (in_force(state, isolation) && !holds_local_checkpoint(pipeline, id))
      executors.push_back(id);
  }
  return executors;
}

}  // namespace relight::planner
