#include "thread_snapshot.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>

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

/// After a stop the kernel resumes these unseen, and with the rest of their timeout. Others, such
/// as epoll_wait or a read from a socket with a timeout, would fail with EINTR or come up short.
constexpr std::array<long, 11> resumed_calls{
    SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall, SYS_futex,  SYS_poll, SYS_ppoll,
    SYS_select,    SYS_pselect6,        SYS_wait4,           SYS_waitid, SYS_pause};

/// If the thread is blocked in a call that a stop would disturb. The kernel tells only two of its
/// registers then, which may be too few to get past the innermost function that has a frame
/// pointer.
std::optional<ThreadSnapshot> look_without_stopping(const Memory& memory, pid_t pid) {
  std::ifstream state{fmt::format("/proc/{}/syscall", pid)};
  long call = 0;
  if (!(state >> call) || call < 0 || std::ranges::count(resumed_calls, call) > 0) return {};
  // Its six arguments, and then those registers.
  std::array<std::uint64_t, 8> values{};
  for (std::uint64_t& value : values) state >> std::hex >> value;
  ThreadSnapshot snapshot{.stack_top = memory.bytes_at(values[6], stack_top_bytes)};
  snapshot.registers[ThreadSnapshot::stack_pointer] = values[6];
  snapshot.registers[ThreadSnapshot::program_counter] = values[7];
  return snapshot;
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

}  // namespace

ThreadSnapshot take_snapshot(const Memory& memory, pid_t pid) {
  if (auto snapshot = look_without_stopping(memory, pid)) return std::move(*snapshot);
  const StoppedThread thread{pid};
  const user_regs_struct all = thread.registers();
  thread.undo_interruption(all);
  return {{all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp, all.r8, all.r9,
           all.r10, all.r11, all.r12, all.r13, all.r14, all.r15, all.rip},
          memory.bytes_at(all.rsp, stack_top_bytes)};
}

#else

ThreadSnapshot take_snapshot(const Memory& /*memory*/, pid_t /*pid*/) {
  throw Error("the stacks of C++ tasks can be read only on x86-64");
}

#endif

}  // namespace relight::executor::stack
