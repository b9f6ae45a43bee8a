#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "relight/core/disk.hpp"
#include "relight/core/file.hpp"

/// Memory for tables and batches. Large blocks lie on huge pages.
namespace relight::engine {

void* allocate(std::size_t bytes);
void* allocate_zeroed(std::size_t bytes);
/// `bytes` is what the block was allocated with.
void deallocate(void* block, std::size_t bytes) noexcept;

/// Lets this thread keep up to `max_bytes` of the large blocks that it frees, for reuse.
void keep_freed_memory(std::size_t max_bytes);

/// From now on, this process holds the bytes of a record of over `min_bytes` in a file in
/// `directory`, so that a group may be larger than memory. See Buffer::extend_record() and Arena.
void hold_large_records_in_files(std::size_t min_bytes, const std::string& directory);

/// Writable memory that does not count as heap, since it is a scratch file's pages.
class FileMemory {
 public:
  FileMemory(const std::string& directory, std::size_t min_size);
  FileMemory(const FileMemory&) = delete;
  FileMemory& operator=(const FileMemory&) = delete;
  ~FileMemory();

  std::span<char> bytes() const { return bytes_; }

 private:
  DiskReservation reservation_;
  std::span<char> bytes_;
};

template <class T>
struct Allocator {
  using value_type = T;

  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>&) {}

  T* allocate(std::size_t count) {
    if constexpr (over_aligned) return std::allocator<T>().allocate(count);
    return static_cast<T*>(engine::allocate(count * sizeof(T)));
  }
  void deallocate(T* block, std::size_t count) {
    if constexpr (over_aligned) return std::allocator<T>().deallocate(block, count);
    engine::deallocate(block, count * sizeof(T));
  }
  bool operator==(const Allocator&) const = default;

 private:
  static constexpr bool over_aligned = alignof(T) > alignof(std::max_align_t);
};

/// Starts loading an address, which need not be valid, into the second-level cache. That cache can
/// wait for three times as many lines at once as the first, if they are asked for by the hundred.
[[gnu::always_inline]] inline void prefetch(const void* address) {
  __builtin_prefetch(address, 0, 2);
}

/// As memcpy, without a call for the few bytes that most keys and values have. Returns the end.
inline char* copy_bytes(char* to, std::string_view bytes) {
  const char* from = bytes.data();
  const std::size_t size = bytes.size();
  if (size > 16) {
    std::memcpy(to, from, size);
  } else if (size >= 8) {
    std::memcpy(to, from, 8);
    std::memcpy(to + size - 8, from + size - 8, 8);
  } else if (size >= 4) {
    std::memcpy(to, from, 4);
    std::memcpy(to + size - 4, from + size - 4, 4);
  } else if (size > 0) {
    to[0] = from[0];
    to[size / 2] = from[size / 2];
    to[size - 1] = from[size - 1];
  }
  return to + size;
}

/// Bytes that grow at the end. A large buffer grows by moving its pages, so it is never held twice.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr && !file_) deallocate(data_, capacity_);
  }

  static Buffer zeroed(std::size_t size);

  /// Adds `size` bytes for the caller to fill.
  char* extend(std::size_t size) {
    if (size > capacity_ - size_) [[unlikely]]
      grow(size_ + size);
    return data_ + std::exchange(size_, size_ + size);
  }
  /// The same for bytes that may be a whole group. If they are many, the buffer moves to a file.
  char* extend_record(std::size_t size) {
    if (size > capacity_ - size_) [[unlikely]]
      grow_for_record(size);
    return data_ + std::exchange(size_, size_ + size);
  }
  void append(std::string_view bytes) { copy_bytes(extend(bytes.size()), bytes); }
  void reserve(std::size_t size) {
    if (size > capacity_) grow(size);
  }
  /// Empties the buffer but keeps its memory.
  void clear() { size_ = 0; }
  /// Gives the kernel the pages of a large buffer that lie past its end.
  void release_unused_pages();
  /// Keeps the first `size` bytes.
  void truncate(std::size_t size) { size_ = size; }

  char* data() const { return data_; }
  std::size_t size() const { return size_; }
  std::size_t capacity() const { return capacity_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {data_, size_}; }

  /// extend() and view() for a buffer that holds an array of a trivial type.
  template <class T>
  T* extend_array(std::size_t count) {
    return reinterpret_cast<T*>(extend(count * sizeof(T)));
  }
  template <class T>
  std::span<T> array() const {
    return {reinterpret_cast<T*>(data_), size_ / sizeof(T)};
  }

 private:
  void grow(std::size_t min_size);
  void grow_for_record(std::size_t size);
  void move_to_file(std::size_t min_size);
  void swap(Buffer& other) noexcept {
    std::swap(file_, other.file_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  /// Owns `data_`, unless it is null.
  std::unique_ptr<FileMemory> file_;
};

/// Hands out unaligned bytes that stay where they are until clear(). Those of a large record lie in
/// a file.
class Arena {
 public:
  Arena() = default;
  /// Past `heap_limit` bytes, it goes on in a mapped file in `directory`.
  Arena(std::size_t heap_limit, std::string directory)
      : heap_limit_(heap_limit), directory_(std::move(directory)) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  char* allocate(std::size_t size) {
    if (size > static_cast<std::size_t>(end_ - next_)) [[unlikely]]
      add_block(size);
    return std::exchange(next_, next_ + size);
  }
  std::string_view copy(std::string_view bytes) {
    char* to = allocate(bytes.size());
    copy_bytes(to, bytes);
    return {to, bytes.size()};
  }
  void clear();

 private:
  struct Block {
    char* data;
    std::size_t size;
    /// Owns `data`, unless it is null.
    std::unique_ptr<FileMemory> file;
  };

  void add_block(std::size_t min_size);
  /// Frees all but the last `kept` blocks.
  void release(std::size_t kept);

  char* next_ = nullptr;
  char* end_ = nullptr;
  std::vector<Block> blocks_;
  std::size_t heap_limit_ = ~std::size_t{0};
  std::string directory_;
  std::size_t heap_bytes_ = 0;
};

/// A new file in `directory` that has no name, and so is deleted when it is closed.
Fd open_scratch_file(const std::string& directory);

}  // namespace relight::engine
