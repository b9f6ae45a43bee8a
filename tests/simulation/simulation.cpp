#include "simulation.hpp"

#include <algorithm>

#include "driver_process.hpp"
#include "executor_process.hpp"
#include "leaders.hpp"

namespace relight::simulation {
namespace {

constexpr std::uint64_t max_steps = 2'000'000;
constexpr Duration longest_run = 2h;
/// Longer than any outage, and the timeouts that follow it.
constexpr Duration settling_time = 2min;

void choose_awkward_settings(Scenario& scenario, Random& random) {
  const auto sometimes = [&]<class T>(T& setting, std::type_identity_t<T> awkward) {
    if (random.one_in(4)) setting = awkward;
  };
  sometimes(scenario.planner.cleanup_delay, random.one_of<Duration>({0s, 1s}));
  sometimes(scenario.planner.record_delay, random.one_of<Duration>({0s, 5s}));
  if (random.one_in(2)) scenario.planner.min_split_bytes = 1;
  sometimes(scenario.dispatcher.queue_time, random.one_of<Duration>({0s, 1s}));
  sometimes(scenario.dispatcher.max_queue_depth, 2);
  sometimes(scenario.dispatcher.max_short_tasks, 1);
  sometimes(scenario.dispatcher.max_copied_plan_bytes, 0);
  sometimes(scenario.dispatcher.locality_wait, 0s);
  sometimes(scenario.dispatcher.exclusion_wait, 1ms);
  sometimes(scenario.dispatcher.speculation_quantile, 0.1);
  sometimes(scenario.dispatcher.speculation_minimum, 0s);
  sometimes(scenario.executor.batch_tasks, random.between(1, 2));
  if (scenario.weather != Weather::storm) return;
  sometimes(scenario.planner.executor_wait, 0s);
  sometimes(scenario.planner.driver_grace, 1ms);
  sometimes(scenario.planner.takeover_grace, 1ms);
  sometimes(scenario.executor.drain_timeout, 5ms);
  sometimes(scenario.executor.kept_result_bytes, 0);
}

void run_jobs(Cluster& cluster) {
  World& world = cluster.world;
  const Scenario& scenario = cluster.scenario;
  while (!std::ranges::all_of(cluster.drivers, &DriverProcess::finished)) {
    world.expect(world.step(Time{longest_run}), "a job hangs");
    world.expect(world.steps < max_steps, "a job never ends");
    if (cluster.faults_injected < scenario.faults && world.random.one_in(scenario.fault_distance)) {
      inject_fault(cluster);
    }
  }
}

void settle(World& world) {
  const Time until = world.now + settling_time;
  while (world.step(until)) world.expect(world.steps < max_steps, "the cluster never rests");
  world.now = until;
}

/// Applications that are still open may have left nothing but their names.
void expect_no_leak(Cluster& cluster, std::uint64_t open_apps) {
  World& world = cluster.world;
  const planner::Counters planner = cluster.planners.leader().core.counters();
  world.expect(
      planner.apps == open_apps && planner.nodes + planner.running_jobs + planner.blocks == 0,
      "the planner leaks: {} applications, {} nodes, {} jobs, {} blocks", planner.apps,
      planner.nodes, planner.running_jobs, planner.blocks);
  const dispatcher::Counters dispatcher = cluster.dispatchers.leader().core.counters();
  world.expect(dispatcher.apps <= open_apps && dispatcher.stages + dispatcher.launched_tasks == 0,
               "the dispatcher leaks: {} applications, {} stages, {} tasks", dispatcher.apps,
               dispatcher.stages, dispatcher.launched_tasks);
  const std::vector<ExecutorProcess*> executors = cluster.live_executors();
  for (const ExecutorProcess* executor : executors) {
    const executor::Counters held = executor->core.counters();
    world.expect(held.apps <= open_apps &&
                     held.task_sets + held.tasks + held.kept_results + held.blocks == 0,
                 "{} leaks: {} applications, {} sets, {} tasks, {} results, {} blocks",
                 executor->name, held.apps, held.task_sets, held.tasks, held.kept_results,
                 held.blocks);
  }
  world.expect(planner.executors == executors.size() && dispatcher.executors == executors.size(),
               "the services disagree on the executors");
  const auto records = std::ranges::count_if(cluster.redis.fields, [](const auto& field) {
    const std::string& key = field.first.first;
    // The history stays.
    return !key.ends_with(":jobs") && !key.ends_with(":apps") && !key.ends_with(":clock");
  });
  world.expect(records == std::ssize(executors), "Redis has {} records for {} executors", records,
               executors.size());
}

}  // namespace

Scenario::Scenario(Random& random)
    : weather(random.one_in(4) ? random.one_of({Weather::calm, Weather::failovers,
                                                Weather::failovers, Weather::drains})
                               : Weather::storm),
      default_caps(weather != Weather::storm || random.one_in(2)),
      tight_disk(weather == Weather::storm && random.one_in(4)),
      unstable_data(weather == Weather::storm && random.one_in(2)),
      executors(random.between(1, 4)),
      drivers(random.one_of({1, 1, 2, 3})),
      max_partitions(random.one_of({2, 3, 4, 6, 20})),
      faults(weather == Weather::calm ? 0 : random.between(1, 10)),
      fault_distance(random.one_of({10, 40, 150})),
      task_time(random.one_of<Duration>({20us, 1ms, 10ms, 300ms})),
      redis_lag(random.one_of<Duration>({100us, 300ms})),
      barriers(random.one_in(3)),
      needs(random.one_in(4)) {
  executor.self.disk_budget = tight_disk ? 25 * MiB : 1000 * GiB;
  if (!default_caps) {
    dispatcher.max_failures = 20;
    planner.max_consecutive_attempts = 50;
  }
  choose_awkward_settings(*this, random);
}

wire::NeedsT any_needs(Random& random) {
  wire::NeedsT needs{.cpus = random.one_of({0U, 1U, 2U}),
                     .memory = random.one_of({0U, 0U, 1U, 4U, 99U}) * GiB};
  if (random.one_in(2))
    needs.resources.push_back({.name = "gpu", .amount = random.one_of({0.5, 1.0})});
  return needs;
}

void Cluster::start_planner() {
  planners.replicas.push_back(&world.spawn<PlannerProcess>(*this, planners.replicas.size() + 1));
  world.tell("{} leads", planners.leader().name);
}

void Cluster::start_dispatcher() {
  const Epoch epoch = dispatchers.replicas.size() + 1;
  dispatchers.replicas.push_back(&world.spawn<DispatcherProcess>(*this, epoch));
  world.tell("{} leads", dispatchers.leader().name);
}

void Cluster::start_executor() {
  executors.push_back(&world.spawn<ExecutorProcess>(*this, executors.size() + 1));
}

std::vector<ExecutorProcess*> Cluster::live_executors() const {
  std::vector<ExecutorProcess*> live = executors;
  std::erase_if(live, [](const ExecutorProcess* executor) { return !executor->alive(); });
  return live;
}

Summary simulate(std::uint64_t seed, bool tell_story) {
  Cluster cluster{seed, tell_story};
  World& world = cluster.world;
  const Scenario& scenario = cluster.scenario;
  constexpr std::array weathers{"calm", "failovers", "drains", "storm"};
  world.tell("seed {}: {}{}{}", seed, weathers.at(static_cast<std::size_t>(scenario.weather)),
             scenario.tight_disk ? ", tight disks" : "",
             scenario.default_caps ? "" : ", high caps");
  cluster.oracle.forbids_repeats = scenario.weather != Weather::storm;
  cluster.start_dispatcher();
  cluster.start_planner();
  while (cluster.executors.size() < scenario.executors) cluster.start_executor();
  settle(world);
  for (AppId app = 1; app <= scenario.drivers; ++app) {
    cluster.drivers.push_back(&world.spawn<DriverProcess>(cluster, app));
  }

  run_jobs(cluster);
  for (DriverProcess* driver : cluster.drivers) driver->release_everything();
  settle(world);
  expect_no_leak(cluster, std::ranges::count_if(cluster.drivers, &Process::alive));
  for (DriverProcess* driver : cluster.drivers) driver->close();
  settle(world);
  expect_no_leak(cluster, 0);
  return {world.steps,
          cluster.faults_injected,
          cluster.jobs_succeeded,
          cluster.jobs_out_of_retries,
          cluster.local_checkpoints_lost,
          cluster.partitions_from_pieces,
          cluster.barriers_passed,
          world.random.next()};
}

}  // namespace relight::simulation
