#include "page_trap.hpp"

#include <algorithm>
#include <utility>

#include <sys/mman.h>
#include <sys/syscall.h>

#include "constructor_guard.hpp"
#include "operand_width.hpp"
#include "relight/core/threads.hpp"
#include "syscall_trap.hpp"

namespace relight::detail {
namespace {

constexpr std::uintptr_t page_bytes = 4096;
constexpr int max_page_ranges = 16;
constexpr greg_t single_step_flag = 0x100;
constexpr greg_t write_fault_flag = 2;
constexpr SignalSet all_signals = ~SignalSet{0};
constexpr SignalSet trap_signals = set_of(SIGSEGV) | set_of(SIGTRAP) | set_of(SIGSYS);
constexpr SignalSet crash_signals =
    set_of(SIGSEGV) | set_of(SIGBUS) | set_of(SIGFPE) | set_of(SIGILL) | set_of(SIGABRT);

struct PageRange {
  std::uintptr_t begin;
  std::uintptr_t end;
};

/// It is thread-local, because any global could be on a protected page. For the same reason, a
/// signal handler unprotects the pages before it does anything else.
struct PageTrap {
  PageRange pages[max_page_ranges];
  int page_ranges;
  /// Whether the pages are protected and the handlers installed.
  bool armed;
  /// Whether an instruction that faulted is being run with the pages unprotected.
  bool stepping;
  PageObserver* observer;
  /// The signals whose handlers were replaced, and the program's own for each.
  SignalSet taken;
  SignalAction programs_actions[last_signal + 1];
};

constinit thread_local PageTrap page_trap{};

/// Delays the signals that could find the trap half set up.
class DelayedSignals {
 public:
  DelayedSignals() : before_(change_signal_mask(SIG_BLOCK, ~trap_signals)) {}
  DelayedSignals(const DelayedSignals&) = delete;
  DelayedSignals& operator=(const DelayedSignals&) = delete;
  ~DelayedSignals() { change_signal_mask(SIG_SETMASK, before_); }

 private:
  SignalSet before_;
};

RELIGHT_UNINSTRUMENTED void protect_pages(int protection) {
  for (int i = 0; i < page_trap.page_ranges; ++i) {
    const PageRange range = page_trap.pages[i];
    relight_syscall(SYS_mprotect, static_cast<long>(range.begin),
                    static_cast<long>(range.end - range.begin), protection);
  }
}

bool overlaps_pages(std::uintptr_t address, std::size_t size) {
  return std::any_of(page_trap.pages, page_trap.pages + page_trap.page_ranges,
                     [&](PageRange at) { return address < at.end && at.begin < address + size; });
}

/// Neighbouring pages become one range. Memory past the last range is left out.
void choose_pages(std::span<MemoryRange> memory) {
  std::ranges::sort(memory, {}, &MemoryRange::address);
  int& count = page_trap.page_ranges = 0;
  for (const auto [address, size] : memory) {
    const std::uintptr_t begin = address & -page_bytes;
    const std::uintptr_t end = (address + size + page_bytes - 1) & -page_bytes;
    if (count > 0 && begin <= page_trap.pages[count - 1].end) {
      page_trap.pages[count - 1].end = std::max(page_trap.pages[count - 1].end, end);
    } else if (count < max_page_ranges) {
      page_trap.pages[count++] = {begin, end};
    }
  }
}

void stop_in_handler(ucontext_t& context) {
  if (std::exchange(page_trap.stepping, false)) {
    context.uc_mcontext.gregs[REG_EFL] &= ~single_step_flag;
  }
  stop_trapping_pages();
}

/// For a signal that is not the trap's own. It is sent again, and reaches the program's handler
/// once this one has returned.
[[gnu::noinline]] void pass_on(siginfo_t& info, ucontext_t& context) {
  stop_in_handler(context);
  if ((set_of(info.si_signo) & crash_signals) != 0) page_trap.observer->on_failure();
  untrapped(SYS_rt_tgsigqueueinfo, untrapped(SYS_getpid), untrapped(SYS_gettid), info.si_signo,
            &info);
}

void step_over_fault(std::uintptr_t address, ucontext_t& context) {
  greg_t* const registers = context.uc_mcontext.gregs;
  const auto* const instruction = reinterpret_cast<const std::uint8_t*>(registers[REG_RIP]);
  page_trap.observer->on_access({address, operand_width(instruction)},
                                (registers[REG_ERR] & write_fault_flag) != 0);
  if (!page_trap.observer->wants_more()) return stop_in_handler(context);
  page_trap.stepping = true;
  registers[REG_EFL] |= single_step_flag;
}

/// Whether the call could start another thread, involve a signal or reuse the pages.
bool ends_trapping(const TrappedSyscall& call) {
  // clang-format off
  switch (call.number()) {
    case SYS_munmap: case SYS_mremap: case SYS_mprotect:
      return overlaps_pages(call.argument(0), call.argument(1));
    case SYS_rt_sigprocmask:  // abort() unblocks its signal.
      return call.argument(0) != SIG_UNBLOCK && call.argument(1) != 0;
    case SYS_rt_sigaction: case SYS_rt_sigsuspend: case SYS_ppoll: case SYS_pselect6:
    case SYS_epoll_pwait: case SYS_tgkill: return true;
    default: return call.needs_callers_stack();
  }
  // clang-format on
}

/// The kernel would fail a call whose buffer is on a protected page, so calls run unprotected.
void run_syscall(ucontext_t& context) {
  TrappedSyscall call(&context);
  if (ends_trapping(call) || !page_trap.observer->wants_more()) {
    stop_in_handler(context);
    // abort() sends its signal once this handler is off the stack, so that its trace is whole.
    if (call.number() == SYS_tgkill && call.argument(2) == SIGABRT)
      page_trap.observer->on_failure();
    return call.repeat();
  }
  // A signal must be able to interrupt the call, and the call to change the mask.
  SignalSet& programs_mask = context.uc_sigmask.__val[0];
  change_signal_mask(SIG_SETMASK, programs_mask);
  call.finish(is_guarding_files() ? run_guarded(call) : call.run());
  programs_mask = change_signal_mask(SIG_SETMASK, all_signals);
}

[[gnu::noinline]] void handle_unprotected(siginfo_t& info, ucontext_t& context) {
  constexpr int dispatched_syscall = 2;  // SYS_USER_DISPATCH, which glibc's headers lack.
  const auto address = reinterpret_cast<std::uintptr_t>(info.si_addr);
  if (info.si_signo == SIGSEGV && info.si_code == SEGV_ACCERR && !page_trap.stepping &&
      overlaps_pages(address, 1)) {
    step_over_fault(address, context);
  } else if (info.si_signo == SIGSYS && info.si_code == dispatched_syscall) {
    run_syscall(context);
  } else {
    pass_on(info, context);
  }
}

RELIGHT_UNINSTRUMENTED void on_signal(int signal, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  if (signal == SIGTRAP && page_trap.stepping) {
    page_trap.stepping = false;
    context.uc_mcontext.gregs[REG_EFL] &= ~single_step_flag;
  } else {
    protect_pages(PROT_READ | PROT_WRITE);
    handle_unprotected(*info, context);
  }
  if (page_trap.armed && !page_trap.stepping) protect_pages(PROT_NONE);
}

/// The program's own handlers could run with the trap's signals blocked, which would be fatal. So
/// they are replaced too.
void take_signals() {
  page_trap.taken = 0;
  for (int signal = 1; signal <= last_signal; ++signal) {
    const SignalAction action = page_trap.programs_actions[signal] = action_of(signal);
    if (!action.has_handler() && (set_of(signal) & trap_signals) == 0) continue;
    page_trap.taken |= set_of(signal);
    // The task's stack may have overflowed, or be on one of the pages.
    const unsigned long kept = action.flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT);
    handle_signal(signal, on_signal, SA_ONSTACK | kept, all_signals);
  }
}

/// Another thread would fault on the pages, and so would a handler whose stack is on one.
bool can_trap_pages() {
  stack_t stack{};
  untrapped(SYS_sigaltstack, 0, &stack);
  return has_one_thread() && (change_signal_mask(SIG_BLOCK, 0) & trap_signals) == 0 &&
         !overlaps_pages(reinterpret_cast<std::uintptr_t>(stack.ss_sp), stack.ss_size);
}

}  // namespace

void start_trapping_pages(std::span<MemoryRange> memory, PageObserver& observer) {
  choose_pages(memory);
  if (!can_trap_pages()) return;
  const DelayedSignals delayed;
  if (!start_trapping_syscalls()) return;
  page_trap.observer = &observer;
  take_signals();
  page_trap.armed = true;
  protect_pages(PROT_NONE);
}

void stop_trapping_pages() {
  if (!page_trap.armed) return;
  const DelayedSignals delayed;
  protect_pages(PROT_READ | PROT_WRITE);
  // A signal handler may have come first.
  if (!std::exchange(page_trap.armed, false)) return;
  if (!is_guarding_files()) stop_trapping_syscalls();
  for (int signal = 1; signal <= last_signal; ++signal) {
    if ((page_trap.taken & set_of(signal)) != 0) {
      restore_signal(signal, page_trap.programs_actions[signal]);
    }
  }
}

}  // namespace relight::detail
