// The part of the StageScheduler that has skewed partitions computed in pieces.
//
// Pieces only save time. A task that reads them reports their reads and accumulator updates as its
// own, so the BlockTracker and the driver never hear of them. Whatever goes wrong with them, the
// split can be given up, and the stage's own tasks then compute their partitions whole.

#include <algorithm>

#include "planner/skew.hpp"
#include "planner/stage_plan.hpp"
#include "planner/stage_scheduler.hpp"

namespace relight::planner {

bool StageScheduler::awaits_pieces(const Pipeline& pipeline, const Stage& stage) {
  const NodeId id = pipeline.last().id;
  Split* split = plan_split(pipeline, stage);
  if (split == nullptr) return false;
  std::erase_if(split->pieces,
                [&](const auto& entry) { return !blocks_.are_current(id, entry.second.reads); });
  std::vector<Partition> tasks = needed_pieces(pipeline, *split);
  std::erase_if(tasks, [&](Partition task) { return split->pieces.contains(task); });
  if (tasks.empty()) return false;

  StageAttempts& attempts = split->attempts;
  std::string outdated = why_outdated(id, attempts.plan());
  if (attempts.live() && outdated.empty()) return true;
  if (const auto error = attempts.prepare_next(tasks.size(), /*lost_output=*/attempts.count() > 0,
                                               std::move(outdated), env_.settings)) {
    give_up_split(id, "its pieces " + *error);
    return false;
  }
  submit_pieces(pipeline, stage, *split, std::move(tasks));
  return true;
}

/// Null unless the stage is split. The choice is made once, for as long as the stage is needed.
Split* StageScheduler::plan_split(const Pipeline& pipeline, const Stage& stage) {
  const NodeId id = pipeline.last().id;
  const Node* node = find_split_node(pipeline);
  if (Split* split = lookup(splits_, id); split != nullptr && split->node != 0) {
    if (node == nullptr || node->id != split->node) give_up_split(id, "its lineage has changed");
    return split->given_up ? nullptr : split;
  }
  if (node == nullptr) return nullptr;
  auto skewed = find_skewed_partitions(pipeline, stage.policy, blocks_, members_, env_.settings);
  if (std::ranges::none_of(skewed,
                           [&](auto& one) { return computes(pipeline, one.partition()); })) {
    return nullptr;
  }
  for (const wire::SkewedPartition& one : skewed) {
    env_.out.log(log::Level::info,
                 fmt::format("splitting partition {} of stage {} of application {}, which reads "
                             "{}, into {} pieces",
                             one.partition(), pipeline.last().describe(), to_hex(app_.id),
                             format_bytes(one.bytes()), one.pieces()));
  }
  history_.stage_split({app_.id, id}, skewed);
  Split& split = splits_[id];
  split.node = node->id;
  split.partitions = std::move(skewed);
  return &split;
}

/// Whether the stage lacks the partition, and its task would find it in no cache on its way.
bool StageScheduler::computes(const Pipeline& pipeline, Partition partition) const {
  const auto has_it = [&](const Pipeline::Step& step) {
    return step.node->cached && blocks_.at(step.node->id).holder(partition) != 0;
  };
  return is_missing(pipeline.last().id, partition) && std::ranges::none_of(pipeline.steps, has_it);
}

/// Their tasks, by partition and then by index.
std::vector<Partition> StageScheduler::needed_pieces(const Pipeline& pipeline,
                                                     const Split& split) const {
  std::vector<Partition> tasks;
  for (const wire::SkewedPartition& one : split.partitions) {
    if (!computes(pipeline, one.partition())) continue;
    for (std::uint32_t index = 0; index < one.pieces(); ++index) {
      tasks.push_back(PieceId{one.partition(), index, one.pieces()}.task());
    }
  }
  return tasks;
}

void StageScheduler::submit_pieces(const Pipeline& pipeline, const Stage& stage, Split& split,
                                   std::vector<Partition> tasks) {
  wire::StagePlanT plan = make_plan(pipeline, blocks_, members_);
  plan.split_node = split.node;
  plan.nodes.push_back({.id = piece_stage(pipeline.last().id),
                        .kind = static_cast<std::uint8_t>(NodeKind::result),
                        .builtin = wire::Builtin::make_piece});
  wire::SubmitTaskSetT set = make_set(pipeline, plan, std::move(tasks), stage, split.attempts);
  if (const auto error = why_too_large(set)) {
    give_up_split(pipeline.last().id, "it " + *error);
    return revisit(pipeline.last().id);
  }
  submit_set(pipeline, std::move(plan), std::move(set), split.attempts);
}

/// Tells the stage's own tasks where their pieces are. awaits_pieces() must have returned false.
void StageScheduler::locate_pieces(const Pipeline& pipeline, wire::StagePlanT& plan) const {
  const Split* split = lookup(splits_, pipeline.last().id);
  if (split == nullptr || split->given_up) return;
  plan.split_node = split->node;
  for (const Partition task : needed_pieces(pipeline, *split)) {
    add_piece(task, members_.at(split->pieces.at(task).holder), plan);
  }
}

/// A piece may come before its stage is planned, after a failover, or when it is no longer needed.
void StageScheduler::offer_piece(ExecutorId from, NodeId id, wire::ResultT&& result) {
  Split& split = splits_[id];
  if (split.given_up) return env_.out.stop_stage({app_.id, piece_stage(id)}, env_.now());
  const Executor* holder = members_.find(from);
  if (holder == nullptr || holder->drain == Executor::Drain::dismissed) return;
  // A later piece overwrites an earlier one on the same executor, even if it is outdated.
  const auto [entry, added] = split.pieces.try_emplace(result.partition);
  if (!added && entry->second.holder != from && !blocks_.are_current(id, result.reads)) return;
  entry->second = {from, std::move(result.reads)};
  revisit(id);
}

void StageScheduler::piece_set_ended(const wire::TaskSetEndedT& message) {
  const NodeId id = served_stage(message.stage.node);
  Split* split = lookup(splits_, id);
  if (split == nullptr || !split->attempts.is_live(message.set)) return;
  split->attempts.set_ended(message.end == wire::SetEnd::finished);
  revisit(id);
  if (message.end != wire::SetEnd::aborted) return;
  give_up_split(id, fmt::format("a piece of partition {} failed: {}",
                                PieceId::of(message.partition).partition, message.error));
}

/// A piece that was known to be lost is made again. Any other ends the split, so that no fault of a
/// disk or a link can make the stage go round in circles.
void StageScheduler::piece_unread(const wire::FetchFailureT& failure) {
  const NodeId id = served_stage(failure.block.node);
  const Split* split = lookup(splits_, id);
  const Split::Piece* piece =
      split != nullptr ? lookup(split->pieces, failure.block.partition) : nullptr;
  if (piece == nullptr || piece->holder != failure.holder) return;
  give_up_split(id, fmt::format("a piece of partition {} could not be read from {}",
                                PieceId::of(failure.block.partition).partition,
                                members_.at(piece->holder).describe()));
  // The reader may be of an earlier planner's set, whose end would not bring the stage up again.
  revisit(id);
}

void StageScheduler::lose_pieces(ExecutorId holder) {
  for (auto& [id, split] : splits_) {
    const auto is_lost = [&](const auto& entry) { return entry.second.holder == holder; };
    if (std::erase_if(split.pieces, is_lost) > 0) revisit(id);
  }
}

bool StageScheduler::needs_pieces_on(ExecutorId holder) const {
  for (const auto& [id, split] : splits_) {
    if (!stages_.contains(id)) continue;
    for (const auto& [task, piece] : split.pieces) {
      if (piece.holder == holder && is_missing(id, PieceId::of(task).partition)) return true;
    }
  }
  return false;
}

void StageScheduler::give_up_split(NodeId id, const std::string& why) {
  Split& split = splits_.at(id);
  split.pieces.clear();
  // A split outlives its stage until the next schedule().
  if (!stages_.contains(id)) return;
  if (split.node == 0 || std::exchange(split.given_up, true)) return;
  split.attempts.stop();
  env_.out.stop_stage({app_.id, piece_stage(id)}, env_.now());
  history_.split_given_up({app_.id, id}, why);
  env_.out.log(log::Level::info,
               fmt::format("stage {} of application {} runs unsplit after all: {:?}",
                           lineage_.at(id).describe(), to_hex(app_.id), why));
}

void StageScheduler::drop_unneeded_splits() {
  std::erase_if(splits_, [this](const auto& entry) {
    const Stage* stage = lookup(stages_, entry.first);
    if (stage != nullptr && stage->state() != Stage::State::idle) return false;
    const NodeKey pieces{app_.id, piece_stage(entry.first)};
    env_.out.stop_stage(pieces, env_.now());
    members_.stage_ended(pieces);
    return true;
  });
}

}  // namespace relight::planner
