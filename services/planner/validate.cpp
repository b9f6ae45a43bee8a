#include <algorithm>

#include "planner/steps.hpp"
#include "relight/core/hash.hpp"

namespace relight::planner {
namespace {

void validate_reads(const App& app, const Node& reader, const Read& read) {
  RELIGHT_CHECK(read_holds(app, reader.id(), read));
  const Node* source = find(app.nodes, read.node);
  RELIGHT_CHECK(source == nullptr || source->checkpointed() ||
                source->readers.contains(reader.id()));
}

void validate_node(const State& state, const App& app, const Node& node) {
  Partition known = 0;
  Partition stored = 0;
  Digest digest = 0;
  for (Partition partition = 0; partition < node.blocks.size(); ++partition) {
    const Block& block = node.blocks[partition];
    if (block.known()) {
      ++known;
      digest += shuffle_term(partition, block.digest);
    }
    for (const Read& read : block.detail().reads) validate_reads(app, node, read);
    if (block.holder == 0) continue;
    ++stored;
    RELIGHT_CHECK(block.known() && node.keeps_blocks());
    RELIGHT_CHECK(state.executors.at(block.holder).blocks.contains({app.id, node.id(), partition}));
  }
  RELIGHT_CHECK(known == node.known && stored == node.stored && digest == node.digest);
  for (const NodeId id : node.readers) RELIGHT_CHECK(app.nodes.at(id).sources.contains(node.id()));
  for (const NodeId id : node.sources) RELIGHT_CHECK(app.nodes.at(id).readers.contains(node.id()));
}

void validate_job(const App& app, const Job& job) {
  const auto count = [&](Job::Part part) {
    return static_cast<Partition>(std::count(job.parts.begin(), job.parts.end(), part));
  };
  RELIGHT_CHECK(job.missing == count(Job::Part::missing));
  RELIGHT_CHECK(job.wanted == job.missing + count(Job::Part::delivered));
  RELIGHT_CHECK(!job.failure || job.stages.empty());
  if (!app.settled || job.failure) return;
  for (const Read& read : job.reads) validate_reads(app, app.nodes.at(job.node), read);
}

/// Once all is scheduled, every job that lacks results is on its way to them.
void validate_schedule(const App& app) {
  for (const auto& [id, job] : app.jobs) {
    RELIGHT_CHECK(job.failure || job.missing == 0 || app.stages.at(id).jobs.contains(id));
  }
  for (const auto& [id, stage] : app.stages) {
    RELIGHT_CHECK(stage.jobs.empty() || stage.set != 0 || !stage.awaited.empty());
    for (const NodeId job : stage.jobs) {
      for (const NodeId parent : stage.awaited) {
        RELIGHT_CHECK(app.stages.at(parent).jobs.contains(job));
        RELIGHT_CHECK(app.stages.at(parent).children.contains(id));
      }
    }
  }
}

void validate_app(const State& state, const App& app) {
  RELIGHT_CHECK(app.session == 0 || state.sessions.at(app.session) == app.id);
  RELIGHT_CHECK(app.session != 0 || state.timers.app_expiry);
  RELIGHT_CHECK(!app.settled || (app.reconciled && state.link == State::Link::ready &&
                                 app.backlog.blocks.empty() && app.backlog.results.empty()));
  std::map<NodeId, std::uint32_t> children;
  for (const auto& [id, node] : app.nodes) {
    validate_node(state, app, node);
    for (const Edge& edge : node.definition.edges) ++children[edge.parent];
  }
  for (const auto& [id, node] : app.nodes) RELIGHT_CHECK(node.children == children[id]);
  std::map<NodeId, std::uint32_t> users;
  for (const auto& [id, job] : app.jobs) {
    validate_job(app, job);
    for (const NodeId stage : job.stages) ++users[stage];
  }
  for (const auto& [id, stage] : app.stages) {
    RELIGHT_CHECK(app.nodes.contains(id) && stage.users > 0 && stage.users == users[id]);
    for (const NodeId job : stage.jobs) RELIGHT_CHECK(app.jobs.at(job).stages.contains(id));
  }
  if (app.settled && !state.apps_to_schedule.contains(app.id)) validate_schedule(app);
}

}  // namespace

void Planner::validate() const {
  const State& state = *state_;
  for (const auto& [id, app] : state.apps) validate_app(state, app);
  std::uint64_t blocks = 0;
  for (const auto& [id, executor] : state.executors) {
    RELIGHT_CHECK(executor.info.draining == state.draining.contains(id));
    blocks += executor.blocks.size();
    for (const BlockId& block : executor.blocks) {
      RELIGHT_CHECK(state.apps.at(block.app).nodes.at(block.node).holder(block.partition) == id);
    }
  }
  RELIGHT_CHECK(blocks == state.counters.blocks);
}

}  // namespace relight::planner
