#include "dispatcher/waits.hpp"

#include "dispatcher/demand.hpp"

namespace relight::dispatcher {
namespace {

constexpr std::size_t max_explained_stages = 1000;

/// `all_load` is that of the whole cluster.
std::optional<wire::WaitCause> cause_of_wait(const Stage& stage, const ExecutorTable& executors,
                                             Load all_load) {
  using enum wire::WaitCause;
  const TaskSetManager& set = *stage.set();
  if (set.pending() == 0) return {};
  const Demand demand{stage, executors};
  if (!demand.within_limit(set.policy().barrier ? set.size() : 1)) return core_limit;
  if (set.policy().barrier) return gang;
  const bool has_free_slot = executors.has_room_for(whole_slot);
  if (!demand.plain() && (has_free_slot || (demand.wide() && stage.load() == 0))) {
    const bool fits = executors.any_active([&](const Executor& one) { return demand.fits(one); });
    if (!fits) return resources;
  }
  if (has_free_slot) return {};
  if (stage.load() == 0 && stage.pool()->load() > 0) return earlier_stages;
  if (all_load > stage.pool()->load()) return pool_share;
  return {};
}

}  // namespace

wire::StagesWaitingT explain_waits(const Pools& pools, const ExecutorTable& executors) {
  const Load all_load = pools.load();
  wire::StagesWaitingT waits;
  std::size_t explained = 0;
  for (const Pool* pool : pools.ready()) {
    const auto slots = static_cast<std::uint32_t>((pool->load() + whole_slot - 1) / whole_slot);
    for (const auto& [order, stage] : pool->ready()) {
      if (++explained > max_explained_stages) return waits;
      if (const auto cause = cause_of_wait(*stage, executors, all_load)) {
        waits.stages.push_back({.stage = stage->key(), .cause = *cause, .pool_slots = slots});
      }
    }
  }
  return waits;
}

}  // namespace relight::dispatcher
