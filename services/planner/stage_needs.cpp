#include "planner/stage_needs.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "relight/wire/needs.hpp"

namespace relight::planner {
namespace {

/// Keeps the larger of each request.
void merge_needs(wire::NeedsT& into, const wire::NeedsT& more) {
  into.cpus = std::max(into.cpus, more.cpus);
  into.memory = std::max(into.memory, more.memory);
  for (const wire::ResourceAmountT& wanted : more.resources) {
    const auto same = std::ranges::find(into.resources, wanted.name, &wire::ResourceAmountT::name);
    if (same == into.resources.end()) {
      into.resources.push_back(wanted);
    } else {
      same->amount = std::max(same->amount, wanted.amount);
    }
  }
}

/// As in Spark, a dataset's request replaces the job's resources, and keeps its cores and memory
/// unless it names its own.
std::optional<wire::NeedsT> needs_of_nodes(const Pipeline& pipeline, const wire::NeedsT& of_job) {
  std::optional<wire::NeedsT> needs;
  for (const auto& step : pipeline.steps) {
    if (step.node->needs.empty() || (step.is_input && step.node->is(NodeKind::shuffle))) continue;
    merge_needs(needs ? *needs : needs.emplace(), step.node->needs.front());
  }
  if (needs && needs->cpus == 0) needs->cpus = of_job.cpus;
  if (needs && needs->memory == 0) needs->memory = of_job.memory;
  return needs;
}

void find_barrier_nodes(const Pipeline& pipeline, StageNeeds& needs) {
  std::map<NodeId, const Node*> found;
  for (const auto& step : pipeline.steps) {
    const Node& node = *step.node;
    if (computes_barrier(step)) found.emplace(node.id, &node);
    if (found.empty()) continue;
    for (const Edge& edge : step.edges()) {
      const Node* const* parent = lookup(found, edge.parent);
      if (parent == nullptr) continue;
      if (edge.mapping != Mapping::same || node.partitions != (*parent)->partitions) {
        needs.error = fmt::format(
            "cannot run: a barrier stage needs one task for each partition of dataset {}, and "
            "dataset {} rearranges those. Put a shuffle, such as repartition, between them",
            (*parent)->describe(), node.describe());
        return;
      }
      found.emplace(node.id, &node);
    }
  }
  for (const auto& [id, node] : found) needs.barrier_nodes.push_back(id);
}

}  // namespace

std::string describe_needs(const wire::NeedsT& needs) {
  std::vector<std::string> parts;
  const std::uint32_t cpus = wire::cpus_of(needs);
  parts.push_back(fmt::format("{} core{}", cpus, cpus == 1 ? "" : "s"));
  if (needs.memory != 0) parts.push_back(format_bytes(needs.memory) + " of memory");
  for (const wire::ResourceAmountT& wanted : needs.resources) {
    parts.push_back(fmt::format("{:g} {}", wanted.amount, wanted.name));
  }
  return fmt::format("{}", fmt::join(parts, " and "));
}

StageNeeds find_needs(const Pipeline& pipeline, const std::string& job_policy) {
  StageNeeds found;
  find_barrier_nodes(pipeline, found);
  wire::PolicyT policy;
  if (!job_policy.empty()) policy = wire::decode_table<wire::PolicyT>(job_policy);
  const auto own = needs_of_nodes(pipeline, wire::needs_of(policy));
  const bool barrier = !found.barrier_nodes.empty();
  const bool changed = own || barrier || policy.barrier;
  if (own) policy.needs = {*own};
  policy.barrier = barrier;
  policy.speculate &= !barrier;
  found.policy = changed ? wire::encode_table(policy) : job_policy;

  const std::uint64_t cores = std::uint64_t{wire::cpus_of(wire::needs_of(policy))} *
                              (barrier ? pipeline.last().partitions : 1);
  if (found.error.empty() && policy.max_cores != 0 && cores > policy.max_cores) {
    found.error = fmt::format("cannot run: {} {} cores at once, and spark.cores.max is {}",
                              barrier ? "the tasks of this barrier stage need" : "a task needs",
                              cores, policy.max_cores);
  }
  return found;
}

void mark_barrier_nodes(const StageNeeds& needs, wire::StagePlanT& plan) {
  for (wire::NodeT& node : plan.nodes) {
    node.barrier = std::ranges::binary_search(needs.barrier_nodes, node.id);
  }
}

std::string unmet_needs(const std::string& encoded, Partition tasks, const Membership& members) {
  if (encoded.empty()) return {};
  const auto policy = wire::decode_table<wire::PolicyT>(encoded);
  if (policy.needs.empty() && !policy.barrier) return {};
  const wire::NeedsT& needs = wire::needs_of(policy);
  std::uint64_t capacity = 0;
  for (const auto& [id, executor] : members.executors()) {
    if (!executor.joined() || executor.draining()) continue;
    capacity += wire::capacity_for(needs, executor.info, members.size().max_task_memory);
  }
  if (capacity >= (policy.barrier ? tasks : 1)) return {};
  if (capacity == 0) {
    return fmt::format("needs {} for each task, and no executor has that", describe_needs(needs));
  }
  return fmt::format(
      "is a barrier stage that needs slots for {} tasks at once, with {} each, and the cluster has "
      "them for {}",
      tasks, describe_needs(needs), capacity);
}

}  // namespace relight::planner
