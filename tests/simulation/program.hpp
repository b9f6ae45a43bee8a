#pragma once

#include "cluster.hpp"
#include "driver.hpp"

namespace relight::simulation {

/// A user's random lineage, which it defines to a driver as it grows.
class Program {
 public:
  Program(Cluster& cluster, AppId app, client::Driver& driver)
      : cluster_(cluster), random_(cluster.world.random), app_(app), driver_(driver) {}

  /// Adds a source, or any kind of operation on the datasets so far.
  void add_dataset();
  /// A result node on one of the datasets. It holds on to that until end_job().
  const wire::NodeT& add_result(Behaviour behaviour);
  void end_job(NodeId result);

  /// These do what the user may do at any time, each to a random dataset.
  void toggle_cache();
  void checkpoint();
  void local_checkpoint();
  void let_go();
  void let_go_of_all();

  std::map<NodeId, Standing> standings() const;
  /// Whether a job's error is about a dataset of which a local checkpoint was the only copy.
  static bool blames_local_checkpoint(const std::string& error);
  /// Whether the user has uncached a dataset that had, or waited for, a local checkpoint.
  bool dropped_local_checkpoint() const { return dropped_local_checkpoint_; }

 private:
  struct Node {
    wire::NodeT definition;
    /// Whether it or an ancestor is unstable.
    bool noisy = false;
    /// Whether a barrier is computed in its stage, whose partitions must then stay as they are.
    bool behind_barrier = false;
    /// Its children, and the user's variable.
    std::uint32_t references = 1;
  };

  Node& add(NodeKind kind, Partition partitions, std::vector<Edge> edges, Behaviour behaviour = {},
            Partition segments = 0);
  void add_data(Partition partitions, std::vector<Edge> edges);
  void add_wide(std::initializer_list<NodeId> parents);
  void cut(wire::NodeT& node);
  Node& any_dataset();
  Partition any_size();
  void unreference(NodeId id);

  Cluster& cluster_;
  Random& random_;
  AppId app_;
  client::Driver& driver_;
  NodeId last_id_ = 0;
  std::map<NodeId, Node> nodes_;
  /// The datasets that the user has variables for.
  std::vector<NodeId> datasets_;
  bool dropped_local_checkpoint_ = false;
};

}  // namespace relight::simulation
