#pragma once

#include <sys/single_threaded.h>
#include <sys/stat.h>

namespace relight {

/// Whether the caller is the process's only thread. Threads that have ended do not count.
inline bool has_one_thread() {
  if (__libc_single_threaded != 0) return true;
  // A folder has two links of its own, and one for each folder in it.
  struct stat threads{};
  return stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 3;
}

}  // namespace relight
