#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "blob_cache.hpp"
#include "block_server.hpp"
#include "executor/executor.hpp"
#include "fetch.hpp"
#include "launch.hpp"
#include "relight/bus/loop_thread.hpp"
#include "worker_socket.hpp"

namespace relight::executor {

/// What a worker's requests for data are held to: its own application and its current task set.
struct WorkerScope {
  AppId app = 0;
  std::shared_ptr<const Folder> scratch;
  std::atomic<std::shared_ptr<const TaskSet>> set;
};

/// All bulk data, on a thread and sockets of its own, so that no heartbeat or task waits behind it.
/// It is called from the control loop, and calls back there.
class DataPlane {
 public:
  struct Options {
    ExecutorId self = 0;
    std::string listen;
    bus::NetworkOptions network;
    std::uint64_t blob_budget = 0;
  };
  using OnCopied = std::function<void(wire::BlockInfoT, Content)>;

  /// Its files go in the store's folder.
  DataPlane(bus::Loop& control, blocks::Store& store, const Options& options);

  const std::string& address() const { return server_.address(); }

  void set_planner(std::string address);
  void install(AppId app, std::shared_ptr<const std::string> program,
               std::function<void(Installation)> done);
  void end_app(AppId app);
  /// Serves the worker at the other end of `socket` until that closes or is detached.
  void attach(Fd socket, std::shared_ptr<WorkerScope> scope);
  void detach(std::shared_ptr<WorkerScope> scope);
  void copy(Effects::Copy order, OnCopied done);

 private:
  void serve(const std::shared_ptr<WorkerScope>& scope, const wire::FromWorker& request);
  void start_copies();

  bus::Loop& control_;
  blocks::Store& store_;
  ExecutorId self_;
  bus::Loop loop_;
  bus::Network network_;
  BlockServer server_;
  Peers peers_;
  BlobCache blobs_;
  std::map<std::shared_ptr<WorkerScope>, WorkerSocket> workers_;
  std::deque<std::pair<Effects::Copy, OnCopied>> waiting_copies_;
  std::size_t running_copies_ = 0;
  bus::LoopThread thread_;
};

}  // namespace relight::executor
