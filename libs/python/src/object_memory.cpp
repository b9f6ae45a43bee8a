#include "object_memory.hpp"

#include <atomic>

#include "interpreter.hpp"
#include "relight/core/memory.hpp"

namespace relight::python {
namespace {

/// The blocks in which CPython keeps small objects.
constexpr std::size_t object_arena_bytes = huge_page_bytes / 2;
/// A small program stays on small pages, and so as small as it was.
constexpr int min_arenas_for_huge_pages = 8;

/// CPython's own, which maps and unmaps. Subinterpreters call these without a common lock.
constinit PyObjectArenaAllocator mapping_allocator{};
constinit std::atomic<int> added_arenas = 0;
constinit std::atomic<void*> spare_arena = nullptr;

void* allocate_arena(void* context, std::size_t bytes) {
  if (bytes != object_arena_bytes || ++added_arenas <= min_arenas_for_huge_pages) {
    return mapping_allocator.alloc(context, bytes);
  }
  if (void* const spare = spare_arena.exchange(nullptr)) return spare;
  try {
    auto* const page = static_cast<char*>(map_huge_pages(huge_page_bytes));
    if (void* const other = spare_arena.exchange(page + bytes)) {
      mapping_allocator.free(context, other, bytes);
    }
    return page;
  } catch (const std::bad_alloc&) {
    return mapping_allocator.alloc(context, bytes);
  }
}

void free_arena(void* context, void* arena, std::size_t bytes) {
  if (bytes == object_arena_bytes) --added_arenas;
  mapping_allocator.free(context, arena, bytes);
}

}  // namespace

void put_objects_on_huge_pages() {
  if (mapping_allocator.alloc != nullptr) return;
  PyObject_GetArenaAllocator(&mapping_allocator);
  if (mapping_allocator.ctx != nullptr) return;  // The program has installed one of its own.
  PyObjectArenaAllocator allocator{nullptr, allocate_arena, free_arena};
  PyObject_SetArenaAllocator(&allocator);
}

}  // namespace relight::python
