#pragma once

#include <list>
#include <optional>
#include <string>

#include "layout.hpp"

namespace relight::supervisor {

/// Keeps a cluster's processes running. When it goes, so do they and all that they started.
class Supervisor {
 public:
  /// `signals` catches SIGCHLD, SIGHUP, SIGINT and SIGTERM.
  Supervisor(Layout layout, Fd signals);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  /// Starts every process at once, and returns when all are ready. Throws if one ends instead.
  void start(std::uint32_t executors);
  /// Restarts what ends, until a stop signal comes or an embedded cluster's owner ends.
  void run();

  const Layout& layout() const { return layout_; }

 private:
  struct Process {
    Unit unit;
    /// Zero while it waits to be restarted.
    pid_t pid = 0;
    /// Open until the process says that it is ready.
    Fd readiness;
    /// When it started; or, without a pid, when it will.
    Time start_time;
    /// Before its next restart.
    Duration pause{};
    /// It was told to stop, and is not replaced.
    bool retiring = false;
  };

  void launch(Process& process);
  void scale(std::uint32_t executors);
  /// Waits for one round of events, and handles them.
  void turn(Time deadline);
  void reap();
  void on_exit(std::list<Process>::iterator process, int status);
  /// Sends `signal` to the processes of these roles, and waits a while for them to end.
  void stop(std::initializer_list<Role> roles, int signal);
  std::string log_path(const Process& process) const;
  void rotate_logs() const;

  enum class Phase : std::uint8_t { starting, running, stopping };

  Layout layout_;
  Fd signals_;
  std::list<Process> processes_;
  Phase phase_ = Phase::starting;
  bool told_to_stop_ = false;
};

}  // namespace relight::supervisor
