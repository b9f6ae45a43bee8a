#include "dispatcher/demand.hpp"

namespace relight::dispatcher {

Demand::Demand(const Stage& stage, const ExecutorTable& executors)
    : stage_(stage),
      needs_(wire::needs_of(stage.set()->policy())),
      plain_(stage.set()->policy().needs.empty()),
      max_task_memory_(plain_ ? 0 : executors.max_task_memory()),
      max_cores_(stage.set()->policy().max_cores),
      queue_depth_(stage.set()->queue_depth()) {
  if (max_cores_ >= executors.slots()) max_cores_ = 0;
  // An executor spreads its queue over all its free slots, so queued tasks could pass a limit.
  if (max_cores_ != 0 || wide() || stage.set()->policy().barrier) queue_depth_ = 1;
}

Demand Demand::unqueued() const {
  Demand copy = *this;
  copy.queue_depth_ = 1;
  return copy;
}

std::uint64_t Demand::capacity_of(const Executor& executor) const {
  return executor.draining() ? 0 : wire::capacity_for(needs_, executor.info(), max_task_memory_);
}

/// Zero if the executor is too small.
Load Demand::load_of(const Executor& executor) const {
  const std::uint32_t slots = wire::slots_for(needs_, executor.info(), max_task_memory_);
  return slots == 1 ? least_load() : slots * whole_slot;
}

std::uint64_t Demand::room_on(const Executor& executor) const {
  const Load load = load_of(executor);
  if (load == 0 || executor.room() < load) return 0;
  if (!needs_.resources.empty() && executor.addresses_held()) return 0;
  return std::min<std::uint64_t>(executor.room() / load, executor.addresses().room_for(needs_));
}

wire::GrantT Demand::grant_on(const Executor& executor) const {
  return {.slots = wire::slots_for(needs_, executor.info(), max_task_memory_),
          .cpus = wire::cpus_of(needs_),
          .memory = std::min(needs_.memory, executor.info().task_memory),
          .resources = executor.addresses().choose(needs_)};
}

std::uint64_t Demand::room_beside_attempts(const Executor& executor, std::uint64_t serial) const {
  if (capacity_of(executor) == 0) return 0;
  Load room = executor.info().slots * whole_slot;
  wire::AddressLedger addresses{executor.info().resources};
  executor.for_each_attempt([&](const Attempt& attempt) {
    if (attempt.serial > serial || attempt.is_short()) return;
    room -= attempt.load;
    if (attempt.grant) addresses.count(attempt.grant->resources, 1);
  });
  return std::min<std::uint64_t>(std::max<Load>(room, 0) / load_of(executor),
                                 addresses.room_for(needs_));
}

bool Demand::hold_room(std::uint64_t tasks, std::vector<Executor*> candidates,
                       ExecutorTable& executors) const {
  // The roomiest are held, and so stay the roomiest until they have enough.
  sort_roomiest_first(candidates);
  const std::uint64_t wanted = tasks;
  std::vector<std::pair<Executor*, Load>> holds;
  for (Executor* executor : candidates) {
    const std::uint64_t here =
        std::min(tasks, room_beside_attempts(*executor, stage_.waiting_since().attempt_serial));
    if (here > 0) holds.emplace_back(executor, static_cast<Load>(here) * load_of(*executor));
    tasks -= here;
    if (tasks == 0) break;
  }
  if (tasks > 0) return false;
  const std::uint64_t serial = stage_.holding_since().value_or(executors.serial());
  std::uint64_t room = 0;
  for (const Executor* executor : candidates) room += room_beside_attempts(*executor, serial);
  for (const auto& [executor, load] : holds) {
    executors.hold({.executor = executor,
                    .load = load,
                    .addresses = !needs_.resources.empty(),
                    .lendable = room < wanted});
  }
  return true;
}

}  // namespace relight::dispatcher
