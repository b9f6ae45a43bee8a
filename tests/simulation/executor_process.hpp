#pragma once

#include "cluster.hpp"

namespace relight::simulation {

/// An executor with model workers, and blocks that are Products.
class ExecutorProcess : public Process {
 public:
  /// What a reader gets: a block, or why not, and how long finding that out took.
  struct Fetched {
    const Product* product = nullptr;
    wire::FetchProblem problem = wire::FetchProblem::missing;
    Duration took{};
  };

  ExecutorProcess(Cluster& cluster, ExecutorId id);

  /// If a map output's `number` is given, only the block of that number will do.
  Fetched serve(const Process& reader, const BlockId& block,
                std::optional<std::uint32_t> number = {});
  /// The partition of the map output that it has given this number, even if that has gone.
  std::optional<Partition> map_numbered(const NodeKey& shuffle, std::uint32_t number) const;
  void drain();
  /// Makes one of its blocks fail its checksum.
  void damage_a_block();
  bool draining() const { return draining_; }

  const ExecutorId id;
  executor::Executor core;

 private:
  struct Stored {
    const Product* product = nullptr;
    std::uint32_t number = 0;
    bool damaged = false;
  };
  struct Worker {
    std::shared_ptr<const executor::TaskSet> set;
    std::deque<wire::Task> queued;
    executor::GrantPtr grant;
    std::optional<TaskId> running;
    /// What the running task does once it has passed the barrier at which it waits.
    std::function<void(const wire::BarrierPassedT&)> after_barrier;
  };

  std::optional<Time> end_turn() override;
  void start_next_task(executor::Slot slot);
  /// Has the running task pass barriers from `round` on, the last of which lets it `finish`.
  void pass_barriers(executor::Slot slot, wire::Task task, std::uint32_t round, Action finish);
  void check_addresses() const;
  void recall(const executor::Effects::Recall& recall);
  void copy(const executor::Effects::Copy& order);

  Cluster& cluster_;
  Uplink<DispatcherProcess> dispatcher_;
  std::map<BlockId, Stored> blocks_;
  std::map<std::pair<NodeKey, std::uint32_t>, Partition> numbered_;
  std::map<executor::Slot, Worker> workers_;
  bool draining_ = false;
};

/// Blocks are the oracle's, so their contents own nothing.
inline executor::Content as_content(const Product* product) {
  return {executor::Content{}, product};
}

/// Runs a task as a real worker would, by its plan and on what the executors hold right now. Its
/// metrics say how long it takes.
executor::Ending run_task(Cluster& cluster, ExecutorProcess& host, const executor::TaskSet& set,
                          const wire::Task& task, std::uint64_t gang);

}  // namespace relight::simulation
