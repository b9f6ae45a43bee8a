// A library that is preloaded into the workers of an application with --files or --archives.
//
// Spark's tasks open those by their bare names, in a working directory of their own. Relight's work
// in the driver's, where nothing may be written. So these stand-ins for the C library's functions
// lead such a name to the executor's copy, in any language and in the processes that a task starts.
//
// They may run before constructors, in a signal handler or after vfork, so they do not allocate.
// Their own file access is by system calls, which do not come back here.
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "relight/core/shipped_files.hpp"

namespace {

using PathBuffer = std::array<char, PATH_MAX>;

bool is_there(const char* path) { return syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0; }

/// What follows `directory` in an absolute path, or null if the path lies elsewhere.
const char* below(const char* directory, const char* path) {
  const std::size_t size = std::strcmp(directory, "/") == 0 ? 0 : std::strlen(directory);
  return std::strncmp(path, directory, size) == 0 && path[size] == '/' ? path + size : nullptr;
}

/// Whether a path that is relative to the descriptor `base` starts from `directory`.
bool starts_from(int base, const char* directory) {
  struct stat start{};
  struct stat wanted{};
  return syscall(SYS_newfstatat, base, ".", &start, 0) == 0 &&
         syscall(SYS_newfstatat, AT_FDCWD, directory, &wanted, 0) == 0 &&
         start.st_dev == wanted.st_dev && start.st_ino == wanted.st_ino;
}

const char* find_shipped(int base, const char* path, PathBuffer& buffer) {
  const char* folder = std::getenv(relight::shipped::folder_variable);
  const char* directory = std::getenv(relight::shipped::directory_variable);
  if (path == nullptr || folder == nullptr || directory == nullptr) return path;
  // Many libraries make a path absolute before they open it.
  const bool is_absolute = *path == '/';
  const char* name = is_absolute ? below(directory, path) : path;
  if (name == nullptr) return path;
  while (*name == '/' || std::strncmp(name, "./", 2) == 0) ++name;
  const std::size_t first_size = std::strcspn(name, "/");
  const std::size_t folder_size = std::strlen(folder);
  const bool is_dots = first_size <= 2 && std::strspn(name, ".") == first_size;
  if (is_dots || folder_size + std::strlen(name) + 2 > buffer.size()) return path;

  char* const start = stpcpy(stpcpy(buffer.data(), folder), "/");
  *static_cast<char*>(mempcpy(start, name, first_size)) = '\0';
  if (!is_there(buffer.data())) return path;
  if (is_absolute) {
    // If the user's folder has that name too, an absolute path means the user's own.
    const std::size_t size = name + first_size - path;
    if (size >= buffer.size()) return path;
    *static_cast<char*>(mempcpy(buffer.data(), path, size)) = '\0';
    if (is_there(buffer.data())) return path;
  } else if (!starts_from(base, directory)) {
    return path;  // The task has changed its directory.
  }
  stpcpy(stpcpy(stpcpy(buffer.data(), folder), "/"), name);
  return buffer.data();
}

/// `path` itself, or the executor's copy in `buffer`. `base` is the descriptor that it is relative
/// to.
const char* redirect(int base, const char* path, PathBuffer& buffer) {
  const int before = errno;
  const char* const found = find_shipped(base, path, buffer);
  errno = before;
  return found;
}

/// A program or library that is named without a slash is searched for, not opened.
const char* redirect_unless_searched(const char* path, PathBuffer& buffer) {
  return path == nullptr || std::strchr(path, '/') == nullptr ? path
                                                              : redirect(AT_FDCWD, path, buffer);
}

/// For a call that removes or replaces a name. Returns null for a shipped name itself: were that
/// gone, the next such call would reach the user's own file.
const char* redirect_removal(int base, const char* path, PathBuffer& buffer) {
  const char* const found = redirect(base, path, buffer);
  if (found == path) return path;
  const char* rest = found + std::strlen(std::getenv(relight::shipped::folder_variable)) + 1;
  rest += std::strcspn(rest, "/");
  return rest[std::strspn(rest, "/")] == '\0' ? nullptr : found;
}

/// Every function here takes at most six words, which are passed on whatever they mean.
using Word = long;
using Original = Word (*)(Word, Word, Word, Word, Word, Word);

Word word(const char* path) { return reinterpret_cast<Word>(path); }

/// Calls `original` with the paths among `words` redirected. Each `place` is the index of one,
/// which in a function that `takes_bases` follows its folder's descriptor.
Word remove_or_rename(Original original, std::array<Word, 6> words, bool takes_bases,
                      std::initializer_list<std::size_t> places) {
  std::array<PathBuffer, 2> buffers;
  for (PathBuffer* buffer = buffers.data(); const std::size_t place : places) {
    const auto* path = reinterpret_cast<const char*>(words[place]);
    const int base = takes_bases ? static_cast<int>(words[place - 1]) : AT_FDCWD;
    words[place] = word(redirect_removal(base, path, *buffer++));
    if (path != nullptr && words[place] == 0) {
      errno = EACCES;
      return -1;
    }
  }
  return original(words[0], words[1], words[2], words[3], words[4], words[5]);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier)

/// Defines the symbol `name`. Its `body` can call the C library's as `original`.
#define DEFINE(name, parameters, body)                                                  \
  extern "C" [[gnu::visibility("default")]] Word stand_in_##name parameters asm(#name); \
  Word stand_in_##name parameters {                                                     \
    static const auto original = reinterpret_cast<Original>(dlsym(RTLD_NEXT, #name));   \
    body;                                                                               \
  }
#define STAND_IN(name, parameters, arguments) \
  DEFINE(name, parameters, PathBuffer buffer; return original arguments)
#define REMOVAL(name, takes_bases, ...)                          \
  DEFINE(name, (Word a, Word b, Word c, Word d, Word e, Word f), \
         return remove_or_rename(original, {a, b, c, d, e, f}, takes_bases, {__VA_ARGS__}))
#define PATH_FIRST(name, how)                                                \
  STAND_IN(name, (const char* path, Word b, Word c, Word d, Word e, Word f), \
           (word(how), b, c, d, e, f))
#define PATH_SECOND(name, how)                                               \
  STAND_IN(name, (Word a, const char* path, Word c, Word d, Word e, Word f), \
           (a, word(how), c, d, e, f))
#define OF_PATH(name) PATH_FIRST(name, redirect(AT_FDCWD, path, buffer))
#define AT_PATH(name) PATH_SECOND(name, redirect(static_cast<int>(a), path, buffer))

// clang-format off
OF_PATH(open) OF_PATH(open64) OF_PATH(__open_2) OF_PATH(__open64_2) OF_PATH(fopen) OF_PATH(fopen64)
OF_PATH(stat) OF_PATH(stat64) OF_PATH(lstat) OF_PATH(lstat64) OF_PATH(access) OF_PATH(eaccess)
OF_PATH(euidaccess) OF_PATH(opendir) OF_PATH(chdir) OF_PATH(readlink) OF_PATH(execv) OF_PATH(execve)
OF_PATH(canonicalize_file_name) OF_PATH(realpath) OF_PATH(__realpath_chk) OF_PATH(getxattr)
OF_PATH(lgetxattr) OF_PATH(listxattr) OF_PATH(llistxattr)
AT_PATH(openat) AT_PATH(openat64) AT_PATH(__openat_2) AT_PATH(__openat64_2) AT_PATH(fstatat)
AT_PATH(fstatat64) AT_PATH(statx) AT_PATH(faccessat) AT_PATH(readlinkat)
OF_PATH(chmod) OF_PATH(chown) OF_PATH(lchown) OF_PATH(truncate) OF_PATH(truncate64) OF_PATH(creat)
OF_PATH(creat64) OF_PATH(mkdir) OF_PATH(utime) OF_PATH(utimes) OF_PATH(freopen) OF_PATH(freopen64)
AT_PATH(fchmodat) AT_PATH(fchownat) AT_PATH(mkdirat) AT_PATH(utimensat)
REMOVAL(unlink, false, 0) REMOVAL(remove, false, 0) REMOVAL(rmdir, false, 0) REMOVAL(unlinkat, true, 1)
REMOVAL(rename, false, 0, 1) REMOVAL(renameat, true, 1, 3) REMOVAL(renameat2, true, 1, 3)
PATH_FIRST(execvp, redirect_unless_searched(path, buffer))
PATH_FIRST(execvpe, redirect_unless_searched(path, buffer))
PATH_SECOND(posix_spawn, redirect(AT_FDCWD, path, buffer))
PATH_SECOND(posix_spawnp, redirect_unless_searched(path, buffer))
// clang-format on

/// Programs that were built for a C library before 2.33, as conda's are, call these for stat().
/// dlsym() does not find the originals.
#define OLD_STAT(name, flags)                                                                \
  extern "C" [[gnu::visibility("default")]] int name(int, const char* path, void* status) {  \
    PathBuffer buffer;                                                                       \
    return static_cast<int>(                                                                 \
        syscall(SYS_newfstatat, AT_FDCWD, redirect(AT_FDCWD, path, buffer), status, flags)); \
  }
    // clang-format off
OLD_STAT(__xstat, 0) OLD_STAT(__xstat64, 0)
OLD_STAT(__lxstat, AT_SYMLINK_NOFOLLOW) OLD_STAT(__lxstat64, AT_SYMLINK_NOFOLLOW)
    // clang-format on

    // NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier)

    /// dlopen() searches the run path of its caller, so this has to end in a jump, not a call. That
    /// leaves no stack for the buffer.
    extern "C" [[gnu::visibility("default")]] void* dlopen(const char* path, int flags) noexcept {
  static const auto original = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  static thread_local PathBuffer buffer;
  return original(redirect_unless_searched(path, buffer), flags);
}
