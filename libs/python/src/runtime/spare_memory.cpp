#include "runtime/spare_memory.hpp"

#include <limits>

#include <fcntl.h>

#include "relight/core/machine.hpp"

namespace relight::python::runtime {
namespace {

constinit std::uint64_t memory_limit = std::numeric_limits<std::uint64_t>::max();

}  // namespace

void set_memory_limit(std::uint64_t bytes) { memory_limit = bytes; }

bool can_spare(std::size_t bytes) {
  const Fd statistics{open("/proc/self/statm", O_RDONLY | O_CLOEXEC)};
  return heap_bytes(statistics) + bytes <= memory_limit / 2;
}

}  // namespace relight::python::runtime
