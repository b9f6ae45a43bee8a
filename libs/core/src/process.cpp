#include "relight/core/process.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relight/core/error.hpp"

namespace relight {
namespace {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// Everything the child needs, made beforehand: between vfork and exec it must not allocate.
struct Launch {
  const Command& command;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::vector<Fd> descriptors;  // Copies, numbered above the places they will take.
  pid_t parent;
  volatile int error = 0;
};

void execute(const Launch& launch) {
  const Command& command = launch.command;
  if (command.dies_with_parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launch.parent) return;
  }
  if (command.new_session) setsid();
  if (!command.directory.empty() && chdir(command.directory.c_str()) != 0) return;
  int place = 0;
  for (const Fd& fd : launch.descriptors) {
    if (dup2(fd.get(), place++) < 0) return;
  }
  closefrom(place);
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execvpe(launch.arguments[0], launch.arguments.data(), launch.environment.data());
}

/// Returns in the parent once the child has executed its program or set `launch.error`.
[[gnu::noinline]] pid_t start(Launch& launch) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn cannot set a parent-death signal.
  const pid_t pid = vfork();
  if (pid == 0) {
    execute(launch);
    launch.error = errno;
    _exit(127);
  }
  if (pid < 0) launch.error = errno;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return pid;
}

}  // namespace

Pipe make_pipe() {
  int ends[2] = {-1, -1};
  if (pipe2(ends, O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  return {Fd{ends[0]}, Fd{ends[1]}};
}

Child spawn(const Command& command) {
  const std::string failure = "cannot start " + command.arguments.at(0);
  Launch launch{
      command, c_strings(command.arguments), c_strings(command.environment), {}, getpid()};
  const Fd null = open_file("/dev/null", O_RDWR);
  std::vector<int> given = command.descriptors;
  given.resize(std::max<std::size_t>(given.size(), 3), -1);
  for (const int fd : given) {
    launch.descriptors.emplace_back(fcntl(fd < 0 ? null.get() : fd, F_DUPFD_CLOEXEC, given.size()));
    if (!launch.descriptors.back()) throw_errno(failure);
  }
  const pid_t pid = start(launch);
  if (launch.error != 0) {
    if (pid > 0) wait_for_exit(pid);
    errno = launch.error;
    throw_errno(failure);
  }
  Child child{pid, watch_process(pid)};
  if (!child.ended) throw_errno(failure);
  return child;
}

int wait_for_exit(pid_t pid) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return status;
}

std::string describe_exit(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const int number = WTERMSIG(status);
  const char* name = sigabbrev_np(number);
  if (name == nullptr) return fmt::format("was killed by signal {}", number);
  return fmt::format("was killed by SIG{} ({})", name, sigdescr_np(number));
}

Fd catch_signals(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : signals) sigaddset(&set, number);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  Fd caught{signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
  if (!caught) throw_errno("cannot catch signals");
  return caught;
}

int take_signal(const Fd& caught) {
  signalfd_siginfo info{};
  return read(caught.get(), &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
}

Fd watch_process(pid_t pid) { return Fd{static_cast<int>(syscall(SYS_pidfd_open, pid, 0))}; }

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return variables;
}

std::string current_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace relight
