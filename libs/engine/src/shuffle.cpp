#include "relight/engine/shuffle.hpp"

#include <algorithm>

namespace relight::engine {

ShuffleWriter::ShuffleWriter(const worker::Task& task, worker::Output& output, Partition sections,
                             Layout layout)
    : output_(output),
      layout_(layout),
      limit_(memory_share(task) / 3),
      // Short of a power of two, so that the entry which fills a chunk seldom doubles its buffer.
      chunk_bytes_(worker::Output::chunk_bytes * 11 / 16),
      buffers_(sections) {}

void ShuffleWriter::write(std::span<const Entry> entries, const Partition* sections) {
  for (const Entry& entry : entries) write(*sections++, entry);
}

void ShuffleWriter::write_hashed(std::span<const Entry> entries) {
  const auto count = static_cast<Partition>(buffers_.size());
  for (const Entry& entry : entries) write(section_of(hash_key(entry.key), count), entry);
}

void ShuffleWriter::make_room(Partition section) {
  Buffer& buffer = buffers_[section];
  check_record_size(buffer.size() - std::min(buffer.size(), chunk_bytes_));
  if (held_ > limit_) return finish();
  output_.write(section, buffer.view());
  buffer.clear();
}

void ShuffleWriter::finish() {
  for (Partition section = 0; held_ > 0; ++section) {
    const Buffer buffer = std::move(buffers_[section]);
    held_ -= buffer.capacity();
    if (!buffer.empty()) output_.write(section, buffer.view());
  }
}

}  // namespace relight::engine
