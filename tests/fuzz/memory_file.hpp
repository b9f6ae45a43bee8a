#pragma once

#include <string>
#include <string_view>

#include <sys/mman.h>

#include "relight/core/file.hpp"
#include "relight/io/file_system.hpp"

namespace relight {

/// A file that lives in memory, but has a path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) { write_all(fd_.get(), bytes, "a file in memory"); }

  int fd() const { return fd_.get(); }
  std::string path() const { return "/proc/self/fd/" + std::to_string(fd()); }
  io::FileInfo info() const { return *io::file_system(path()).stat(path()); }

 private:
  Fd fd_{memfd_create("fuzz", MFD_CLOEXEC)};
};

}  // namespace relight
