#include "constructor_guard.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <span>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "relight/core/threads.hpp"
#include "syscall_trap.hpp"

// The handler may interrupt malloc, so nothing here allocates.

namespace relight::detail {
namespace {

/// A file as a system call names it. The empty name stands for the descriptor itself.
struct FileName {
  long descriptor;
  const char* name;
};

struct Inode {
  dev_t device;
  ino_t number;

  bool operator==(const Inode&) const = default;
};

/// A shared, writable mapping that was made private, and how to make it as it was asked for.
struct SharedMapping {
  long address, size, protection, flags, descriptor, offset;
};

template <class T, std::size_t capacity>
struct FixedList {
  bool full() const { return size == capacity; }
  void add(const T& item) {
    if (!full()) items[size++] = item;
  }
  std::span<T> all() { return {items.data(), size}; }
  bool contains(const T& item) { return std::ranges::count(all(), item) > 0; }

  std::array<T, capacity> items{};
  std::size_t size = 0;
};

constinit struct {
  bool active = false;
  /// What the program believes that SIGSYS does.
  SignalAction programs_action;
  FixedList<Inode, 4096> created;
  FixedList<Inode, 256> private_logs;
  FixedList<SharedMapping, 64> mappings;
} file_guard;

std::optional<struct stat> status_of(FileName file, int flags) {
  struct stat status{};
  const char* const name = file.name != nullptr ? file.name : "";
  if (untrapped(SYS_newfstatat, file.descriptor, name, &status, flags | AT_EMPTY_PATH) != 0) {
    return std::nullopt;
  }
  return status;
}

Inode inode_of(const struct stat& status) { return {status.st_dev, status.st_ino}; }

/// Whether it has a name in some folder, and this process did not create it.
bool is_foreign(const std::optional<struct stat>& status) {
  return status && status->st_nlink > 0 && !file_guard.created.contains(inode_of(*status));
}

bool is_foreign_name(FileName file) { return is_foreign(status_of(file, AT_SYMLINK_NOFOLLOW)); }

/// Pipes, devices and the settings in /proc hold no data that could be lost.
bool is_foreign_data(long descriptor) {
  const auto status = status_of({descriptor, ""}, 0);
  struct statfs system{};
  return is_foreign(status) && S_ISREG(status->st_mode) &&
         untrapped(SYS_fstatfs, descriptor, &system) == 0 && system.f_type != PROC_SUPER_MAGIC;
}

void note_created(FileName file) {
  if (const auto status = status_of(file, AT_SYMLINK_NOFOLLOW)) {
    file_guard.created.add(inode_of(*status));
  }
}

long open_private_file(long flags) {
  const long descriptor = untrapped(SYS_memfd_create, "", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
  if (descriptor >= 0 && (flags & O_ACCMODE) == O_WRONLY) {
    if (const auto status = status_of({descriptor, ""}, 0)) {
      file_guard.private_logs.add(inode_of(*status));
    }
  }
  return descriptor;
}

long guard_open(const TrappedSyscall& call, FileName file, long flags) {
  if ((flags & (O_CREAT | O_TRUNC)) == 0) return call.run();
  const auto status = status_of(file, 0);
  if (is_foreign(status) && S_ISREG(status->st_mode) && (flags & (O_TRUNC | O_EXCL)) != 0) {
    return open_private_file(flags);
  }
  if (!status && file_guard.created.full()) return -EDQUOT;
  const long descriptor = call.run();
  if (!status && descriptor >= 0) note_created({descriptor, ""});
  return descriptor;
}

/// For a folder, a link or a special file. If it exists, the driver's constructor has made it.
long guard_create(const TrappedSyscall& call, FileName file) {
  if (is_foreign_name(file)) return 0;
  const long result = call.run();
  if (result == 0) note_created(file);
  return result;
}

long guard_change(const TrappedSyscall& call, FileName file) {
  return is_foreign_name(file) ? 0 : call.run();
}

long guard_rename(const TrappedSyscall& call, FileName from, FileName to) {
  const auto source = status_of(from, AT_SYMLINK_NOFOLLOW);
  if (!source || is_foreign(source)) return 0;
  if (!is_foreign_name(to)) return call.run();
  untrapped(SYS_unlinkat, from.descriptor, from.name, S_ISDIR(source->st_mode) ? AT_REMOVEDIR : 0);
  return 0;
}

long guard_write(const TrappedSyscall& call, long descriptor, long bytes) {
  return is_foreign_data(descriptor) ? bytes : call.run();
}

long guard_vector_write(const TrappedSyscall& call) {
  if (!is_foreign_data(call.argument(0))) return call.run();
  long bytes = 0;
  for (const iovec& part :
       std::span(reinterpret_cast<iovec*>(call.argument(1)), call.argument(2))) {
    bytes += static_cast<long>(part.iov_len);
  }
  return bytes;
}

/// A copy inside the kernel is refused as unsupported, so its caller falls back on write().
long guard_copy(const TrappedSyscall& call, long destination) {
  return is_foreign_data(destination) ? -EINVAL : call.run();
}

long guard_map(const TrappedSyscall& call) {
  SharedMapping wanted{call.argument(0), call.argument(1), call.argument(2),
                       call.argument(3), call.argument(4), call.argument(5)};
  if ((wanted.protection & PROT_WRITE) == 0 || (wanted.flags & MAP_SHARED) == 0 ||
      (wanted.flags & MAP_ANONYMOUS) != 0 || !is_foreign_data(wanted.descriptor)) {
    return call.run();
  }
  if (file_guard.mappings.full()) return -ENOMEM;
  wanted.address =
      untrapped(SYS_mmap, wanted.address, wanted.size, wanted.protection,
                (wanted.flags & ~MAP_TYPE) | MAP_PRIVATE, wanted.descriptor, wanted.offset);
  if (wanted.address < 0) return wanted.address;
  wanted.descriptor = untrapped(SYS_fcntl, wanted.descriptor, F_DUPFD_CLOEXEC, 0);
  file_guard.mappings.add(wanted);
  return wanted.address;
}

long guard_unmap(const TrappedSyscall& call) {
  for (SharedMapping& mapping : file_guard.mappings.all()) {
    if (mapping.address < call.argument(0) + call.argument(1) &&
        call.argument(0) < mapping.address + mapping.size) {
      mapping.size = 0;
    }
  }
  return call.run();
}

/// A handler that blocks SIGSYS would be killed by its first system call, if only its return.
void unblock_sigsys_in_handler(int signal) {
  SignalAction action = action_of(signal);
  if ((action.blocked & set_of(SIGSYS)) == 0) return;
  action.blocked &= ~set_of(SIGSYS);
  restore_signal(signal, action);
}

/// The program's own action for SIGSYS is installed when the guard stops.
long guard_signal_action(const TrappedSyscall& call) {
  if (const auto signal = static_cast<int>(call.argument(0)); signal != SIGSYS) {
    const long result = call.run();
    if (result == 0) unblock_sigsys_in_handler(signal);
    return result;
  }
  const SignalAction previous = file_guard.programs_action;
  if (const auto* wanted = reinterpret_cast<SignalAction*>(call.argument(1))) {
    file_guard.programs_action = *wanted;
  }
  if (auto* answer = reinterpret_cast<SignalAction*>(call.argument(2))) *answer = previous;
  return 0;
}

/// The new mask has to outlast the handler, and SIGSYS must stay unblocked.
long guard_signal_mask(const TrappedSyscall& call, sigset_t& after_handler) {
  const long result = call.run();
  after_handler.__val[0] = change_signal_mask(SIG_UNBLOCK, set_of(SIGSYS)) & ~set_of(SIGSYS);
  return result;
}

long guard_syscall(const TrappedSyscall& call) {
  const auto text = [&](int index) { return reinterpret_cast<const char*>(call.argument(index)); };
  const auto path = [&](int index) { return FileName{AT_FDCWD, text(index)}; };
  const auto path_at = [&](int index) { return FileName{call.argument(index), text(index + 1)}; };
  // clang-format off
  switch (call.number()) {
    case SYS_open: return guard_open(call, path(0), call.argument(1));
    case SYS_openat: return guard_open(call, path_at(0), call.argument(2));
    case SYS_creat: return guard_open(call, path(0), O_WRONLY | O_CREAT | O_TRUNC);
    case SYS_openat2: return -ENOSYS;  // Its callers fall back on openat.

    case SYS_mkdir: case SYS_mknod: return guard_create(call, path(0));
    case SYS_mkdirat: case SYS_mknodat: return guard_create(call, path_at(0));
    case SYS_symlink: return guard_create(call, path(1));
    case SYS_symlinkat: return guard_create(call, path_at(1));
    case SYS_link: return guard_change(call, path(1));
    case SYS_linkat: return guard_change(call, path_at(2));

    case SYS_unlink: case SYS_rmdir: case SYS_truncate: case SYS_chmod: case SYS_chown:
    case SYS_lchown: case SYS_utime: case SYS_utimes: return guard_change(call, path(0));
    case SYS_unlinkat: case SYS_fchmodat: case SYS_fchownat:
    case SYS_utimensat: return guard_change(call, path_at(0));
    case SYS_rename: return guard_rename(call, path(0), path(1));
    case SYS_renameat: case SYS_renameat2: return guard_rename(call, path_at(0), path_at(2));

    case SYS_write: case SYS_pwrite64: return guard_write(call, call.argument(0), call.argument(2));
    case SYS_writev: case SYS_pwritev: case SYS_pwritev2: return guard_vector_write(call);
    case SYS_ftruncate: case SYS_fallocate: case SYS_fchmod:
    case SYS_fchown: return guard_write(call, call.argument(0), 0);
    case SYS_sendfile: return guard_copy(call, call.argument(0));
    case SYS_copy_file_range: case SYS_splice: return guard_copy(call, call.argument(2));
    case SYS_mmap: return guard_map(call);
    case SYS_munmap: case SYS_mremap: return guard_unmap(call);

    case SYS_rt_sigaction: return guard_signal_action(call);
    default: return call.run();
  }
  // clang-format on
}

void on_constructors_syscall(int /*signal*/, siginfo_t* /*info*/, void* context) {
  TrappedSyscall call(context);
  if (call.needs_callers_stack()) return call.run_after_handler();
  call.finish(call.number() == SYS_rt_sigprocmask
                  ? guard_signal_mask(call, static_cast<ucontext_t*>(context)->uc_sigmask)
                  : guard_syscall(call));
}

/// The constructors may have duplicated the descriptors, so it looks at all that they can have.
void send_private_logs_to_stderr() {
  if (file_guard.private_logs.all().empty()) return;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    const auto status = status_of({descriptor, ""}, 0);
    if (status && file_guard.private_logs.contains(inode_of(*status))) {
      dup3(STDERR_FILENO, descriptor, descriptor > STDERR_FILENO ? O_CLOEXEC : 0);
    }
  }
}

/// Another thread may hold the lock of a stream for as long as it waits for input.
void flush_c_streams() {
  if (has_one_thread()) std::fflush(nullptr);
}

}  // namespace

void start_guarding_files() {
  if ((change_signal_mask(SIG_BLOCK, 0) & set_of(SIGSYS)) != 0) return;
  file_guard.programs_action = action_of(SIGSYS);
  handle_signal(SIGSYS, on_constructors_syscall, SA_NODEFER, 0);
  file_guard.active = true;
  start_trapping_syscalls();
}

void start_guarding_files_in_task() {
  flush_c_streams();
  for (int signal = 1; signal <= last_signal; ++signal) unblock_sigsys_in_handler(signal);
  start_guarding_files();
}

void stop_guarding_files() {
  if (!file_guard.active) return;
  // What the constructors left in the buffers of C streams is dropped like their other writes.
  flush_c_streams();
  stop_trapping_syscalls();
  file_guard.active = false;
  restore_signal(SIGSYS, file_guard.programs_action);
  send_private_logs_to_stderr();
  for (const SharedMapping& mapping : file_guard.mappings.all()) {
    if (mapping.size > 0) {
      untrapped(SYS_mmap, mapping.address, mapping.size, mapping.protection,
                mapping.flags | MAP_FIXED, mapping.descriptor, mapping.offset);
    }
    untrapped(SYS_close, mapping.descriptor);
  }
  file_guard.private_logs.size = file_guard.mappings.size = 0;
}

bool is_guarding_files() { return file_guard.active; }

long run_guarded(const TrappedSyscall& call) { return guard_syscall(call); }

}  // namespace relight::detail
