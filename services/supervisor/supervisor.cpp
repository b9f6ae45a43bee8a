#include "supervisor.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relight/core/error.hpp"
#include "relight/core/log.hpp"

namespace relight::supervisor {
namespace {

using namespace std::chrono_literals;

constexpr auto start_patience = 60s;
constexpr auto stop_patience = 5s;
/// A process that ran this long is restarted at once; otherwise the pause doubles each time.
constexpr auto steady_run = 1s;
constexpr Duration shortest_pause = 20ms;
constexpr Duration longest_pause = 5s;
constexpr auto log_check_time = 10s;
constexpr std::uint64_t max_log_bytes = 64 * MiB;

std::string last_lines(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return {};
  std::string text = read_file(path);
  text.erase(text.find_last_not_of('\n') + 1);
  std::size_t start = text.size();
  for (int line = 0; line < 3 && start != std::string::npos && start > 0; ++line) {
    start = text.rfind('\n', start - 1);
  }
  return text.empty() ? "" : ":\n" + text.substr(start == std::string::npos ? 0 : start + 1);
}

/// Orphans become this process's children, so this ends whatever tasks left running as well.
void kill_all_descendants() {
  for (bool any = true; any;) {
    std::ifstream list(fmt::format("/proc/self/task/{}/children", getpid()));
    std::vector<pid_t> children;
    for (pid_t pid = 0; list >> pid;) children.push_back(pid);
    for (const pid_t pid : children) kill(pid, SIGKILL);
    for (const pid_t pid : children) wait_for_exit(pid);
    any = !children.empty();
  }
}

}  // namespace

Supervisor::Supervisor(Layout layout, Fd signals)
    : layout_(std::move(layout)), signals_(std::move(signals)) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Supervisor::~Supervisor() {
  phase_ = Phase::stopping;
  if (!layout_.embedded()) {
    // In this order leases are released and records kept, and no executor drains in vain.
    stop({Role::executor}, SIGKILL);
    stop({Role::planner, Role::dispatcher}, SIGTERM);
    stop({Role::redis}, SIGTERM);
  }
  stop({Role::planner, Role::dispatcher, Role::executor, Role::redis}, SIGKILL);
  kill_all_descendants();
}

void Supervisor::start(std::uint32_t executors) {
  for (const Unit& unit : layout_.control_units()) launch(processes_.emplace_back(Process{unit}));
  scale(executors);
  const Time deadline = Clock::now() + start_patience;
  while (true) {
    const auto late = std::ranges::find_if(
        processes_, [](const Process& process) { return static_cast<bool>(process.readiness); });
    if (late == processes_.end()) break;
    if (told_to_stop_) throw Error("it was told to stop");
    if (Clock::now() >= deadline) {
      throw Error(fmt::format("{} was not ready after {}{}", late->unit.name,
                              format_duration(start_patience), last_lines(log_path(*late))));
    }
    turn(deadline);
  }
  phase_ = Phase::running;
}

void Supervisor::run() {
  Time next_log_check = Clock::now() + log_check_time;
  while (!told_to_stop_) {
    if (Clock::now() >= next_log_check) {
      rotate_logs();
      next_log_check = Clock::now() + log_check_time;
    }
    Time deadline = next_log_check;
    for (Process& process : processes_) {
      if (process.pid == 0 && process.start_time <= Clock::now()) launch(process);
      if (process.pid == 0) deadline = std::min(deadline, process.start_time);
    }
    turn(deadline);
  }
}

void Supervisor::launch(Process& process) try {
  // An embedded cluster's folder is private and short-lived, so a log that is asked for goes to the
  // driver's standard error.
  const bool to_driver = layout_.embedded() && variable("log-level");
  const Fd log = to_driver ? Fd{dup(STDERR_FILENO)}
                           : open_file(log_path(process), O_WRONLY | O_CREAT | O_APPEND);
  Pipe readiness = make_pipe();
  process.pid = spawn({.arguments = process.unit.arguments,
                       .environment = current_environment(),
                       .descriptors = {-1, log.get(), log.get(), readiness.write_end.get()}})
                    .pid;
  process.start_time = Clock::now();
  // Planner and dispatcher are ready only once Redis is.
  if (phase_ == Phase::starting && process.unit.role != Role::redis) {
    process.readiness = std::move(readiness.read_end);
  }
} catch (const Error& error) {
  if (phase_ == Phase::starting) {
    const bool redis = process.unit.role == Role::redis;
    throw Error(fmt::format("{}{}", error.what(),
                            redis ? ". Install Redis (on Debian: apt install redis-server)" : ""));
  }
  log::error("{}", error.what());
  process.start_time = Clock::now() + longest_pause;
}

void Supervisor::scale(std::uint32_t executors) {
  std::uint32_t kept = 0;
  for (auto process = processes_.begin(); process != processes_.end();) {
    const bool counts = process->unit.role == Role::executor && !process->retiring;
    if (counts && kept < executors) {
      ++kept;
    } else if (counts && process->pid == 0) {
      process = processes_.erase(process);
      continue;
    } else if (counts) {
      process->retiring = true;
      kill(process->pid, SIGTERM);
    }
    ++process;
  }
  for (std::uint32_t number = 1; kept < executors; ++number) {
    Unit unit = layout_.executor(number);
    const auto same = [&](const Process& process) { return process.unit.name == unit.name; };
    if (std::ranges::any_of(processes_, same)) continue;
    launch(processes_.emplace_back(Process{std::move(unit)}));
    ++kept;
  }
}

void Supervisor::turn(Time deadline) {
  const bool watch_owner = layout_.embedded() && phase_ != Phase::stopping;
  std::vector<pollfd> watched{{signals_.get(), POLLIN, 0},
                              {watch_owner ? owner_descriptor : -1, POLLIN, 0}};
  for (const Process& process : processes_) watched.push_back({process.readiness.get(), POLLIN, 0});
  const auto patience = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  poll(watched.data(), watched.size(), static_cast<int>(std::max(patience, 0ms).count()));

  if (watched[1].revents != 0) told_to_stop_ = true;
  // A process that dies hangs up without a line, and so never counts as ready.
  auto event = watched.begin() + 2;
  for (Process& process : processes_) {
    if (((event++)->revents & POLLIN) != 0) process.readiness = {};
  }
  while (const int signal = take_signal(signals_)) {
    if (signal == SIGCHLD) {
      reap();
    } else if (signal != SIGHUP) {
      told_to_stop_ = true;
    } else if (phase_ == Phase::running) {
      std::uint32_t wanted = 0;
      if (std::ifstream(layout_.folder().executor_count()) >> wanted) {
        scale(std::min(wanted, max_executors));
      }
    }
  }
}

void Supervisor::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    const auto process = std::ranges::find(processes_, pid, &Process::pid);
    if (process != processes_.end()) on_exit(process, status);
  }
}

void Supervisor::on_exit(std::list<Process>::iterator process, int status) {
  process->pid = 0;
  process->readiness = {};
  std::error_code ignored;
  if (!process->unit.scratch.empty()) std::filesystem::remove_all(process->unit.scratch, ignored);

  const std::string ending = process->unit.name + " " + describe_exit(status);
  if (phase_ == Phase::starting) throw Error(ending + last_lines(log_path(*process)));
  if (process->retiring || phase_ == Phase::stopping) {
    processes_.erase(process);
    return;
  }
  if (Clock::now() - process->start_time >= steady_run) process->pause = {};
  log::warn("{}; restarting it", ending);
  process->start_time = Clock::now() + process->pause;
  process->pause = std::clamp(2 * process->pause, shortest_pause, longest_pause);
}

void Supervisor::stop(std::initializer_list<Role> roles, int signal) {
  const auto affected = [&](const Process& process) {
    return process.pid != 0 && std::ranges::find(roles, process.unit.role) != roles.end();
  };
  for (const Process& process : processes_) {
    if (!affected(process)) continue;
    kill(process.pid, signal);
    kill(process.pid, SIGCONT);
  }
  const Time deadline = Clock::now() + stop_patience;
  for (reap(); std::ranges::any_of(processes_, affected) && Clock::now() < deadline;) {
    turn(deadline);
  }
}

std::string Supervisor::log_path(const Process& process) const {
  return fmt::format("{}/{}.log", layout_.folder().logs(), process.unit.name);
}

void Supervisor::rotate_logs() const {
  namespace fs = std::filesystem;
  for (const Process& process : processes_) {
    const std::string path = log_path(process);
    std::error_code error;
    if (fs::file_size(path, error) < max_log_bytes || error) continue;
    fs::copy_file(path, path + ".1", fs::copy_options::overwrite_existing, error);
    fs::resize_file(path, 0, error);
  }
}

}  // namespace relight::supervisor
