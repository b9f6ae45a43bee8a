#pragma once

#include <span>
#include <vector>

#include "relight/engine/entry.hpp"

namespace relight::engine {

/// Gathers entries into chunks, by section. read_entries() reads a section back, in the same order.
class ShuffleWriter {
 public:
  ShuffleWriter(const worker::Task& task, worker::Output& output, Partition sections,
                Layout layout);

  void write(Partition section, const Entry& entry) { append(section, entry, layout_); }
  /// Each to the section at the same place in `sections`.
  void write(std::span<const Entry> entries, const Partition* sections);
  /// Each to the section of its key's hash_key().
  void write_hashed(std::span<const Entry> entries);

  /// Writes out what is left.
  void finish();

 private:
  void append(Partition section, const Entry& entry, Layout layout) {
    Buffer& buffer = buffers_[section];
    const std::size_t size = stored_size(entry, layout);
    if (size > buffer.capacity() - buffer.size()) [[unlikely]]
      make_room(section, size);
    put_entry(buffer.extend(size), entry, layout);
  }
  void make_room(Partition section, std::size_t size);

  worker::Output& output_;
  Layout layout_;
  std::size_t limit_;
  std::size_t held_ = 0;
  std::vector<Buffer> buffers_;
};

}  // namespace relight::engine
