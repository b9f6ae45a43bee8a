#include "executor_process.hpp"

#include <algorithm>

#include "leaders.hpp"
#include "relight/wire/needs.hpp"

namespace relight::simulation {
namespace {

executor::Settings settings_for(Cluster& cluster, ExecutorId id) {
  executor::Settings settings = cluster.scenario.executor;
  settings.self.id = id;
  settings.self.bulk_address = std::to_string(id);
  settings.self.host = fmt::format("host{}", cluster.world.random.below(3));
  settings.self.slots = cluster.world.random.between(1, 3);
  if (cluster.scenario.barriers || cluster.scenario.needs) {
    settings.self.slots = cluster.world.random.between(2, 4);
    settings.self.task_memory = cluster.world.random.one_of({6U, 8U}) * GiB;
    settings.self.resources = {{.name = "gpu", .addresses = {"0"}}};
    if (cluster.world.random.one_in(2)) settings.self.resources[0].addresses.emplace_back("1");
  }
  return settings;
}

executor::Ending ended_as(TaskId task, wire::TaskStatus status) {
  return {.outcome = {.task = task, .status = status}};
}

}  // namespace

ExecutorProcess::ExecutorProcess(Cluster& cluster, ExecutorId id)
    : Process(cluster.world, fmt::format("executor{}", id)),
      id(id),
      core(settings_for(cluster, id)),
      cluster_(cluster),
      dispatcher_(
          world, *this, cluster.dispatchers,
          {.up = [this] { core.dispatcher_up(); },
           .down = [this] { core.dispatcher_down(); },
           .accepted = [this](DispatcherProcess& to, auto session,
                              Connection& opened) { to.executor_up(session, {this, &opened}); },
           .ended = &DispatcherProcess::executor_down}) {}

ExecutorProcess::Fetched ExecutorProcess::serve(const Process& reader, const BlockId& block,
                                                std::optional<std::uint32_t> number) {
  using enum wire::FetchProblem;
  const Duration wait = world.open_at(reader, *this) - world.now;
  if (!alive()) return {.problem = unreachable, .took = world.latency()};
  if (!responsive() || wait > World::peer_timeout) {
    return {.problem = unreachable, .took = World::peer_timeout};
  }
  const Duration took = &reader == this ? Duration{} : wait + world.latency();
  const auto found = blocks_.find(block);
  if (found == blocks_.end() || (number && *number != found->second.number)) {
    return {.problem = missing, .took = took};
  }
  if (found->second.damaged) return {.problem = corrupt, .took = took};
  return {.product = found->second.product, .took = took};
}

std::optional<Partition> ExecutorProcess::map_numbered(const NodeKey& shuffle,
                                                       std::uint32_t number) const {
  const auto found = numbered_.find({shuffle, number});
  return found == numbered_.end() ? std::nullopt : std::optional{found->second};
}

void ExecutorProcess::drain() {
  draining_ = true;
  after({}, [this] { core.drain(world.now); });
}

void ExecutorProcess::damage_a_block() {
  if (blocks_.empty()) return;
  auto& [block, stored] = *std::next(blocks_.begin(), world.random.below(blocks_.size()));
  world.tell("FAULT: {}:{}.{} is damaged on {}", block.app, block.node, block.partition, name);
  stored.damaged = true;
}

std::optional<Time> ExecutorProcess::end_turn() {
  executor::Effects effects = core.flush(world.now);
  core.validate();
  for (const auto& change : effects.blocks) {
    blocks_.erase(change.id);
    if (!change.content) continue;
    blocks_[change.id] = {static_cast<const Product*>(change.content.get()), change.number};
    numbered_[{change.id.node_key(), change.number}] = change.id.partition;
  }
  world.expect(blocks_.size() == core.counters().blocks, "{} has lost track of its blocks", name);
  for (const auto& [slot, passed] : effects.passed_barriers) {
    if (const auto go_on = std::exchange(workers_.at(slot).after_barrier, {})) go_on(passed);
  }
  for (const auto& order : effects.recalls) recall(order);
  for (auto& batch : effects.batches) {
    Worker& worker = workers_[batch.slot];
    world.expect(worker.queued.empty() && !worker.running, "{} gave a busy slot a batch", name);
    worker = {batch.set, {batch.tasks.begin(), batch.tasks.end()}, batch.grant};
    check_addresses();
    // A worker that has yet to start leaves time to call even the first task back.
    after(world.random.one_in(8) ? world.random.up_to(20ms) : Duration{},
          [this, slot = batch.slot] { start_next_task(slot); });
  }
  for (const auto& order : effects.copies) copy(order);
  if (!effects.to_dispatcher.empty()) {
    send_frame(world, *dispatcher_.connection, *this, *dispatcher_.peer,
               std::move(effects.to_dispatcher),
               [&time = world.now, &to = dispatcher_.peer->core, session = dispatcher_.session](
                   const auto& message) { to.executor_message(session, message, time); });
  }
  world.expect(!effects.dropped_dispatcher, "{} dropped its dispatcher: {}", name,
               effects.dropped_dispatcher.value_or(""));
  if (effects.exit) {
    world.tell("{} exits: {}", name, *effects.exit);
    // With no peer to take its blocks in time, a drain ends as an ordinary loss.
    if (*effects.exit == "the time for draining is up") cluster_.oracle.forbids_repeats = false;
    if (dispatcher_.connection != nullptr) dispatcher_.connection->close(*this);
    crash(false);
  }
  return effects.wake_at;
}

void ExecutorProcess::start_next_task(executor::Slot slot) {
  Worker& worker = workers_.at(slot);
  if (worker.running || worker.queued.empty()) return;
  const wire::Task task = worker.queued.front();
  worker.queued.pop_front();
  worker.running = task.id();
  const bool is_piece = is_piece_stage(worker.set->stage.node);
  if (!is_piece && Behaviour::of(worker.set->plan.nodes.back()).endless) return;
  const std::uint64_t gang = worker.grant ? worker.grant->gang : 0;
  executor::Ending ending = run_task(cluster_, *this, *worker.set, task, gang);
  const std::chrono::microseconds took{ending.outcome.metrics.duration_us()};
  const bool succeeded = ending.outcome.status == wire::TaskStatus::succeeded;
  // A failover at the very end of a gang may have all its tasks run again, and a new planner does
  // not know which splits were given up, so it may try their pieces again.
  const bool runs_once = succeeded && gang == 0 && !is_piece;
  Action finish = [this, slot, task, runs_once, &worker, ending = std::move(ending)] {
    if (worker.running != task.id()) return;
    worker.running.reset();
    if (runs_once) {
      const auto [app, node] = worker.set->stage;
      cluster_.oracle.task_finished({app, node, task.partition()});
    }
    core.task_ended(slot, ending);
    // The next task may or may not find the blocks of this one stored.
    if (world.random.one_in(2)) flush();
    start_next_task(slot);
  };
  if (gang == 0 || !succeeded) return after(took, std::move(finish));
  after(took, [this, slot, task, finish] { pass_barriers(slot, task, 0, finish); });
}

void ExecutorProcess::pass_barriers(executor::Slot slot, wire::Task task, std::uint32_t round,
                                    Action finish) {
  Worker& worker = workers_.at(slot);
  if (worker.running != task.id()) return;
  const auto message_of = [round, gang = worker.grant->gang](Partition partition) {
    return fmt::format("{} {} {}", gang, round, partition);
  };
  const bool last = round == worker.set->stage.node % 3;
  const Partition tasks = worker.set->plan.nodes.back().partitions;
  worker.after_barrier = [=, this, finish = std::move(finish)](const wire::BarrierPassedT& passed) {
    for (Partition p = 0; p < tasks; ++p) {
      world.expect(passed.messages.size() == tasks && passed.messages[p] == message_of(p),
                   "{} passed a barrier without partition {}", name, p);
    }
    ++cluster_.barriers_passed;
    if (last) return after(world.random.up_to(50us), finish);
    after(world.random.up_to(cluster_.scenario.task_time),
          [=, this] { pass_barriers(slot, task, round + 1, finish); });
  };
  core.barrier_reached(slot,
                       {.round = round, .message = message_of(task.partition()), .last = last});
}

void ExecutorProcess::check_addresses() const {
  std::map<std::string, std::uint32_t> shares;
  for (const auto& [slot, worker] : workers_) {
    if (!worker.grant || (!worker.running && worker.queued.empty())) continue;
    for (const wire::ResourceT& resource : worker.grant->resources) {
      for (const std::string& address : resource.addresses) {
        world.expect((shares[address] += resource.share) <= wire::whole_address,
                     "{} has given GPU {} away twice", name, address);
      }
    }
  }
}

void ExecutorProcess::recall(const executor::Effects::Recall& recall) {
  Worker& worker = workers_.at(recall.slot);
  std::vector<executor::Ending> endings;
  for (const TaskId task : recall.tasks) {
    if (std::erase_if(worker.queued, [&](const wire::Task& one) { return one.id() == task; }) > 0) {
      endings.push_back(ended_as(task, wire::TaskStatus::returned));
    }
  }
  after(world.random.up_to(50us), [this, recall, &worker, endings = std::move(endings)] {
    for (const executor::Ending& ending : endings) core.task_ended(recall.slot, ending);
    if (!recall.kill || std::ranges::count(recall.tasks, worker.running) == 0) return;
    // The rest of the batch goes with the worker.
    core.task_ended(recall.slot, ended_as(*worker.running, wire::TaskStatus::killed));
    worker.running.reset();
    for (const wire::Task& task : std::exchange(worker.queued, {})) {
      core.task_ended(recall.slot, ended_as(task.id(), wire::TaskStatus::returned));
    }
  });
}

void ExecutorProcess::copy(const executor::Effects::Copy& order) {
  const Fetched fetched = cluster_.executor_at(order.address).serve(*this, order.block.id);
  const bool right = fetched.product != nullptr && fetched.product->digest == order.block.digest;
  after(fetched.took, [this, block = order.block, copied = right ? fetched.product : nullptr] {
    core.copy_ended(block, as_content(copied));
  });
}

}  // namespace relight::simulation
