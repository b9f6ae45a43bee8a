#include <algorithm>
#include <cstdlib>
#include <map>

#include "application.hpp"
#include "debugger.hpp"
#include "relight/core/error.hpp"
#include "relight/core/machine.hpp"
#include "runner.hpp"

namespace relight::detail {
namespace {

using LocalNodes = std::map<NodeId, client::NodePtr>;

/// The job's whole lineage, or nothing if any of it needs the cluster.
LocalNodes local_nodes(const Action& action) {
  // Each node takes stack frames, and the calling thread's stack may be small.
  constexpr std::size_t max_nodes = 256;
  LocalNodes nodes;
  for (std::vector pending{action.result->node}; !pending.empty();) {
    const client::NodePtr node = std::move(pending.back());
    pending.pop_back();
    if (node->spec().kind == NodeKind::shuffle || node->cached() || node->checkpoint_wanted() ||
        node->has_needs() || nodes.size() == max_nodes) {
      return {};
    }
    if (!nodes.emplace(node->id(), node).second) continue;
    for (client::Parent& parent : node->parents()) pending.push_back(std::move(parent.node));
  }
  return nodes;
}

worker::Stage local_stage(const LocalNodes& nodes) {
  std::vector<worker::Node> stage;
  for (const auto& [id, node] : nodes) {
    const client::NodeSpec& spec = node->spec();
    stage.push_back({.id = id,
                     .kind = spec.kind,
                     .partitions = spec.partitions,
                     .code = spec.code,
                     .name = spec.name,
                     .call_site = spec.call_site});
    for (const client::Parent& parent : node->parents()) {
      stage.back().edges.push_back({parent.node->id(), parent.mapping, parent.argument});
    }
  }
  return worker::Stage(std::move(stage));
}

class LocalTask final : public worker::Task, public worker::Output {
 public:
  LocalTask(const LocalNodes& nodes, Partition partition) : nodes_(nodes), partition_(partition) {}

  TaskId id() const override { return id_; }
  Partition partition() const override { return partition_; }
  std::uint32_t attempt() const override { return 0; }

  std::unique_ptr<worker::Input> read_shuffle(const worker::Node&, Partition) override { refuse(); }
  std::unique_ptr<worker::Input> load(const worker::Node&, Partition) override { refuse(); }

  std::string_view blob(const BlobId& id) override {
    for (const auto& [node_id, node] : nodes_) {
      for (const client::BlobPtr& shared : node->spec().blobs) {
        if (shared->id() == id) return shared->bytes();
      }
    }
    refuse();
  }

  std::uint64_t memory_budget() const override { return 512 * MiB; }
  const std::string& scratch_directory() const override { return scratch_; }

  void write(Partition, std::string_view chunk) override { result += chunk; }

  std::string result;

 private:
  [[noreturn]] static void refuse() { throw Error("it needs data that only the cluster has"); }

  const LocalNodes& nodes_;
  Partition partition_;
  TaskId id_ = random_id();
  std::string scratch_ = temporary_directory();
};

}  // namespace

bool may_run_locally(const Action& action) {
  const auto& [wanted, allowed] = action.options;
  const Partition partitions = action.result->partitions();
  const bool one = wanted
                       ? wanted->size() == 1 && static_cast<Partition>(wanted->front()) < partitions
                       : partitions == 1;
  return allowed && one && !is_being_debugged() && !local_nodes(action).empty();
}

client::PartitionResult run_locally(const Action& action) {
  const Partition partition = action.options.partitions ? action.options.partitions->front() : 0;
  const LocalNodes nodes = local_nodes(action);
  const worker::Stage stage = local_stage(nodes);
  LocalTask task(nodes, partition);
  StageRunner runner(stage, false);
  try {
    runner.compute(task, stage.last(), partition, task);
  } catch (const std::exception& error) {
    runner.take_accumulator_updates();
    throw JobError(stage.last().name + " at " + stage.last().call_site + " failed in partition " +
                   std::to_string(partition) + ", in the driver: " + error.what());
  }
  for (const AccumulatorUpdate& update : runner.take_accumulator_updates())
    action.result->application->merge(update);
  return {partition, std::move(task.result)};
}

}  // namespace relight::detail
