#include "relight/engine/shuffle.hpp"

#include <algorithm>

namespace relight::engine {

ShuffleWriter::ShuffleWriter(const worker::Task& task, worker::Output& output, Partition sections,
                             Layout layout)
    : output_(output), layout_(layout), limit_(memory_share(task) / 3), buffers_(sections) {}

void ShuffleWriter::write(std::span<const Entry> entries, const Partition* sections) {
  const Layout layout = layout_;
  for (const Entry& entry : entries) append(*sections++, entry, layout);
}

void ShuffleWriter::write_hashed(std::span<const Entry> entries) {
  const auto count = static_cast<Partition>(buffers_.size());
  const Layout layout = layout_;
  for (const Entry& entry : entries) append(section_of(hash_key(entry.key), count), entry, layout);
}

void ShuffleWriter::make_room(Partition section, std::size_t size) {
  check_record_size(size);
  if (held_ > limit_) finish();
  Buffer& buffer = buffers_[section];
  if (2 * buffer.size() > worker::Output::chunk_bytes) {
    output_.write(section, buffer.view());
    buffer.clear();
  }
  held_ -= buffer.capacity();
  buffer.reserve(buffer.size() + size);
  held_ += buffer.capacity();
}

void ShuffleWriter::finish() {
  for (Partition section = 0; held_ > 0; ++section) {
    const Buffer buffer = std::move(buffers_[section]);
    held_ -= buffer.capacity();
    if (!buffer.empty()) output_.write(section, buffer.view());
  }
}

}  // namespace relight::engine
