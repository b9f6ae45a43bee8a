#include "driver_process.hpp"
#include "executor_process.hpp"
#include "leaders.hpp"

namespace relight::simulation {
namespace {

/// On both sides of the timeouts.
Duration any_outage(Random& random) {
  return random.up_to(random.one_of<Duration>({10ms, 1s, 6s, 15s}));
}

/// The lease passes to a new leader once Redis is up. The old one, if it lives, serves whoever
/// follows it until it hears of that.
template <class Replica>
void elect(Cluster& cluster, Service<Replica>& service, void (Cluster::*start)(), Duration delay) {
  if (std::exchange(service.electing, true)) return;
  cluster.world.after(delay, [&cluster, &service, start] {
    service.electing = false;
    if (!cluster.redis.up) return elect(cluster, service, start, 500ms);
    Replica& deposed = service.leader();
    (cluster.*start)();
    deposed.after(any_outage(cluster.world.random) / 4, [&cluster, &deposed] {
      cluster.world.tell("{} steps down", deposed.name);
      deposed.crash(false);
    });
  });
}

template <class Replica>
void strike_leader(Cluster& cluster, Service<Replica>& service, void (Cluster::*start)()) {
  World& world = cluster.world;
  Replica& leader = service.leader();
  const bool storm = cluster.scenario.weather == Weather::storm;
  const Duration outage = any_outage(world.random);
  switch (storm ? world.random.below(4) : 0) {
    case 0:
    case 1:
      world.tell("FAULT: {} crashes", leader.name);
      leader.crash(storm && world.random.one_in(3));
      return elect(cluster, service, start, std::min<Duration>(outage, storm ? 8s : 2s));
    case 2:
      world.tell("FAULT: {} freezes for {}", leader.name, format_duration(outage));
      leader.freeze(outage);
      if (outage > 2s) elect(cluster, service, start, 2s);
      return;
    default:
      world.tell("FAULT: {} loses its lease", leader.name);
      return elect(cluster, service, start, {});
  }
}

void strike_either_leader(Cluster& cluster) {
  if (cluster.world.random.one_in(2)) {
    strike_leader(cluster, cluster.planners, &Cluster::start_planner);
  } else {
    strike_leader(cluster, cluster.dispatchers, &Cluster::start_dispatcher);
  }
}

void replace_executor(Cluster& cluster) {
  cluster.world.after(any_outage(cluster.world.random), [&cluster] { cluster.start_executor(); });
}

void drain_executor(Cluster& cluster, ExecutorProcess& executor) {
  if (executor.draining()) return;
  cluster.world.tell("FAULT: {} is told to stop", executor.name);
  executor.drain();
  replace_executor(cluster);
}

void crash_executor(Cluster& cluster, ExecutorProcess& executor) {
  cluster.world.tell("FAULT: {} crashes", executor.name);
  executor.crash(cluster.world.random.one_in(3));
  if (!executor.draining()) replace_executor(cluster);
}

void strike_redis(Cluster& cluster) {
  World& world = cluster.world;
  if (!std::exchange(cluster.redis.up, false)) return;
  const bool wiped = world.random.one_in(2);
  world.tell("FAULT: Redis goes down{}", wiped ? " and loses everything" : "");
  if (wiped) cluster.redis.fields.clear();
  world.after(any_outage(world.random), [&cluster] {
    cluster.world.tell("Redis is up");
    cluster.redis.up = true;
    PlannerProcess& planner = cluster.planners.leader();
    planner.after(cluster.world.random.up_to(500ms), [&planner] { planner.rewrite_records(); });
  });
}

std::vector<Process*> everyone(const Cluster& cluster) {
  std::vector<Process*> processes{&cluster.planners.leader(), &cluster.dispatchers.leader()};
  for (ExecutorProcess* executor : cluster.live_executors()) processes.push_back(executor);
  processes.insert(processes.end(), cluster.drivers.begin(), cluster.drivers.end());
  return processes;
}

/// Cuts one process off from some or all of the others.
void partition(Cluster& cluster) {
  World& world = cluster.world;
  const std::vector<Process*> processes = everyone(cluster);
  const Process& victim = *world.random.one_of(processes);
  const Duration outage = any_outage(world.random);
  const bool from_all = world.random.one_in(2);
  for (const Process* other : processes) {
    if (other == &victim || (!from_all && world.random.one_in(2))) continue;
    world.tell("FAULT: {} cannot reach {} for {}", victim.name, other->name,
               format_duration(outage));
    world.separate(victim, *other, outage);
  }
}

void break_link(World& world) {
  const std::vector<Connection*> connections = world.intact_connections();
  if (connections.empty()) return;
  world.tell("FAULT: a connection breaks");
  world.random.one_of(connections)->cut(world.random.one_of<Duration>({1ms, World::peer_timeout}));
}

void freeze(World& world, Process& process) {
  const Duration outage = any_outage(world.random);
  world.tell("FAULT: {} freezes for {}", process.name, format_duration(outage));
  process.freeze(outage);
}

void strike_executor(Cluster& cluster, const std::vector<ExecutorProcess*>& executors) {
  ExecutorProcess& executor = *cluster.world.random.one_of(executors);
  switch (cluster.world.random.below(10)) {
    case 0:
      for (ExecutorProcess* each : executors) crash_executor(cluster, *each);
      return;
    case 1:
    case 2:
      return drain_executor(cluster, executor);
    case 3:
    case 4:
      return freeze(cluster.world, executor);
    case 5:
      return executor.damage_a_block();
    default:
      return crash_executor(cluster, executor);
  }
}

void strike_driver(World& world, DriverProcess& driver) {
  if (!world.random.one_in(3)) return freeze(world, driver);
  world.tell("FAULT: {} crashes", driver.name);
  driver.crash(world.random.one_in(2));
}

}  // namespace

void inject_fault(Cluster& cluster) {
  Random& random = cluster.world.random;
  const std::vector<ExecutorProcess*> executors = cluster.live_executors();
  const Weather weather = cluster.scenario.weather;
  ++cluster.faults_injected;
  if (weather == Weather::failovers) return strike_either_leader(cluster);
  if (weather == Weather::drains) {
    if (!executors.empty()) drain_executor(cluster, *random.one_of(executors));
    return;
  }
  const std::uint32_t kind = random.below(20);
  if (kind < 7 && !executors.empty()) return strike_executor(cluster, executors);
  if (kind < 12) return strike_either_leader(cluster);
  if (kind < 15) return break_link(cluster.world);
  if (kind < 17) return partition(cluster);
  if (kind < 19) return strike_redis(cluster);
  strike_driver(cluster.world, *random.one_of(cluster.drivers));
}

}  // namespace relight::simulation
