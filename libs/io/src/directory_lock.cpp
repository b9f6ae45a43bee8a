#include "directory_lock.hpp"

#include <cerrno>
#include <chrono>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paths.hpp"
#include "relight/core/error.hpp"

namespace relight::io {
namespace {

constexpr const char* lock_name = ".relight-lock";
constexpr int lock_flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC;

/// Whoever may write to the directory must be able to open the file, whatever its maker's umask.
void share_like_directory(const Fd& file, const Fd& directory) {
  struct stat status{};
  if (fstat(directory.get(), &status) != 0) return;
  if (fchown(file.get(), status.st_uid, status.st_gid) != 0 &&
      fchown(file.get(), static_cast<uid_t>(-1), status.st_gid) != 0) {
    status.st_mode &= ~S_IWGRP;
  }
  fchmod(file.get(), (status.st_mode & DEFFILEMODE) | S_IRUSR | S_IWUSR);
}

/// Opens the path anew, since NFS may answer stat() from its cache.
bool is_at(const Fd& file, const std::string& path) {
  const Fd found(::open(path.c_str(), lock_flags));
  struct stat one{};
  struct stat other{};
  return found && fstat(file.get(), &one) == 0 && fstat(found.get(), &other) == 0 &&
         one.st_ino == other.st_ino && one.st_dev == other.st_dev;
}

/// For a lock file that this user may not write. Its maker shares it at once if it can, so this
/// throws if the file stays like that for a second, unless it can be seen to have a holder.
void require_usable_soon(const std::string& path) {
  using namespace std::chrono_literals;
  for (auto waited = 0ms; waited < 1s; waited += 10ms) {
    if (const Fd file(::open(path.c_str(), lock_flags)); file || errno != EACCES) return;
    if (const Fd file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
        file && flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      return;
    }
    std::this_thread::sleep_for(10ms);
  }
  throw Error(fmt::format(
      "cannot lock {}: this user may not write to it; remove it if no job is saving there", path));
}

}  // namespace

LockOutcome try_lock_file(const Fd& file) {
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return LockOutcome::taken;
  // On NFS, a file is stale once its holder on another machine has removed it.
  return errno == EWOULDBLOCK || errno == ESTALE ? LockOutcome::held_by_another
                                                 : LockOutcome::not_supported;
}

bool DirectoryLock::try_lock(const std::string& directory, bool if_unsupported) {
  const std::string path = join_path(directory, lock_name);
  Fd folder = open_file(directory, O_PATH | O_DIRECTORY);
  Fd file(openat(folder.get(), lock_name, lock_flags | O_CREAT | O_EXCL, 0666));
  if (file) {
    share_like_directory(file, folder);
  } else {
    if (errno != EEXIST) throw_errno("cannot write to " + directory);
    file = Fd(openat(folder.get(), lock_name, lock_flags));
    if (!file && errno == EACCES) {
      require_usable_soon(path);
      return false;
    }
    // Its holder has just removed it.
    if (!file && (errno == ENOENT || errno == ESTALE)) return false;
    if (!file) throw_errno("cannot open " + path);
  }
  const LockOutcome outcome = try_lock_file(file);
  if (outcome == LockOutcome::not_supported && !if_unsupported) return false;
  // The last holder may have removed this file since, or replaced the directory.
  if (outcome == LockOutcome::held_by_another || !is_at(file, path)) return false;
  directory_ = std::move(folder);
  file_ = std::move(file);
  return true;
}

void DirectoryLock::release() {
  if (file_) unlinkat(directory_.get(), lock_name, 0);
  file_ = {};
  directory_ = {};
}

}  // namespace relight::io
