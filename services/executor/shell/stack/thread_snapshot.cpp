#include "thread_snapshot.hpp"

#include <algorithm>
#include <cerrno>
#include <sstream>
#include <thread>

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "relight/core/error.hpp"
#include "relight/core/units.hpp"

namespace relight::executor::stack {

#ifdef __x86_64__

namespace {

constexpr std::size_t stack_top_bytes = 64 * KiB;
/// The kernel's ERESTARTNOHAND: make the call again, unless a signal handler runs.
constexpr long restart_call = 514;

constexpr Duration snapshot_patience = std::chrono::seconds{2};
constexpr Duration look_period = std::chrono::milliseconds{5};
/// In ticks of 10 ms: how long a thread must have computed without blocking before it is stopped.
constexpr std::uint64_t min_computing_ticks = 4;

/// If the thread is blocked, the kernel tells two of its registers.
std::optional<ThreadSnapshot> look_at_blocked(const Memory& memory, pid_t pid) {
  const std::string path = fmt::format("/proc/{}/syscall", pid);
  const std::string state = read_file(path);
  if (state.starts_with("running")) return {};
  // They follow the call's number and its arguments.
  const std::size_t last = state.rfind(' ');
  const std::uint64_t top = std::stoull(state.substr(state.rfind(' ', last - 1)), nullptr, 16);
  ThreadSnapshot snapshot{.stack_top = memory.bytes_at(top, stack_top_bytes)};
  snapshot.registers[ThreadSnapshot::stack_pointer] = top;
  snapshot.registers[ThreadSnapshot::program_counter] =
      std::stoull(state.substr(last), nullptr, 16);
  if (read_file(path) != state) return {};
  return snapshot;
}

struct Usage {
  std::uint64_t user_ticks = 0;
  std::uint64_t system_ticks = 0;
  std::uint64_t times_blocked = 0;
};

Usage usage_of(pid_t pid) {
  const std::string folder = fmt::format("/proc/{0}/task/{0}/", pid);
  const std::string times = read_file(folder + "stat");
  std::istringstream fields{times.substr(times.rfind(')') + 1)};
  constexpr int fields_before_times = 11;
  std::string skipped;
  for (int i = 0; i < fields_before_times; ++i) fields >> skipped;
  Usage usage;
  fields >> usage.user_ticks >> usage.system_ticks;
  constexpr std::string_view label = "\nvoluntary_ctxt_switches:";
  const std::string status = read_file(folder + "status");
  usage.times_blocked = std::stoull(status.substr(status.find(label) + label.size()));
  return usage;
}

/// If this process dies meanwhile, the kernel lets the thread go on.
class StoppedThread {
 public:
  explicit StoppedThread(pid_t pid) : pid_(pid) {
    if (ptrace(PTRACE_SEIZE, pid, nullptr, nullptr) != 0) {
      throw_errno("the executor may not trace its worker, or a debugger does so already");
    }
    int status = 0;
    if (ptrace(PTRACE_INTERRUPT, pid, nullptr, nullptr) != 0 ||
        waitpid(pid, &status, __WALL) != pid || !WIFSTOPPED(status)) {
      throw Error("its worker has ended");
    }
    // A signal has come first, and must still be delivered.
    if (status >> 16 == 0) signal_ = WSTOPSIG(status);
  }
  StoppedThread(const StoppedThread&) = delete;
  StoppedThread& operator=(const StoppedThread&) = delete;
  ~StoppedThread() { ptrace(PTRACE_DETACH, pid_, nullptr, signal_); }

  user_regs_struct registers() const {
    user_regs_struct all{};
    if (ptrace(PTRACE_GETREGS, pid_, nullptr, &all) != 0) throw_errno("cannot read its registers");
    return all;
  }

  /// For a call that the thread has entered since it was found running.
  void undo_interruption(user_regs_struct all) const {
    const auto call = static_cast<long>(all.orig_rax);
    if (signal_ != 0 || call < 0 || call == SYS_close || static_cast<long>(all.rax) != -EINTR)
      return;
    all.rax = -restart_call;
    ptrace(PTRACE_SETREGS, pid_, nullptr, &all);
  }

 private:
  pid_t pid_;
  long signal_ = 0;
};

ThreadSnapshot stop_and_look(const Memory& memory, pid_t pid) {
  const StoppedThread thread{pid};
  const user_regs_struct all = thread.registers();
  thread.undo_interruption(all);
  return {{all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp, all.r8, all.r9,
           all.r10, all.r11, all.r12, all.r13, all.r14, all.r15, all.rip},
          memory.bytes_at(all.rsp, stack_top_bytes)};
}

}  // namespace

/// A stop makes a blocking call fail or come up short, and "running" may mean that the thread is
/// inside one. So only a thread that has lately done nothing but compute is stopped.
ThreadSnapshot take_snapshot(const Memory& memory, pid_t pid) {
  Usage since = usage_of(pid);
  for (const Time end = Clock::now() + snapshot_patience; Clock::now() < end;) {
    if (auto snapshot = look_at_blocked(memory, pid)) return std::move(*snapshot);
    const Usage now = usage_of(pid);
    if (now.times_blocked != since.times_blocked || now.system_ticks > since.system_ticks + 1) {
      since = now;
    } else if (now.user_ticks >= since.user_ticks + min_computing_ticks) {
      return stop_and_look(memory, pid);
    }
    std::this_thread::sleep_for(look_period);
  }
  throw Error("it is too busy with system calls to be read without disturbing them");
}

#else

ThreadSnapshot take_snapshot(const Memory& /*memory*/, pid_t /*pid*/) {
  throw Error("the stacks of C++ tasks can be read only on x86-64");
}

#endif

}  // namespace relight::executor::stack
