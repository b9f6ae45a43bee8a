#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "accumulators.hpp"
#include "connection.hpp"
#include "relight/client/session.hpp"
#include "terminal.hpp"

namespace relight::client {

/// Submits an application's jobs. Some work must happen on the program's own threads, so a thread
/// that waits for a job does it: printing, merging accumulators and cutting local checkpoints.
class Jobs : public std::enable_shared_from_this<Jobs> {
 public:
  Jobs(std::shared_ptr<Connection> connection, Console console, bool want_bar,
       Duration resource_wait)
      : connection_(std::move(connection)),
        terminal_(std::move(console), want_bar),
        resource_wait_(resource_wait) {}

  std::shared_ptr<Job> submit(JobSpec spec, Driver::ResultLimit limit);
  /// Cancels the running jobs that `wanted` picks.
  void cancel(const std::function<bool(const wire::SubmitJobT&)>& wanted);

  /// Cuts the node's lineage once it is wholly cached.
  void cut_when_cached(const NodePtr& node);
  /// Prints the task output that no waiting thread has printed.
  void print_output();

  /// Tells the user if no executor has the memory that tasks ask for, once for each larger amount.
  void check_memory(std::uint64_t asked);
  void report_capped_memory(std::uint64_t asked, std::uint64_t most);

  Accumulators& accumulators() { return accumulators_; }

 private:
  class Waiter;

  void cut_cached_nodes();

  std::shared_ptr<Connection> connection_;
  Terminal terminal_;
  Accumulators accumulators_;
  const Duration resource_wait_;
  std::atomic<std::uint64_t> memory_reported_ = 0;
  /// Guarded by the connection's lock.
  std::uint32_t next_number_ = 0;

  std::mutex cutting_;
  std::map<NodeId, std::weak_ptr<Node>> to_cut_;
  /// Nodes that are gone are removed only when the map has doubled.
  std::size_t size_to_sweep_at_ = 0;
};

}  // namespace relight::client
