#pragma once

#include <list>
#include <map>
#include <memory>

#include "fork_servers.hpp"
#include "stack_queue.hpp"
#include "worker_process.hpp"

namespace relight::executor {

/// All workers of the executor. It finds or starts one for each batch, keeps idle ones warm in the
/// memory that the busy ones leave, and stops those that take too much.
class Workers {
 public:
  struct Counters {
    std::uint64_t processes = 0;
    std::uint64_t heap_bytes = 0;
    std::uint64_t started = 0;
    std::uint64_t stopped_for_memory = 0;
  };

  /// With a `max_idle` of zero, only memory and file descriptors limit the idle workers.
  Workers(const WorkerHost& host, std::uint32_t max_idle);

  void run(Effects::Batch batch);
  void pass(Effects::PassedBarrier barrier);
  void recall(const Effects::Recall& recall);
  void take_stack(TaskId task) { stacks_.add(task); }
  void end_app(AppId app);
  /// Lets go of workers that have ended or are too many. Not from within a worker's callback.
  void tidy();

  const Counters& counters() const { return counters_; }

 private:
  struct App {
    std::shared_ptr<Launch> launch;
    bool installing = false;
    std::shared_ptr<OutputAllowance> allowance = std::make_shared<OutputAllowance>();
  };

  /// Takes the batch if an idle worker suits it.
  bool run_on_warm_worker(Effects::Batch& batch);
  void run_on(std::list<WorkerProcess>::iterator worker, Effects::Batch batch);
  /// Finds a worker for each waiting batch, or has one forked, or has its program installed. The
  /// program of `checked` was installed just now, so it can be started.
  void start_waiting(const Launch* checked = nullptr);
  /// Takes the batch if it can have a new worker now. Otherwise `wanted` may get its fork server.
  bool run_on_new_worker(Effects::Batch& batch, const Launch* checked,
                         std::vector<ForkServer*>& wanted);
  void install(App& app);
  void installed(const Launch& launch, const std::exception_ptr& failure);
  void fail(const Effects::Batch& batch, const std::exception_ptr& failure);
  void watch_workers();
  void report_progress();
  const WorkerProcess* worker_running(TaskId task) const;
  /// Stops the worker if it is frozen or too large.
  void inspect(WorkerProcess& worker);
  /// The idle worker that will be missed least, or null if none is idle.
  WorkerProcess* least_useful();

  WorkerHost host_;
  std::uint32_t max_idle_;
  std::map<AppId, App> apps_;
  /// Calls start_waiting() in the turn in which a fork server has changed.
  bus::Timer fork_timer_;
  ForkServers fork_servers_;
  /// Those that wait for a fork, or for their program to be installed or checked.
  std::map<Slot, Effects::Batch> waiting_;
  /// The one that got a batch last comes first.
  std::list<WorkerProcess> workers_;
  bus::Timer memory_timer_;
  /// When each slot got its batch.
  std::vector<Time> busy_since_;
  bus::Timer progress_timer_{host_.loop, [this] { report_progress(); }};
  bool reported_tasks_ = false;
  StackQueue stacks_{host_, [this](TaskId task) { return worker_running(task); }};
  bool watching_closely_ = false;
  Time next_idle_inspection_;
  Counters counters_;
};

}  // namespace relight::executor
