#include "harness.hpp"

#include "relight/core/hash.hpp"
#include "relight/wire/locations.hpp"

namespace relight::planner {
namespace {

wire::ExecutorInfoT executor_info(ExecutorId id) {
  return {.id = id, .bulk_address = "host" + std::to_string(id), .slots = 2, .disk_budget = GiB};
}

/// The executors of these tests number each block by its partition.
ExecutorId holder_in(const wire::StagePlanT& plan, NodeId node, Partition partition) {
  for (const wire::LocationsT& locations : plan.locations) {
    if (locations.node != node) continue;
    for (const wire::HeldMaps& run : locations.runs) {
      if (partition - run.maps().first_number() >= run.maps().count()) continue;
      return plan.executors.at(run.holder());
    }
    const auto number = wire::holder_number(locations, partition);
    if (number != 0) return plan.executors.at(number - 1);
  }
  return 0;
}

wire::BlockInfoT make_block(BlockId id, std::vector<Read> reads, const Attempt& attempt) {
  wire::BlockInfoT block{.id = id,
                         .digest = combine(id.partition, attempt.content),
                         .bytes = MiB,
                         .reads = std::move(reads),
                         .segment_sizes = attempt.segment_sizes,
                         .number = id.partition,
                         .large_segments = attempt.large_segments};
  for (const Read& read : block.reads) block.digest = combine(block.digest, read.digest);
  if (!attempt.update.empty())
    block.accumulator_updates.push_back({.accumulator = 1, .value = attempt.update});
  return block;
}

}  // namespace

void PlannerTest::SetUp() {
  executors = {{1, {}}, {2, {}}, {3, {}}};
  take_over();
  connect_dispatcher();
  connect_driver();
}

void PlannerTest::TearDown() {
  planner->driver_down(session, now);
  wait(30s);
  const Counters left = planner->counters();
  EXPECT_EQ(left.apps + left.nodes + left.blocks + left.shuffle_bytes + left.cached_bytes, 0);
  EXPECT_FALSE(redis.contains("planner:blocks:" + to_hex(the_app)));
  EXPECT_FALSE(wake_at_) << "an idle planner sets no timer";
}

NodeId PlannerTest::define(wire::NodeT node) {
  if (node.id == 0) node.id = ++last_node_;
  node.name = "step";
  node.call_site = "main.cpp:" + std::to_string(node.id);
  nodes[node.id] = node;
  planner->driver_message(session, wire::DefineNodesT{.nodes = {node}}, now);
  return node.id;
}

NodeId PlannerTest::source(Partition partitions) { return define({.partitions = partitions}); }

NodeId PlannerTest::child(const std::vector<NodeId>& parents, NodeKind kind) {
  wire::NodeT node{.kind = static_cast<std::uint8_t>(kind)};
  for (const NodeId id : parents) {
    const wire::NodeT& parent = nodes.at(id);
    const bool wide = parent.segments > 0;
    node.partitions = wide ? parent.segments : parent.partitions;
    node.edges.push_back({id, wide ? Mapping::shuffle : Mapping::same});
  }
  return define(node);
}

NodeId PlannerTest::shuffle(NodeId parent, Partition segments) {
  if (nodes.at(parent).segments > 0) parent = child({parent});
  return define({.kind = static_cast<std::uint8_t>(NodeKind::shuffle),
                 .partitions = nodes.at(parent).partitions,
                 .segments = segments,
                 .edges = {{parent}}});
}

NodeId PlannerTest::cache(NodeId node, bool cached) {
  nodes.at(node).cached = cached;
  return define(nodes.at(node));
}

void PlannerTest::cut(NodeId id, bool to_checkpoint) {
  wire::NodeT node = nodes.at(id);
  node.edges.clear();
  node.cut = true;
  if (to_checkpoint) node.checkpoint.resize(node.partitions);
  define(node);
  flush();
}

NodeId PlannerTest::submit(NodeId dataset, wire::SubmitJobT job) {
  job.node = child({dataset}, NodeKind::result);
  job.number = next_job_++;
  jobs_[job.node].request = job;
  tell(job);
  return job.node;
}

void PlannerTest::end(NodeId job, wire::JobState state) {
  jobs_.erase(job);
  nodes.erase(job);
  tell(wire::EndJobT{.node = job, .state = state, .error = errors_[job]});
}

std::vector<Read> PlannerTest::read_inputs(const wire::StagePlanT& plan, const wire::NodeT& node,
                                           Partition partition, const Attempt& attempt,
                                           wire::OutcomeT& outcome) {
  std::vector<Read> reads;
  for (const Edge& edge : node.edges) {
    const wire::NodeT& parent = *std::find_if(plan.nodes.begin(), plan.nodes.end(),
                                              [&](const auto& n) { return n.id == edge.parent; });
    const auto fetch = [&](Partition p) {
      return executors.at(holder_in(plan, parent.id, p)).blocks.at({the_app, parent.id, p}).digest;
    };
    if (edge.mapping == Mapping::shuffle) {
      Read& read = reads.emplace_back(Read{.node = parent.id});
      for (Partition p = 0; p < parent.partitions; ++p) read.digest += shuffle_term(p, fetch(p));
    } else if (!parent.cached) {
      const auto inner = read_inputs(plan, parent, partition, attempt, outcome);
      reads.insert(reads.end(), inner.begin(), inner.end());
    } else if (!parent.barrier && holder_in(plan, parent.id, partition) != 0) {
      reads.push_back({parent.id, partition, fetch(partition)});
    } else {
      auto inner = read_inputs(plan, parent, partition, attempt, outcome);
      outcome.blocks.push_back(make_block({the_app, parent.id, partition}, inner, attempt));
      reads.push_back({parent.id, partition, outcome.blocks.back().digest});
    }
  }
  return reads;
}

wire::TasksEndedT PlannerTest::compute(NodeId stage, Partition partition, const Attempt& attempt) {
  const wire::StagePlanT plan = plan_of(stage);
  wire::OutcomeT outcome{.partition = partition};
  const auto computed = std::ranges::find(plan.nodes, served_stage(stage), &wire::NodeT::id);
  const auto reads = read_inputs(plan, *computed, partition, attempt, outcome);
  if (plan.nodes.back().segments > 0) {
    outcome.blocks.push_back(make_block({the_app, stage, partition}, reads, attempt));
  } else {
    outcome.result.push_back(
        {.partition = partition, .block_bytes = attempt.large_result ? MiB : 0, .reads = reads});
  }
  Holdings& holdings = executors.at(attempt.on);
  for (const wire::BlockInfoT& block : outcome.blocks) holdings.blocks[block.id] = block;
  wire::TasksEndedT ended{.executor = attempt.on,
                          .stage = {the_app, stage},
                          .set = set_of(stage).set,
                          .outcomes = {outcome}};
  if (!outcome.result.empty()) holdings.results.push_back(ended);
  return ended;
}

void PlannerTest::run(NodeId stage, Partition partition, const Attempt& attempt) {
  hear(compute(stage, partition, attempt));
}

void PlannerTest::finish(NodeId stage, std::uint64_t content) {
  const wire::SubmitTaskSetT set = set_of(stage);
  for (const Partition partition : set.partitions) {
    ExecutorId executor = 1 + partition % 3;
    if (!executors.contains(executor)) executor = executors.begin()->first;
    planner->dispatcher_message(compute(stage, partition, {executor, content}), now);
  }
  hear(wire::TaskSetEndedT{.stage = set.stage, .set = set.set});
}

wire::TasksEndedT PlannerTest::fetch_failure(NodeId stage, BlockId block, ExecutorId holder,
                                             wire::FetchProblem problem) {
  wire::OutcomeT outcome{.status = wire::TaskStatus::fetch_failed};
  outcome.fetch_failure.push_back({.block = block, .holder = holder, .problem = problem});
  return {
      .executor = 1, .stage = {the_app, stage}, .set = set_of(stage).set, .outcomes = {outcome}};
}

void PlannerTest::fail_fetch(NodeId stage, NodeId shuffle, Partition map,
                             wire::FetchProblem problem) {
  const ExecutorId holder = holder_in(plan_of(stage), shuffle, map);
  planner->dispatcher_message(fetch_failure(stage, {the_app, shuffle, map}, holder, problem), now);
  end_set(stage, wire::SetEnd::fetch_failed);
}

void PlannerTest::end_set(NodeId stage, wire::SetEnd end) {
  hear(wire::TaskSetEndedT{.stage = {the_app, stage},
                           .set = set_of(stage).set,
                           .end = end,
                           .partition = 1,
                           .failures = 4,
                           .error = "no such file"});
}

void PlannerTest::join(ExecutorId executor) {
  executors[executor];
  hear(wire::ExecutorJoinedT{.executor = {executor_info(executor)}});
  report(executor);
}

void PlannerTest::lose(ExecutorId executor) {
  executors.erase(executor);
  hear(wire::ExecutorLostT{.executor = executor, .reason = "killed"});
}

void PlannerTest::connect_driver() {
  planner->driver_up(++session, now);
  tell(wire::OpenAppT{.app = the_app, .name = "test"});
  for (const auto& [id, node] : nodes) tell(wire::DefineNodesT{.nodes = {node}});
  for (const auto& [id, job] : jobs_) {
    wire::SubmitJobT request = job.request;
    for (const auto& [partition, result] : job.results) {
      request.held.push_back(partition);
      request.held_reads.insert(request.held_reads.end(), result.reads.begin(), result.reads.end());
    }
    tell(request);
  }
  tell(wire::ReconciledT{});
}

void PlannerTest::connect_dispatcher() {
  planner->dispatcher_up(now);
  wire::RosterT roster;
  for (const auto& [id, holdings] : executors) roster.executors.push_back(executor_info(id));
  hear(roster);
  for (const auto& [id, holdings] : executors) report(id);
}

void PlannerTest::report(ExecutorId executor) {
  const Holdings& holdings = executors.at(executor);
  wire::InventoryT inventory{.executor = executor, .results = holdings.results, .last = true};
  if (!holdings.blocks.empty()) inventory.apps = {the_app};
  for (const auto& [id, block] : holdings.blocks) inventory.blocks.push_back(block);
  hear(inventory);
}

void PlannerTest::take_over() {
  Takeover takeover{.epoch = ++epoch_,
                    .incarnation = mix(epoch_),
                    .now = now,
                    .wall_clock_us = 1 + to_micros(now - Time{})};
  for (const auto& [key, hash] : redis) {
    for (const auto& [field, value] : hash) takeover.records.push_back({key, field, value});
  }
  planner.emplace(settings, takeover);
  orders_.clear();
  news_.clear();
}

void PlannerTest::wait(Duration duration) {
  const Time until = now + duration;
  flush();
  while (wake_at_ && *wake_at_ <= until) {
    now = std::max(now, *wake_at_);
    flush();
  }
  now = until;
}

void PlannerTest::tell(wire::FromDriver message) {
  planner->driver_message(session, std::move(message), now);
  flush();
}

void PlannerTest::hear(wire::FromDispatcher message) {
  planner->dispatcher_message(std::move(message), now);
  flush();
}

void PlannerTest::flush() {
  planner->validate();
  const Effects effects = planner->flush(now);
  planner->validate();
  wake_at_ = effects.wake_at;
  dropped.insert(dropped.end(), effects.dropped_drivers.begin(), effects.dropped_drivers.end());
  for (const auto& line : effects.log) log.push_back(line.text);
  for (const auto& frame : effects.to_dispatcher) {
    for (const auto& order : frame) obey(order);
  }
  for (const auto& frame : effects.to_drivers) {
    for (const auto& message : frame.messages) note(message);
  }
  for (const Write& write : effects.writes) {
    auto& hash = redis[write.key];
    hash.erase(write.field);
    if (write.value) hash[write.field] = *write.value;
    if (hash.empty() || write.field.empty()) redis.erase(write.key);
  }
}

void PlannerTest::obey(const wire::ToDispatcher& order) {
  orders_.push_back(order);
  if (const auto* set = std::get_if<wire::SubmitTaskSetT>(&order)) sets_[set->stage.node] = *set;
}

void PlannerTest::note(const wire::ToDriver& message) {
  news_.push_back(message);
  if (const auto* batch = std::get_if<wire::ResultsT>(&message)) {
    for (const wire::ResultT& result : batch->results) {
      EXPECT_TRUE(jobs_.at(batch->node).results.emplace(result.partition, result).second ||
                  result.block_bytes != 0);
    }
  } else if (const auto* recall = std::get_if<wire::RecallResultsT>(&message)) {
    if (nodes.at(recall->node).pinned) return;
    jobs_.at(recall->node).results.clear();
  } else if (const auto* failure = std::get_if<wire::JobFailedT>(&message)) {
    errors_[failure->node] = failure->error;
  }
}

PlannerTest::Submitted PlannerTest::submitted() {
  Submitted sets;
  for (const auto& set : orders<wire::SubmitTaskSetT>()) sets[set.stage.node] = set.partitions;
  return sets;
}

wire::StagePlanT PlannerTest::plan_of(NodeId stage) {
  return wire::decode_table<wire::StagePlanT>(set_of(stage).plan);
}

std::vector<NodeId> PlannerTest::planned_nodes(NodeId stage) {
  std::vector<NodeId> ids;
  for (const wire::NodeT& node : plan_of(stage).nodes) ids.push_back(node.id);
  return ids;
}

std::vector<NodeId> PlannerTest::stopped() {
  std::vector<NodeId> ids;
  for (const auto& stop : orders<wire::StopStageT>()) ids.push_back(stop.stage.node);
  return ids;
}

Partitions PlannerTest::results(NodeId job) {
  Partitions partitions;
  for (const auto& [partition, result] : jobs_.at(job).results) partitions.push_back(partition);
  return partitions;
}

}  // namespace relight::planner
