#include <algorithm>

#include "planner/steps.hpp"

namespace relight::planner {
namespace {

/// The node that was read, or null if it can never change again: it is released or checkpointed.
template <class AnApp>
auto* changeable_source(AnApp& app, const Read& read) {
  auto* source = find(app.nodes, read.node);
  return source != nullptr && !source->checkpointed() ? source : nullptr;
}

bool matches(const Node& source, const Read& read) {
  if (source.is(NodeKind::shuffle)) {
    return source.known == source.partitions() && source.digest == read.digest;
  }
  const Block* block = source.block(read.partition);
  return block != nullptr && block->digest == read.digest;
}

template <class Reads>
bool all_hold(const App& app, NodeId reader, const Reads& reads) {
  return std::all_of(reads.begin(), reads.end(),
                     [&](const Read& read) { return read_holds(app, reader, read); });
}

/// Returns whether there were any.
bool forget_stale_blocks(State& state, App& app, Node& node, std::string_view why) {
  const Partition known_before = node.known;
  unlink_reads(app, node);
  for (Partition partition = 0; partition < node.blocks.size(); ++partition) {
    const auto& reads = node.blocks[partition].detail().reads;
    if (all_hold(app, node.id(), reads)) {
      for (const Read& read : reads) link_read(app, node, read);
    } else {
      forget_block(state, app, node, partition, why);
    }
  }
  return node.known != known_before;
}

}  // namespace

bool read_holds(const App& app, NodeId reader, const Read& read) {
  const Node* source = changeable_source(app, read);
  return source == nullptr || (read.node < reader && matches(*source, read));
}

bool check_reads(State& state, const App& app, NodeId reader, ExecutorId executor,
                 std::span<const Read> reads) {
  bool all = true;
  for (const Read& read : reads) {
    const Node* source = changeable_source(app, read);
    if (source == nullptr) continue;
    const bool holds = read.node < reader && matches(*source, read);
    all = all && holds;
    // A copy of a block that counts as lost goes too, so that it is computed and reported anew.
    if (executor != 0 && source->is(NodeKind::data) &&
        (!holds || source->holder(read.partition) == 0)) {
      state.out.drop_block(executor, {app.id, read.node, read.partition}, read.digest);
    }
  }
  return all;
}

void link_read(App& app, Node& reader, const Read& read) {
  if (reader.sources.contains(read.node)) return;
  if (Node* source = changeable_source(app, read)) {
    reader.sources.insert(read.node);
    source->readers.insert(reader.id());
  }
}

void unlink_reads(App& app, Node& reader) {
  for (const NodeId source : reader.sources) app.nodes.at(source).readers.erase(reader.id());
  reader.sources.clear();
}

void roll_back(State& state, App& app, const Node& changed) {
  if (changed.readers.empty()) return;
  const std::string why =
      fmt::format("a lost partition of {} {} came out differently when it was computed again",
                  changed.is(NodeKind::shuffle) ? "stage" : "dataset", describe(changed));
  ++state.counters.rollbacks;
  state.out.log(log::Level::warn,
                fmt::format("application {} rolls back: {}", to_hex(app.id), why));
  // Readers have higher ids than what they read, so each is visited once.
  std::set<NodeId> suspects = changed.readers;
  while (!suspects.empty()) {
    Node& node = app.nodes.at(suspects.extract(suspects.begin()).value());
    if (Job* job = find(app.jobs, node.id())) {
      check_results(state, app, *job, why);
    } else if (forget_stale_blocks(state, app, node, why)) {
      suspects.insert(node.readers.begin(), node.readers.end());
    }
  }
}

void check_results(State& state, App& app, Job& job, std::string_view why) {
  Node& node = app.nodes.at(job.node);
  unlink_reads(app, node);
  if (job.failure) return;
  if (all_hold(app, job.node, job.reads)) {
    for (const Read& read : job.reads) link_read(app, node, read);
  } else {
    recall_results(state, app, job, why);
  }
}

}  // namespace relight::planner
