#include "heap_blocks.hpp"

#include <algorithm>
#include <cstdlib>

#include <unistd.h>

#include "memory_probe.hpp"
#include "relight/core/threads.hpp"

extern "C" [[gnu::weak]] int __sanitizer_get_ownership(const volatile void* address);
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_allocated_size(const volatile void* address);

namespace relight::detail {
namespace {

std::uintptr_t start_of_heap = 0;

std::size_t second_word(std::uintptr_t address) {
  return reinterpret_cast<const volatile std::size_t*>(address)[1];
}

/// A small block that was freed stays in the thread's cache and still counts as in use. glibc marks
/// it with this value in its second word.
std::size_t mark_of_cached_blocks() {
  const volatile auto block = reinterpret_cast<std::uintptr_t>(std::malloc(1));
  std::free(reinterpret_cast<void*>(block));
  return second_word(block);
}

}  // namespace

void HeapBlocks::note_start_of_heap() { start_of_heap = reinterpret_cast<std::uintptr_t>(sbrk(0)); }

HeapBlocks HeapBlocks::list() {
  HeapBlocks heap;
  heap.asks_sanitizer_ = __sanitizer_get_ownership != nullptr;
  if (heap.asks_sanitizer_ || start_of_heap == 0 || !has_one_thread()) return heap;
  // Another allocator, such as jemalloc or Valgrind's, leaves this heap empty.
  if (reinterpret_cast<std::uintptr_t>(sbrk(0)) == start_of_heap) return heap;

  // glibc's heap is a row of chunks. The second word of each is its size, whose lowest bit says
  // whether the chunk before it is in use. The block starts after that word.
  constexpr std::size_t word = sizeof(std::size_t);
  constexpr std::size_t max_blocks = 16384;
  const std::size_t cached = mark_of_cached_blocks();
  heap.blocks_.reserve(max_blocks);
  const auto end = reinterpret_cast<std::uintptr_t>(sbrk(0));
  std::uintptr_t chunk = (start_of_heap + 2 * word - 1) & -(2 * word);
  while (chunk + 2 * word <= end && heap.blocks_.size() < max_blocks) {
    const std::size_t size = second_word(chunk) & ~std::size_t{1};
    // Another allocator has been using this memory.
    if (size < 4 * word || size % (2 * word) != 0 || size > end - chunk) return {};
    if (chunk + size + 2 * word > end) break;
    const std::uintptr_t block = chunk + 2 * word;
    const bool is_cached = cached != 0 && second_word(block) == cached;
    if ((second_word(chunk + size) & 1) != 0 && !is_cached)
      heap.blocks_.push_back({block, size - word});
    chunk += size;
  }
  return heap;
}

std::size_t HeapBlocks::guess_size_at(std::uintptr_t address) {
  if (__sanitizer_get_ownership != nullptr) return list().size_at(address);
  constexpr std::size_t word = sizeof(std::size_t);
  constexpr std::size_t max_size = std::size_t{1} << 20;
  // The flags for "the chunk before is in use" and "in another thread's heap".
  constexpr std::size_t flags = 1 | 4;
  if (address == 0 || address % (2 * word) != 0) return 0;
  const std::size_t size = word_at(address - word) & ~flags;
  if (size < 4 * word || size % (2 * word) != 0 || size > max_size) return 0;
  return (word_at(address + size - word) & 1) != 0 ? size - word : 0;
}

std::size_t HeapBlocks::size_at(std::uintptr_t address) const {
  if (asks_sanitizer_) {
    const auto* const block = reinterpret_cast<const void*>(address);
    if (__sanitizer_get_ownership(block) == 0) return 0;
    // A larger block is unmapped when it is freed.
    constexpr std::size_t max_size = std::size_t{64} * 1024;
    const std::size_t size = __sanitizer_get_allocated_size(block);
    return size <= max_size ? size : 0;
  }
  const auto found = std::ranges::lower_bound(blocks_, address, {}, &Block::address);
  return found != blocks_.end() && found->address == address ? found->size : 0;
}

}  // namespace relight::detail
