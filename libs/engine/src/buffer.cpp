#include "relight/engine/buffer.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <new>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "relight/core/error.hpp"
#include "relight/core/memory.hpp"
#include "relight/core/units.hpp"

namespace relight::engine {
namespace {

/// A block of this size is cheaper to fault in as one huge page than as small pages.
constexpr std::size_t min_mapped = 1 * MiB;

void* checked(void* block) {
  if (block == nullptr || block == MAP_FAILED) throw std::bad_alloc();
  return block;
}

/// A cache of freed blocks. The kernel zeroes a new block, which takes longer than most tables take
/// to fill it.
class SpareBlocks {
 public:
  SpareBlocks() = default;
  SpareBlocks(const SpareBlocks&) = delete;
  SpareBlocks& operator=(const SpareBlocks&) = delete;
  ~SpareBlocks() { keep_at_most(0); }

  /// Returns the smallest block of `min_size` to `max_size` bytes, or an empty span.
  std::span<char> take(std::size_t min_size, std::size_t max_size) {
    auto best = blocks_.end();
    for (auto block = blocks_.begin(); block != blocks_.end(); ++block) {
      if (block->size() < min_size || block->size() > max_size) continue;
      if (best == blocks_.end() || block->size() < best->size()) best = block;
    }
    if (best == blocks_.end()) return {};
    const std::span<char> taken = *best;
    blocks_.erase(best);
    bytes_ -= taken.size();
    return taken;
  }

  void give(std::span<char> block) {
    if (block.size() > limit_ / 2) return void(munmap(block.data(), block.size()));
    blocks_.push_back(block);
    bytes_ += block.size();
    keep_at_most(limit_);
  }

  void keep_at_most(std::size_t limit) {
    for (limit_ = limit; bytes_ > limit; blocks_.erase(blocks_.begin())) {
      munmap(blocks_.front().data(), blocks_.front().size());
      bytes_ -= blocks_.front().size();
    }
  }

 private:
  std::vector<std::span<char>> blocks_;
  std::size_t bytes_ = 0;
  std::size_t limit_ = 0;
};

thread_local SpareBlocks spare_blocks;

/// Only a worker sets these, so a driver holds every record in its heap.
std::size_t large_record_bytes = ~std::size_t{0};
std::string large_record_directory;

void* take_spare(std::size_t bytes) {
  return spare_blocks.take(round_to_huge_pages(bytes), round_to_huge_pages(bytes)).data();
}

}  // namespace

void keep_freed_memory(std::size_t max_bytes) { spare_blocks.keep_at_most(max_bytes); }

void hold_large_records_in_files(std::size_t min_bytes, const std::string& directory) {
  min_bytes = std::max(min_bytes, min_mapped);
  if (large_record_bytes != min_bytes) large_record_bytes = min_bytes;
  if (large_record_directory != directory) large_record_directory = directory;
}

FileMemory::FileMemory(const std::string& directory, std::size_t min_size) {
  const std::size_t size = round_to_huge_pages(min_size);
  const Fd file = open_scratch_file(directory);
  // Allocated first, so that a full disk is an error here and not a signal later.
  reservation_.allocate(file, 0, size, "a spill file in " + directory);
  void* const mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  bytes_ = {static_cast<char*>(checked(mapped)), size};
}

FileMemory::~FileMemory() { munmap(bytes_.data(), bytes_.size()); }

void* allocate(std::size_t bytes) {
  if (bytes < min_mapped) return checked(std::malloc(bytes));
  void* const spare = take_spare(bytes);
  return spare != nullptr ? spare : map_huge_pages(bytes);
}

void* allocate_zeroed(std::size_t bytes) {
  if (bytes < min_mapped) return checked(std::calloc(bytes, 1));
  void* const spare = take_spare(bytes);
  return spare != nullptr ? std::memset(spare, 0, bytes) : map_huge_pages(bytes);
}

void deallocate(void* block, std::size_t bytes) noexcept {
  if (bytes < min_mapped) return std::free(block);
  spare_blocks.give({static_cast<char*>(block), round_to_huge_pages(bytes)});
}

Buffer Buffer::zeroed(std::size_t size) {
  Buffer buffer;
  if (size > 0) buffer.data_ = static_cast<char*>(allocate_zeroed(size));
  buffer.size_ = buffer.capacity_ = size;
  return buffer;
}

[[gnu::noinline]] void Buffer::grow_for_record(std::size_t size) {
  size > large_record_bytes ? move_to_file(size_ + size) : grow(size_ + size);
}

void Buffer::move_to_file(std::size_t min_size) {
  // It grows by less than a buffer in the heap, since all of a file takes room on the disk.
  auto file = std::make_unique<FileMemory>(large_record_directory, min_size + min_size / 8);
  copy_bytes(file->bytes().data(), view());
  if (data_ != nullptr && !file_) deallocate(data_, capacity_);
  data_ = file->bytes().data();
  capacity_ = file->bytes().size();
  file_ = std::move(file);
}

[[gnu::noinline]] void Buffer::grow(std::size_t min_size) {
  if (file_) return move_to_file(min_size);
  std::size_t capacity = std::max({min_size, 2 * capacity_, std::size_t{48}});
  std::span<char> spare;
  if (capacity >= min_mapped) {
    spare = spare_blocks.take(min_size, 16 * capacity);
    capacity = spare.empty() ? round_to_huge_pages(capacity) : spare.size();
  }
  void* const block = spare.empty() ? allocate(capacity) : spare.data();
  if (capacity_ >= min_mapped && spare.empty()) {
    checked(mremap(data_, round_to_huge_pages(capacity_), capacity, MREMAP_MAYMOVE | MREMAP_FIXED,
                   block));
  } else if (data_ != nullptr) {
    std::memcpy(block, data_, size_);
    deallocate(data_, capacity_);
  }
  data_ = static_cast<char*>(block);
  capacity_ = capacity;
}

void Buffer::release_unused_pages() {
  if (capacity_ < min_mapped) return;
  const std::size_t page = getpagesize();
  const std::size_t used = std::min((size_ + page - 1) / page * page, capacity_);
  madvise(data_ + used, capacity_ - used, MADV_DONTNEED);
}

Arena::~Arena() { release(0); }

void Arena::release(std::size_t kept) {
  const auto end = blocks_.end() - static_cast<std::ptrdiff_t>(kept);
  for (const Block& block : std::span(blocks_.begin(), end)) {
    if (!block.file) deallocate(block.data, block.size);
  }
  blocks_.erase(blocks_.begin(), end);
}

void Arena::clear() {
  if (blocks_.empty()) return;
  // The last block is the largest, so an arena that is cleared for each batch soon needs only one.
  if (blocks_.size() > 1) release(1);
  heap_bytes_ = blocks_[0].file ? 0 : blocks_[0].size;
  next_ = blocks_[0].data;
}

void Arena::add_block(std::size_t min_size) {
  blocks_.reserve(blocks_.size() + 1);
  std::unique_ptr<FileMemory> file;
  if (min_size > large_record_bytes) {
    file = std::make_unique<FileMemory>(large_record_directory, min_size);
  } else if (heap_bytes_ + min_size > heap_limit_) {
    file = std::make_unique<FileMemory>(directory_, std::max<std::size_t>(min_size, 32 * MiB));
  }
  const std::size_t size =
      file ? file->bytes().size()
           : std::max(min_size, std::clamp<std::size_t>(heap_bytes_, 4 * KiB, 4 * MiB));
  next_ = file ? file->bytes().data() : static_cast<char*>(engine::allocate(size));
  end_ = next_ + size;
  heap_bytes_ += file ? 0 : size;
  blocks_.push_back({next_, size, std::move(file)});
}

Fd open_scratch_file(const std::string& directory) {
  std::string path = directory + "/spill-XXXXXX";
  Fd file(mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw_errno("cannot spill to " + directory);
  unlink(path.c_str());
  return file;
}

}  // namespace relight::engine
