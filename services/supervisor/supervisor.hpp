#pragma once

#include <list>
#include <optional>
#include <string>

#include "layout.hpp"

namespace relight::supervisor {

/// Keeps a cluster's processes running. The destructor stops them and all their descendants.
class Supervisor {
 public:
  /// `signals` catches SIGCHLD, SIGHUP, SIGINT and SIGTERM.
  Supervisor(Layout layout, Fd signals);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  /// Starts every process at once, and returns when all are ready. Throws if one ends instead.
  void start(std::uint32_t executors);
  /// Restarts each process that exits, until a stop signal comes or an embedded cluster's program
  /// ends.
  void run();

  const Layout& layout() const { return layout_; }

 private:
  struct Process {
    ProcessSpec spec;
    /// Of an executor, from 1.
    std::uint32_t number = 0;
    /// Zero while it waits to be restarted.
    pid_t pid = 0;
    /// Open until the process says that it is ready.
    Fd readiness;
    /// When the process started or, while `pid` is zero, when it will be restarted.
    Time start_time;
    /// How long to wait before restarting it the next time.
    Duration restart_delay{};
    /// An executor that was scaled away: it has been sent SIGTERM, and is restarted only if it
    /// has named resources and is wanted again by then.
    bool draining = false;
  };

  void launch(Process& process);
  /// With `force`, executors that are surplus or draining already are killed.
  void scale(std::uint32_t executors, bool force = false);
  /// The executors up to this number are wanted for their named resources, which no other can
  /// offer.
  std::uint32_t irreplaceable_executors() const;
  void publish_executor_pids() const;
  /// Waits until a signal or a readiness report comes, or until `deadline`, and handles what came.
  void handle_events(Time deadline);
  void reap();
  void on_exit(std::list<Process>::iterator process, int status);
  /// Sends `signal` to the processes of these roles, and waits up to 5 seconds for them to exit.
  void stop(std::initializer_list<Role> roles, int signal);
  std::string log_path(const Process& process) const;
  void rotate_logs() const;

  enum class Phase : std::uint8_t { starting, running, stopping };

  Layout layout_;
  Fd signals_;
  std::list<Process> processes_;
  std::uint32_t wanted_executors_ = 0;
  Phase phase_ = Phase::starting;
  bool stop_requested_ = false;
};

}  // namespace relight::supervisor
