#include "relight/worker/fork_server.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "relight/core/threads.hpp"
#include "relight/io/s3_settings.hpp"
#include "relight/worker/fork_link.hpp"

namespace relight::worker {
namespace {

/// Where the C library keeps this thread's id. Null if the kernel does not say.
pid_t* thread_id_address() {
  pid_t* address = nullptr;
  const bool known = prctl(PR_GET_TID_ADDRESS, &address) == 0 && address != nullptr;
  return known && *address == gettid() ? address : nullptr;
}

/// As fork(2), but the new process is the executor's child and leads a session, just as a worker
/// that the executor starts. So the executor can reap it, and it outlives the server.
pid_t fork_sibling(const ForkOptions& options) {
  void* robust_list = nullptr;
  std::size_t robust_bytes = 0;
  syscall(SYS_get_robust_list, 0, &robust_list, &robust_bytes);
  pid_t* const thread_id = thread_id_address();
  constexpr long flags = CLONE_PARENT | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD;
  options.before_fork();
  // Architectures differ in which of the last two arguments is the id's address.
  const auto pid = static_cast<pid_t>(syscall(SYS_clone, flags, 0L, 0L, thread_id, thread_id));
  if (pid != 0) {
    options.after_fork_in_parent();
    return pid;
  }
  syscall(SYS_set_robust_list, robust_list, robust_bytes);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != options.executor) _exit(1);
  options.after_fork_in_child();
  return 0;
}

/// The executor kills and reaps a process with its parent's group, until it has heard of it.
void announce(std::string_view more, std::span<const int> descriptors = {}) {
  setsid();
  if (!send_packet(fork_socket, fmt::format("{}{}", getpid(), more), descriptors)) _exit(1);
}

using Stamp = std::array<std::int64_t, 4>;

std::vector<Stamp> stamps_of(const std::vector<std::string>& paths) {
  std::vector<Stamp> stamps;
  stamps.reserve(paths.size());
  for (const std::string& path : paths) {
    struct stat file{};
    stat(path.c_str(), &file);
    stamps.push_back({static_cast<std::int64_t>(file.st_ino), file.st_size, file.st_mtim.tv_sec,
                      file.st_mtim.tv_nsec});
  }
  return stamps;
}

/// Waits to be given to an application, and returns that one's driver path.
std::string await_application() {
  auto [own_end, executor_end] = make_packet_sockets();
  announce({}, std::array{executor_end.get()});
  executor_end = {};
  close(fork_socket);
  const std::optional<Packet> packet = receive_packet(own_end.get());
  if (!packet || packet->descriptors.size() != inbox_memory) _exit(1);
  int place = STDOUT_FILENO;
  for (const Fd& fd : packet->descriptors) dup2(fd.get(), place++);
  const std::string directory = packet->bytes.substr(0, packet->bytes.find('\0'));
  if (!directory.empty() && chdir(directory.c_str()) != 0) {
    std::perror(directory.c_str());
    _exit(1);
  }
  return packet->bytes.substr(directory.size() + 1);
}

/// Returns only in a worker. Exit handlers are the first worker's to run, not the server's.
std::string serve_forks(const ForkOptions& options, const std::string& report) noexcept {
  // The numbers stay taken, so that no other descriptor gets one.
  for (int fd = STDOUT_FILENO; fd < fork_socket; ++fd) dup2(STDIN_FILENO, fd);
  std::array<char, 16> worker_name{};
  prctl(PR_GET_NAME, worker_name.data());
  prctl(PR_SET_NAME, "relight-forks");
  const std::vector<std::string> sources = options.sources();
  const std::vector<Stamp> stamps = stamps_of(sources);
  announce(report);
  while (receive_packet(fork_socket) && stamps_of(sources) == stamps) {
    const pid_t pid = fork_sibling(options);
    if (pid < 0) break;
    if (pid > 0) continue;
    prctl(PR_SET_NAME, worker_name.data());
    return await_application();
  }
  _exit(0);
}

}  // namespace

std::optional<std::string> leave_fork_server(const ForkOptions& options) {
  // A wrapper script that has not used exec would be the parent of every fork.
  const bool possible = options.can_fork && getppid() == options.executor && has_one_thread() &&
                        thread_id_address() != nullptr;
  // S3 keys must not show in the server's environment, nor outlast their application.
  const bool has_keys = std::getenv(io::s3_settings_variable) != nullptr;
  io::adopt_s3_settings();
  const std::string report =
      has_keys ? "" : fmt::format(" {:d} {}", options.any_directory, program_invocation_name);
  std::fflush(nullptr);
  const pid_t pid = possible ? fork_sibling(options) : -1;
  if (pid == 0) return serve_forks(options, report);
  if (pid < 0) send_packet(fork_socket, "0");
  close(fork_socket);
  return std::nullopt;
}

}  // namespace relight::worker
