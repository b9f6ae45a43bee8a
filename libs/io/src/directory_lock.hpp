#pragma once

#include <cstdint>
#include <string>

#include "relight/core/file.hpp"

namespace relight::io {

enum class LockOutcome : std::uint8_t { taken, held_by_another, not_supported };

/// Locks a regular file that is open for writing, until it is closed. NFS passes only such locks on
/// to its server: one on a directory would hold on one machine alone.
LockOutcome try_lock_file(const Fd& file);

/// Keeps other jobs from changing a local directory, by a hidden file in it that exists while the
/// lock is held. That of a killed process is taken over.
class DirectoryLock {
 public:
  DirectoryLock() = default;
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock() { release(); }

  /// False if another job holds the lock. If the file system refuses to lock, it is
  /// `if_unsupported`. Throws if this user cannot take over a file that was left.
  bool try_lock(const std::string& directory, bool if_unsupported = false);
  bool is_held() const { return static_cast<bool>(file_); }
  /// The directory may have been moved meanwhile.
  void release();

 private:
  Fd directory_;
  Fd file_;
};

}  // namespace relight::io
