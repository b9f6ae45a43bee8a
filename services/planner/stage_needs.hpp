#pragma once

#include "planner/lineage.hpp"
#include "planner/membership.hpp"

/// What the nodes of a stage ask of its scheduling: resources for each task, and a barrier.
namespace relight::planner {

struct StageNeeds {
  /// The job's encoded Policy, with what the nodes ask for.
  std::string policy;
  /// The barrier nodes that tasks compute, and their descendants, in rising order. Empty unless it
  /// is a barrier stage.
  std::vector<NodeId> barrier_nodes;
  /// If set, why the stage can never run, to follow its name.
  std::string error;
};

inline bool computes_barrier(const Pipeline::Step& step) {
  return step.node->barrier && !step.is_input && !step.node->cut;
}

StageNeeds find_needs(const Pipeline& pipeline, const std::string& job_policy);

/// Sets Node.barrier for those nodes, and for no others.
void mark_barrier_nodes(const StageNeeds& needs, wire::StagePlanT& plan);

/// As in "1 core and 2 gpu".
std::string describe_needs(const wire::NeedsT& needs);

/// What a stage of `tasks` partitions with this policy needs and the executors lack, to follow its
/// name. Empty if they can run it.
std::string unmet_needs(const std::string& policy, Partition tasks, const Membership& members);

}  // namespace relight::planner
