#pragma once

#include "cluster.hpp"
#include "driver.hpp"
#include "program.hpp"

namespace relight::simulation {

/// A program that runs a few jobs, some at once, and has the oracle check how each one ends.
class DriverProcess : public Process {
 public:
  DriverProcess(Cluster& cluster, AppId app);

  bool finished() const { return !alive() || (jobs_left_ == 0 && jobs_.empty()); }
  void release_everything();
  void close();

  client::Driver core;

 private:
  struct Job {
    std::vector<Partition> partitions;
    Behaviour behaviour;
    bool cancelled = false;
  };

  std::optional<Time> end_turn() override;
  void act();
  void submit_job();
  wire::PolicyT any_policy();
  void fetch(const client::Driver::Fetch& wanted);
  void judge(NodeId node, const Job& job);

  Cluster& cluster_;
  AppId app_;
  Program program_;
  Uplink<PlannerProcess> planner_;
  std::uint32_t jobs_left_;
  std::map<NodeId, Job> jobs_;
};

}  // namespace relight::simulation
