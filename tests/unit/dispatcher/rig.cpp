#include "rig.hpp"

#include <algorithm>
#include <numeric>

namespace relight::dispatcher {

void Rig::TearDown() {
  for (const AppId app : apps_) order(wire::EndAppT{.app = app});
  for (auto& [id, peer] : peers) {
    while (peer.session != 0 && !peer.tasks.empty()) end(id, TaskStatus::killed);
  }
  const Counters left = core.counters();
  EXPECT_EQ(left.apps + left.task_sets + left.launched_tasks + left.backlog, 0);
}

void Rig::turn() {
  Effects effects = core.flush(now);
  core.validate();
  wake_at = effects.wake_at;
  for (auto& frame : effects.to_planner) {
    to_planner.insert(to_planner.end(), frame.begin(), frame.end());
  }
  for (auto& [session, messages, plan] : effects.to_executors) {
    if (plan) {
      shared_plans.push_back(plan);
      wire::attach_plan(messages, *plan);
    }
    const auto is_it = [to = session](const auto& peer) { return peer.second.session == to; };
    Peer& peer = std::find_if(peers.begin(), peers.end(), is_it)->second;
    peer.received.insert(peer.received.end(), messages.begin(), messages.end());
    for (const auto& launch : all<wire::LaunchTasksT>(messages)) {
      for (const auto& task : launch.tasks)
        peer.tasks.push_back({launch.stage, launch.set, task, launch.grant});
    }
  }
  for (const auto* drops : {&effects.dropped_planners, &effects.dropped_executors}) {
    dropped.insert(dropped.end(), drops->begin(), drops->end());
  }
}

void Rig::connect_planner(Epoch epoch) {
  to_planner.clear();
  core.planner_up(planner = ++sessions_, now);
  order(wire::PlannerHelloT{.epoch = epoch});
}

void Rig::order(wire::ToDispatcher message) {
  core.planner_message(planner, std::move(message), now);
  turn();
}

void Rig::submit(const Set& set) {
  apps_.push_back(set.app);
  order(wire::StartAppT{.app = set.app, .program = "program"});
  std::vector<Partition> every(set.tasks);
  std::iota(every.begin(), every.end(), 0);
  order(wire::SubmitTaskSetT{
      .stage = {set.app, set.node},
      .set = ++sets_,
      .plan = set.plan,
      .policy = wire::encode_table(set.policy),
      .priority = set.priority,
      .partitions = set.only.empty() ? every : set.only,
      .preferred = set.preferred,
      .preferred_bytes = set.preferred_bytes,
      .first_attempt = set.first_attempt,
      .reports_seen = all<wire::TasksEndedT>(to_planner).size() - set.reports_unseen,
      .excluded = set.excluded});
}

void Rig::join(ExecutorId id, std::uint32_t slots, const std::string& host) {
  Peer& peer = peers[id];
  core.executor_up(peer.session = ++sessions_, now);
  wire::ExecutorHelloT hello;
  hello.executor.push_back({.id = id,
                            .host = host.empty() ? std::to_string(id) : host,
                            .slots = slots,
                            .task_memory = peer.task_memory,
                            .resources = peer.resources});
  for (const Launched& one : peer.tasks) {
    hello.running.push_back(
        {.stage = one.stage, .set = one.set, .tasks = {one.task}, .grant = one.grant});
  }
  report(id, hello);
  for (const auto& asked : all<wire::TakeInventoryT>(peer.received)) {
    report(id, wire::InventoryT{.round = asked.round, .last = true});
  }
}

void Rig::lose(ExecutorId id) {
  core.executor_down(std::exchange(peers.at(id).session, 0), "it vanished", now);
  turn();
}

void Rig::report(ExecutorId id, wire::FromExecutor message) {
  core.executor_message(peers.at(id).session, std::move(message), now);
  turn();
}

wire::TasksEndedT Rig::end(ExecutorId id, TaskStatus status, Duration took, Duration fetch_wait) {
  const Launched ended = peers.at(id).tasks.at(0);
  peers.at(id).tasks.pop_front();
  wire::TasksEndedT message{.stage = ended.stage, .set = ended.set};
  message.outcomes.push_back({.task = ended.task.id(),
                              .partition = ended.task.partition(),
                              .status = status,
                              .metrics = {0, to_micros(took), 0, 0, 0, 0},
                              .error = "boom",
                              .result = {{}},
                              .fetch_wait_us = to_micros(fetch_wait)});
  report(id, message);
  return message;
}

void Rig::return_recalled(ExecutorId id) {
  auto& tasks = peers.at(id).tasks;
  for (const auto& recall : all<wire::RecallTasksT>(peers.at(id).received)) {
    for (const TaskId task : recall.tasks) {
      const auto found = std::find_if(tasks.begin(), tasks.end(),
                                      [&](const Launched& one) { return one.task.id() == task; });
      if (recall.kill || found == tasks.end()) continue;
      std::rotate(tasks.begin(), found, found + 1);
      end(id, TaskStatus::returned);
    }
  }
}

void Rig::wait(Duration duration) {
  const Time until = now + duration;
  while (wake_at && *wake_at <= until) {
    now = *wake_at;
    turn();
  }
  now = until;
}

std::vector<Partition> Rig::partitions_on(ExecutorId id) {
  std::vector<Partition> partitions;
  for (const Launched& one : peers.at(id).tasks) partitions.push_back(one.task.partition());
  return partitions;
}

std::vector<NodeId> Rig::nodes_on(ExecutorId id) {
  std::vector<NodeId> nodes;
  for (const Launched& one : peers.at(id).tasks) nodes.push_back(one.stage.node);
  return nodes;
}

bool Rig::is_killed(ExecutorId id) {
  const auto recalls = all<wire::RecallTasksT>(peers.at(id).received);
  return !recalls.empty() && recalls.back().kill &&
         recalls.back().tasks.front() == peers.at(id).tasks.at(0).task.id();
}

std::vector<SetEnd> Rig::ends() const {
  std::vector<SetEnd> found;
  for (const auto& ended : all<wire::TaskSetEndedT>(to_planner)) found.push_back(ended.end);
  return found;
}

}  // namespace relight::dispatcher
