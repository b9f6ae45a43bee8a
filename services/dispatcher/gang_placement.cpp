#include "dispatcher/gang_placement.hpp"

#include "dispatcher/demand.hpp"

namespace relight::dispatcher {
namespace {

/// The executors that the gang may use, the roomiest first. It uses excluded ones only if the
/// others are too few. Empty if all of them are.
std::vector<Executor*> candidates_for(const TaskSetManager& set, const HealthTracker& health,
                                      const Demand& demand, const ExecutorTable& executors) {
  std::vector<Executor*> capable;
  std::uint64_t capacity = 0;
  std::uint64_t healthy_capacity = 0;
  for (Executor* executor : executors.all()) {
    const std::uint64_t tasks = demand.capacity_of(*executor);
    if (tasks > 0) capable.push_back(executor);
    capacity += tasks;
    healthy_capacity += health.excludes(*executor) ? 0 : tasks;
  }
  if (capacity < set.size()) return {};
  if (healthy_capacity >= set.size()) {
    std::erase_if(capable, [&](const Executor* executor) { return health.excludes(*executor); });
  }
  sort_roomiest_first(capable);
  return capable;
}

/// The executor of each task: the one with its input if that has room, and else each in turn.
std::vector<Executor*> assign(TaskSetManager& set, const std::vector<Executor*>& candidates,
                              std::vector<std::uint64_t> room) {
  std::vector<Executor*> chosen(set.size());
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    for (; room[i] > 0; --room[i]) {
      const auto index = set.dequeue(candidates[i]->id());
      if (!index) break;
      chosen[*index] = candidates[i];
    }
  }
  std::size_t next = 0;
  for (Executor*& executor : chosen) {
    for (; executor == nullptr; next = (next + 1) % candidates.size()) {
      if (room[next] == 0) continue;
      --room[next];
      executor = candidates[next];
    }
  }
  return chosen;
}

/// Tasks take the host from it, to find each other. An embedded cluster has no TCP address.
std::string host_and_port(const Executor& executor) {
  const std::string& address = executor.info().bulk_address;
  return address.starts_with("unix:") ? "127.0.0.1:0" : address;
}

}  // namespace

GangAnswer place_gang(Stage& stage, std::uint64_t saved_cores, ExecutorTable& executors,
                      Effects& effects, Time now) {
  TaskSetManager& set = *stage.set();
  const Demand demand{stage, executors};
  if (const auto expiry = set.health().update(executors, now, demand.needs())) {
    wake_by(effects.wake_at, *expiry);
  }
  const std::vector<Executor*> candidates = candidates_for(set, set.health(), demand, executors);
  if (candidates.empty()) return GangAnswer::lacks_room;
  if (!demand.within_limit(set.size(), saved_cores)) return GangAnswer::saves_cores;
  std::vector<std::uint64_t> room;
  std::uint64_t all_room = 0;
  for (const Executor* executor : candidates)
    all_room += room.emplace_back(demand.room_on(*executor));
  if (all_room < set.size()) {
    if (!demand.hold_room(set.size(), candidates, executors)) return GangAnswer::lacks_room;
    stage.mark_holding();
    return GangAnswer::saves_cores;
  }

  const std::vector<Executor*> chosen = assign(set, candidates, std::move(room));
  const GangId gang = executors.next_task_id();
  std::vector<std::string> addresses;
  addresses.reserve(chosen.size());
  for (const Executor* executor : chosen) addresses.push_back(host_and_port(*executor));
  std::map<const Executor*, GrantPtr> grants;
  for (TaskIndex index = 0; index < set.size(); ++index) {
    Executor& executor = *chosen[index];
    GrantPtr& grant = grants[&executor];
    if (!grant || !grant->resources.empty()) {
      wire::GrantT made = demand.grant_on(executor);
      made.gang = gang;
      made.gang_addresses = addresses;
      grant = std::make_shared<wire::GrantT>(std::move(made));
    }
    if (!set.was_launched(index)) effects.scheduling_delays.push_back(now - set.submitted());
    stage.launch(index, executor, demand.load_on(executor), false, grant, now);
    executors.update_offer(executor);
  }
  set.retry_at(0);  // Drops the retries, none of which is pending any more.
  return GangAnswer::launched;
}

}  // namespace relight::dispatcher
