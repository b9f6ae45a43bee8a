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

#include "relight/core/environment.hpp"
#include "relight/core/error.hpp"
#include "relight/core/log.hpp"

namespace relight::supervisor {
namespace {

using namespace std::chrono_literals;

constexpr auto start_timeout = 60s;
constexpr auto stop_timeout = 5s;
/// A process that ran this long is restarted at once. For any other, the delay doubles each time.
constexpr auto min_healthy_run = 1s;
constexpr Duration min_restart_delay = 20ms;
constexpr Duration max_restart_delay = 5s;
constexpr auto log_check_period = 10s;
constexpr std::uint64_t max_log_bytes = 64 * MiB;

/// The last three lines of a log, after a colon, to end an error message with. Empty if it has
/// none.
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

/// The supervisor is a subreaper, so this also kills the orphaned processes that tasks started.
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
    // Executors are killed, since draining needs a peer that stays. Redis stops last, so that the
    // leaders can still release their leases and write their records.
    stop({Role::executor}, SIGKILL);
    stop({Role::planner, Role::dispatcher}, SIGTERM);
    stop({Role::redis}, SIGTERM);
  }
  stop({Role::planner, Role::dispatcher, Role::executor, Role::redis}, SIGKILL);
  kill_all_descendants();
}

void Supervisor::start(std::uint32_t executors) {
  for (const ProcessSpec& spec : layout_.control_plane())
    launch(processes_.emplace_back(Process{spec}));
  scale(executors);
  publish_executor_pids();
  const Time deadline = Clock::now() + start_timeout;
  while (true) {
    const auto late = std::ranges::find_if(
        processes_, [](const Process& process) { return static_cast<bool>(process.readiness); });
    if (late == processes_.end()) break;
    if (stop_requested_) throw Error("a signal stopped it, or its program ended");
    if (Clock::now() >= deadline) {
      throw Error(fmt::format("{} was not ready after {}{}", late->spec.name,
                              format_duration(start_timeout), last_lines(log_path(*late))));
    }
    handle_events(deadline);
  }
  phase_ = Phase::running;
}

void Supervisor::run() {
  Time next_log_check = Clock::now() + log_check_period;
  while (!stop_requested_) {
    if (Clock::now() >= next_log_check) {
      rotate_logs();
      next_log_check = Clock::now() + log_check_period;
    }
    Time deadline = next_log_check;
    for (Process& process : processes_) {
      if (process.pid == 0 && process.start_time <= Clock::now()) launch(process);
      if (process.pid == 0) deadline = std::min(deadline, process.start_time);
    }
    handle_events(deadline);
  }
}

void Supervisor::launch(Process& process) try {
  if (process.number != 0) process.spec = layout_.executor(process.number, wanted_executors_);
  // An embedded cluster's folder is private and short-lived, so a log that is asked for goes to the
  // driver's standard error.
  const bool to_driver = layout_.embedded() && variable("log-level");
  const Fd log = to_driver ? Fd{dup(STDERR_FILENO)}
                           : open_file(log_path(process), O_WRONLY | O_CREAT | O_APPEND);
  Pipe readiness = make_pipe();
  std::vector<std::string> environment = current_environment();
  for (const std::string& own : process.spec.variables) overlay_variable(environment, own);
  process.pid = spawn({.arguments = process.spec.arguments,
                       .environment = std::move(environment),
                       .descriptors = {-1, log.get(), log.get(), readiness.write_end.get()}})
                    .pid;
  process.start_time = Clock::now();
  if (process.spec.role == Role::executor) publish_executor_pids();
  // Redis reports no readiness. It needs none: planner and dispatcher wait for it.
  if (phase_ == Phase::starting && process.spec.role != Role::redis) {
    process.readiness = std::move(readiness.read_end);
  }
} catch (const Error& error) {
  if (phase_ == Phase::starting) {
    const bool redis = process.spec.role == Role::redis;
    throw Error(fmt::format("{}{}", error.what(),
                            redis ? ". Install Redis (on Debian: apt install redis-server)" : ""));
  }
  log::error("{}", error.what());
  process.start_time = Clock::now() + max_restart_delay;
}

void Supervisor::scale(std::uint32_t executors, bool force) {
  wanted_executors_ = executors;
  const std::uint32_t irreplaceable = irreplaceable_executors();
  std::uint32_t kept = irreplaceable;
  for (auto process = processes_.begin(); process != processes_.end();) {
    const bool counts = process->number > irreplaceable && !process->draining;
    if (counts && kept < executors) {
      ++kept;
    } else if (counts && process->pid == 0) {
      process = processes_.erase(process);
      continue;
    } else if (counts) {
      process->draining = true;
      kill(process->pid, SIGTERM);
    }
    if (force && process->draining) kill(process->pid, SIGKILL);
    ++process;
  }
  for (std::uint32_t number = 1; number <= irreplaceable || kept < executors; ++number) {
    if (std::ranges::find(processes_, number, &Process::number) != processes_.end()) continue;
    launch(processes_.emplace_back(Process{.spec = {.role = Role::executor}, .number = number}));
    if (number > irreplaceable) ++kept;
  }
}

std::uint32_t Supervisor::irreplaceable_executors() const {
  return std::min(wanted_executors_, layout_.executors_with_resources());
}

void Supervisor::publish_executor_pids() const try {
  if (layout_.embedded()) return;
  std::string lines;
  for (const Process& process : processes_) {
    if (process.spec.role == Role::executor && process.pid != 0) {
      lines += fmt::format("{}\n", process.pid);
    }
  }
  replace_file(layout_.folder().executor_pids(), lines);
} catch (const Error& error) {
  log::error("{}", error.what());  // A full disk must not stop the cluster.
}

void Supervisor::handle_events(Time deadline) {
  const bool watch_owner = layout_.embedded() && phase_ != Phase::stopping;
  std::vector<pollfd> watched{{signals_.get(), POLLIN, 0},
                              {watch_owner ? owner_descriptor : -1, POLLIN, 0}};
  for (const Process& process : processes_) watched.push_back({process.readiness.get(), POLLIN, 0});
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  poll(watched.data(), watched.size(), static_cast<int>(std::max(timeout, 0ms).count()));

  if (watched[1].revents != 0) stop_requested_ = true;
  // Only data on the pipe means ready. A process that dies closes the pipe without writing.
  auto event = watched.begin() + 2;
  for (Process& process : processes_) {
    if (((event++)->revents & POLLIN) != 0) process.readiness = {};
  }
  while (const int signal = take_signal(signals_)) {
    if (signal == SIGCHLD) {
      reap();
    } else if (signal != SIGHUP) {
      stop_requested_ = true;
    } else if (phase_ == Phase::running) {
      std::ifstream order(layout_.folder().executor_count());
      if (std::uint32_t wanted = 0; order >> wanted) {
        std::string how;
        order >> how;
        scale(std::min(wanted, max_executors), how == force_word);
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
  if (!process->spec.scratch.empty()) std::filesystem::remove_all(process->spec.scratch, ignored);
  if (process->spec.role == Role::executor) publish_executor_pids();

  const std::string ending = process->spec.name + " " + describe_exit(status);
  if (phase_ == Phase::starting) throw Error(ending + last_lines(log_path(*process)));
  const bool drained = std::exchange(process->draining, false);
  if ((drained && process->number > irreplaceable_executors()) || phase_ == Phase::stopping) {
    processes_.erase(process);
    return;
  }
  if (Clock::now() - process->start_time >= min_healthy_run) process->restart_delay = {};
  log::warn("{}; restarting it", ending);
  process->start_time = Clock::now() + process->restart_delay;
  process->restart_delay =
      std::clamp(2 * process->restart_delay, min_restart_delay, max_restart_delay);
}

void Supervisor::stop(std::initializer_list<Role> roles, int signal) {
  const auto affected = [&](const Process& process) {
    return process.pid != 0 && std::ranges::find(roles, process.spec.role) != roles.end();
  };
  for (const Process& process : processes_) {
    if (!affected(process)) continue;
    kill(process.pid, signal);
    kill(process.pid, SIGCONT);
  }
  const Time deadline = Clock::now() + stop_timeout;
  for (reap(); std::ranges::any_of(processes_, affected) && Clock::now() < deadline;) {
    handle_events(deadline);
  }
}

std::string Supervisor::log_path(const Process& process) const {
  return fmt::format("{}/{}.log", layout_.folder().logs(), process.spec.name);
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
