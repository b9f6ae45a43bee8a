#include "relight/core/memory.hpp"

#include <memory>

#include <sys/mman.h>

#include "relight/core/units.hpp"

namespace relight {

void prefer_huge_pages(const void* begin, std::size_t bytes) {
  constexpr std::size_t page = 2 * MiB;
  void* first = const_cast<void*>(begin);
  if (std::align(page, page, first, bytes) != nullptr) {
    madvise(first, bytes / page * page, MADV_HUGEPAGE);
  }
}

}  // namespace relight
