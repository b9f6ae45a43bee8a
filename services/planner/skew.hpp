#pragma once

#include "planner/block_tracker.hpp"

/// Which partitions of a stage are worth splitting, and where in its pipeline.
namespace relight::planner {

/// The last splittable node whose records are all read, if no node before it is cached or
/// checkpointed, and otherwise null. Every node from there to the stage's last has one parent, and
/// maps `same`. A barrier stage has none, since its tasks must compute their partitions together.
const Node* find_split_node(const Pipeline& pipeline);

/// The reduce partitions that are far larger than the median, and so large a part of the stage that
/// more than one slot should work on each. They are in rising order. The shuffles must be complete.
/// `policy` is the stage's encoded wire::Policy.
std::vector<wire::SkewedPartition> find_skewed_partitions(const Pipeline& pipeline,
                                                          const std::string& policy,
                                                          const BlockTracker& blocks,
                                                          const Membership& members,
                                                          const Settings& settings);

}  // namespace relight::planner
