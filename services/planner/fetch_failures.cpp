#include "planner/steps.hpp"

namespace relight::planner {
namespace {

using wire::FetchProblem;

std::string describe(FetchProblem problem) {
  if (problem == FetchProblem::unreachable) return "it cannot be reached";
  return problem == FetchProblem::corrupt ? "the block is corrupt" : "the block is missing";
}

/// Its blocks count as lost, except those that could not be computed again.
void write_off_executor(State& state, const Executor& holder) {
  const std::string why = describe(holder) + " could not be reached";
  for (const BlockId& id : std::vector(holder.blocks.begin(), holder.blocks.end())) {
    App& app = state.apps.at(id.app);
    Node& node = app.nodes.at(id.node);
    if (!node.definition.cut) lose_block(state, app, node, id.partition, why);
  }
}

void write_off_blocks(State& state, App& app, Node& node, PartitionRange partitions,
                      ExecutorId holder, const std::string& why) {
  for (Partition partition = partitions.begin; partition < partitions.end; ++partition) {
    if (node.holder(partition) != holder) continue;
    state.out.drop_block(holder, {app.id, node.id(), partition}, node.blocks[partition].digest);
    lose_block(state, app, node, partition, why);
  }
}

}  // namespace

void note_unfetched_copy(State& state, App& app, const wire::TasksEndedT& report,
                         const wire::BlockInfoT& made) {
  Node* node = find(app.nodes, made.id.node);
  const Partition partition = made.id.partition;
  if (node == nullptr || !node->is(NodeKind::data) || node->definition.cut) return;
  const ExecutorId holder = node->holder(partition);
  if (holder == 0 || holder == report.executor) return;
  const Block& block = node->blocks[partition];
  const Tick planned_at = report.set - state.incarnation;
  if (block.digest == made.digest || block.since > planned_at || planned_at > state.tick) return;
  write_off_blocks(state, app, *node, {partition, partition + 1}, holder,
                   describe(state.executors.at(holder)) + " did not serve a cached partition");
}

void fetch_failed(State& state, App& app, const wire::TasksEndedT& report,
                  const wire::OutcomeT& outcome) {
  ++state.counters.fetch_failures;
  const wire::FetchFailureT& failure = outcome.fetch_failure.front();
  const Partition partition = failure.block.partition;
  Node* source = find(app.nodes, failure.block.node);
  const Block* block = source != nullptr ? source->block(partition) : nullptr;
  const Executor* holder = find(state.executors, failure.holder);
  const std::string why = fmt::format(
      "partition {} could not fetch block {} of {} from {}: {}", outcome.partition, partition,
      source != nullptr ? describe(*source) : std::to_string(failure.block.node),
      holder != nullptr ? describe(*holder) : "an executor that is gone",
      describe(failure.problem));
  // A set of an earlier planner counts as recent: its id gives a tick far in the future.
  const Tick planned_at = report.set - state.incarnation;
  const bool unreachable = failure.problem == FetchProblem::unreachable;
  const bool current = failure.holder != 0 && block != nullptr && block->holder == failure.holder &&
                       block->since <= planned_at &&
                       !(unreachable && isolated_since(state, report.executor, planned_at));
  const bool replaceable = current && !source->definition.cut;

  bool not_the_first = false;
  if (Stage* stage = find(app.stages, report.stage.node)) {
    Stage::BadInput& bad = stage->bad_input;
    // Old damage is finite, so it is progress to find more of it.
    const bool old_damage = replaceable && block->since < bad.first_found_at;
    if (current && bad.first_found_at == 0) bad.first_found_at = ++state.tick;
    not_the_first = replaceable && !bad.holders.insert(failure.holder).second;
    const bool worked_around = not_the_first && unreachable &&
                               isolate(state, report.stage, report.executor, failure.holder);
    const bool counts =
        failure.holder == 0 || (current && !holder->info.draining && !old_damage && !worked_around);
    (counts ? stage->attempt.faulted : stage->attempt.excused) = true;
    if (counts) stage->attempt.trouble = why;
  }
  if (!current) return;
  if (unreachable) return write_off_executor(state, *holder);
  // One bad block may be chance. After two, each further one would cost an attempt to find.
  write_off_blocks(state, app, *source,
                   not_the_first ? PartitionRange{0, source->partitions()}
                                 : PartitionRange{partition, partition + 1},
                   failure.holder, why);
}

}  // namespace relight::planner
