#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data_plane.hpp"
#include "disk.hpp"
#include "executor/executor.hpp"
#include "output.hpp"
#include "relight/worker/mailbox.hpp"
#include "resources.hpp"
#include "worker_socket.hpp"

namespace relight::executor {

/// The parts of the executor that its workers deal with.
struct WorkerHost {
  bus::Loop& loop;
  Executor& core;
  blocks::Store& store;
  DataPlane& data;
  Disk& disk;
  Janitor& janitor;
  const Resources& resources;
  const std::string& program_folder;
};

Ending ending_without_output(TaskId task, wire::TaskStatus status, std::string error = {});

/// One worker, from its start until it has been reaped. It tells the core how each of its tasks
/// ends.
class WorkerProcess {
 public:
  /// Starts the process with these descriptors.
  using Start = std::function<StartedWorker(const std::vector<int>& descriptors)>;

  /// It is sized for tasks with `grant`. Throws if it cannot be started.
  WorkerProcess(const WorkerHost& host, std::shared_ptr<const Launch> launch,
                std::shared_ptr<OutputAllowance> allowance, const GrantPtr& grant,
                const Start& start);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  /// Kills the process and waits for it, unless it is gone.
  ~WorkerProcess();

  AppId app() const { return launch_->app(); }
  std::optional<Slot> slot() const { return batch_ ? std::optional{batch_->slot} : std::nullopt; }
  bool idle() const { return !batch_ && !stopped_; }
  /// Whether the batch is of its application, and has the cores, memory and devices that it was
  /// started for. Libraries size their thread pools, and choose a device, once in a process.
  bool suits(const Effects::Batch& batch) const;
  /// Whether it was started for an address that `other` has too, and not just for a share each.
  bool competes_with(const wire::GrantT& other) const;
  const wire::GrantT& grant() const { return *grant_; }
  bool gone() const { return gone_; }
  /// The memory that it has touched and that no file backs, as of the last measure_heap(). Zero
  /// once it was stopped.
  std::uint64_t heap_bytes() const { return stopped_ ? 0 : heap_bytes_; }
  void measure_heap();
  bool worked_since_measured() const { return worked_since_measured_; }
  /// For how long calls of this have found it stopped by a signal. A debugger's stop does not
  /// count.
  Duration frozen_for();
  /// Null while it is idle.
  const Effects::Batch* batch() const { return batch_ ? &*batch_ : nullptr; }
  bool ready() const { return ready_; }
  pid_t pid() const { return child_.pid; }
  const worker::Gauges& gauges() const { return mailbox_.gauges(); }
  /// The task of its batch that has this id, unless that has ended.
  const wire::Task* unended(TaskId task) const;

  /// Only while it is idle.
  void run(Effects::Batch batch);
  void pass_barrier(wire::BarrierPassedT passed) { socket_.send(std::move(passed)); }
  void recall(std::span<const TaskId> tasks, bool kill);
  /// Kills it, with all that it has started. The running task ends with `status`.
  void stop(wire::TaskStatus status = wire::TaskStatus::killed, const std::string& error = {});

 private:
  using Place = std::uint32_t;

  WorkerProcess(const WorkerHost& host, std::shared_ptr<const Launch> launch,
                std::shared_ptr<OutputAllowance> allowance, const GrantPtr& grant,
                const Start& start, const Fd& mailbox, SocketPair tasks);

  void handle(wire::FromWorker& message);
  void reach_barrier(wire::BarrierReachedT arrival);
  void reserve_disk(std::uint64_t bytes);
  void release_disk() { host_.disk.release(std::exchange(reserved_disk_, 0)); }
  void accept(wire::FinishedT& finished);
  Content keep(wire::BlockContentT& content);
  void end_task(Place place, Ending ending);
  /// Returns whether the mailbox held anything.
  bool collect();
  void look_in_mailbox();
  void catch_up();
  void withdraw(std::span<const TaskId> sorted_tasks);
  void on_exit();
  /// With `even_unstarted`, a task is charged even if none was running.
  void abandon_batch(wire::TaskStatus status, const std::string& error, bool even_unstarted);
  void stop_broken(const std::string& fault);
  wire::TaskOutputT label() const;

  WorkerHost host_;
  std::shared_ptr<const Launch> launch_;
  /// Never null.
  GrantPtr grant_;
  std::shared_ptr<WorkerScope> scope_;
  worker::Mailbox mailbox_;
  WorkerSocket socket_;
  OutputRelay output_;
  Child child_;
  std::shared_ptr<const Folder> program_;
  Fd memory_statistics_;
  bus::Handle exit_watch_;
  bus::Timer start_timer_;
  bus::Timer mailbox_timer_;

  /// For the running task.
  std::uint64_t reserved_disk_ = 0;
  /// Tells a callback whether this object is still there.
  std::shared_ptr<const void> alive_ = std::make_shared<bool>();
  std::uint64_t heap_bytes_ = 0;
  bool worked_since_measured_ = false;
  bool ready_ = false;
  bool has_finished_a_task_ = false;
  bool stopped_ = false;
  bool gone_ = false;
  std::optional<Time> frozen_since_;
  std::deque<TaskSetId> sent_plans_;
  std::optional<Effects::Batch> batch_;
  std::vector<bool> ended_;
  std::size_t unended_ = 0;
  /// All before this place have ended.
  Place first_unended_ = 0;
};

}  // namespace relight::executor
