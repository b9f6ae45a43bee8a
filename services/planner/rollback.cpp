// The part of the BlockTracker that follows what blocks and results have read.

#include "planner/block_tracker.hpp"

namespace relight::planner {

const NodeBlocks* BlockTracker::changeable_source(const Read& read) const {
  const NodeBlocks* source = find(read.node);
  return source != nullptr && !source->node.checkpointed() ? source : nullptr;
}

bool BlockTracker::is_current(NodeId reader, const Read& read) const {
  const NodeBlocks* source = changeable_source(read);
  if (source == nullptr) return true;
  if (read.node >= reader) return false;
  if (source->node.is(NodeKind::shuffle)) {
    return source->known == source->node.partitions && source->digest == read.digest;
  }
  const Block* block = source->block(read.partition);
  return block != nullptr && block->digest == read.digest;
}

bool BlockTracker::are_current(NodeId reader, std::span<const Read> reads) const {
  return std::ranges::all_of(reads, [&](const Read& read) { return is_current(reader, read); });
}

/// Returns whether all that a task read is current. Its executor is told to drop each cached
/// partition that it read and that is outdated or counts as lost: otherwise the next attempt there
/// would read the same copy, instead of computing the partition and reporting it.
bool BlockTracker::check_reads(NodeId reader, ExecutorId executor, std::span<const Read> reads) {
  bool all_current = true;
  for (const Read& read : reads) {
    const bool current = is_current(reader, read);
    all_current = all_current && current;
    const NodeBlocks* source = changeable_source(read);
    if (!current && source->node.is(NodeKind::shuffle)) {
      nodes_.at(read.node).misread_at = env_.clock.tick();
    }
    if (executor != 0 && source != nullptr && source->node.is(NodeKind::data) &&
        (!current || source->holder(read.partition) == 0)) {
      order_drop(executor, {app_.id, read.node, read.partition}, read.digest);
    }
  }
  return all_current;
}

void BlockTracker::link(NodeBlocks& reader, const Read& read) {
  if (reader.sources.contains(read.node) || changeable_source(read) == nullptr) return;
  reader.sources.insert(read.node);
  nodes_.at(read.node).readers.insert(reader.node.id);
}

void BlockTracker::unlink(NodeBlocks& reader) {
  for (const NodeId source : reader.sources) nodes_.at(source).readers.erase(reader.node.id);
  reader.sources.clear();
}

template <class Reads>
bool BlockTracker::link_if_current(NodeBlocks& reader, const Reads& reads) {
  const auto current = [&](const Read& read) { return is_current(reader.node.id, read); };
  if (!std::ranges::all_of(reads, current)) return false;
  for (const Read& read : reads) link(reader, read);
  return true;
}

bool BlockTracker::accept_result(NodeId job, ExecutorId from, std::span<const Read> reads) {
  if (!check_reads(job, from, reads)) return false;
  for (const Read& read : reads) {
    NodeBlocks& entry = nodes_.at(job);
    if (entry.result_reads.insert(read).second) link(entry, read);
  }
  return true;
}

void BlockTracker::restore_results(NodeId job, std::span<const Read> reads) {
  auto& result_reads = nodes_.at(job).result_reads;
  result_reads.clear();
  result_reads.insert(reads.begin(), reads.end());
}

void BlockTracker::verify_results(NodeId job, std::string_view why) {
  NodeBlocks& entry = nodes_.at(job);
  unlink(entry);
  if (link_if_current(entry, entry.result_reads)) return;
  entry.result_reads.clear();
  listener_.results_outdated(job, why);
}

/// Forgets every block and result that read, directly or not, a block of `changed` that has just
/// become unknown.
void BlockTracker::roll_back(const NodeBlocks& changed) {
  if (changed.readers.empty()) return;
  const std::string why = fmt::format(
      "a lost partition of {} {} came out differently when it was computed again",
      changed.node.is(NodeKind::shuffle) ? "stage" : "dataset", changed.node.describe());
  ++env_.out.totals.rollbacks;
  env_.out.log(log::Level::warn,
               fmt::format("application {} rolls back: {}", to_hex(app_.id), why));
  // Readers have higher ids than what they read, so rising order visits each node once.
  std::set<NodeId> to_check = changed.readers;
  while (!to_check.empty()) {
    NodeBlocks& entry = nodes_.at(to_check.extract(to_check.begin()).value());
    if (entry.node.is(NodeKind::result)) {
      verify_results(entry.node.id, why);
      continue;
    }
    const Partition known_before = entry.known;
    unlink(entry);
    for (Partition p = 0; p < entry.blocks.size(); ++p) {
      if (!link_if_current(entry, entry.blocks[p].details().reads)) forget(entry, p, why);
    }
    if (entry.known != known_before) to_check.insert(entry.readers.begin(), entry.readers.end());
  }
}

}  // namespace relight::planner
