#pragma once

#include "cluster.hpp"

namespace relight::simulation {

class DispatcherProcess : public Leader {
 public:
  DispatcherProcess(Cluster& cluster, Epoch epoch);

  void planner_up(std::uint64_t session, Caller<PlannerProcess> caller);
  void planner_down(std::uint64_t session);
  void executor_up(std::uint64_t session, Caller<ExecutorProcess> caller);
  void executor_down(std::uint64_t session);

  dispatcher::Dispatcher core;

 private:
  std::optional<Time> end_turn() override;

  std::map<std::uint64_t, Caller<PlannerProcess>> planners_;
  std::map<std::uint64_t, Caller<ExecutorProcess>> executors_;
};

class PlannerProcess : public Leader {
 public:
  PlannerProcess(Cluster& cluster, Epoch epoch);

  void driver_up(std::uint64_t session, Caller<DriverProcess> caller);
  void driver_down(std::uint64_t session);
  /// Redis has lost data or missed writes, and is up.
  void rewrite_records();

  planner::Planner core;

 private:
  std::optional<Time> end_turn() override;
  void write_behind(std::vector<planner::Write> writes);

  Cluster& cluster_;
  Uplink<DispatcherProcess> dispatcher_;
  std::map<std::uint64_t, Caller<DriverProcess>> drivers_;
  bool rewriting_ = false;
  Time last_write_;
};

}  // namespace relight::simulation
