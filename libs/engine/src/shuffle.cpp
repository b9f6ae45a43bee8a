#include "relight/engine/shuffle.hpp"

#include <algorithm>

#include "known_layout.hpp"

namespace relight::engine {

ShuffleWriter::ShuffleWriter(const worker::Task& task, worker::Output& output, Partition segments,
                             Layout layout)
    : output_(output), layout_(layout), limit_(memory_share(task) / 3), segments_(segments) {}

[[gnu::flatten]] void ShuffleWriter::write(std::span<const Entry> entries,
                                           const Partition* segments) {
  with_layout(layout_, [&](auto known) {
    for (const Entry& entry : entries) append(*segments++, known.sized(entry), known.layout);
  });
}

[[gnu::flatten]] void ShuffleWriter::write_hashed(std::span<const Entry> entries) {
  with_layout(layout_, [&, count = segments_](auto known) {
    for (const Entry& entry : entries) {
      append(segment_of(hash_key(known.sized(entry).key), count), known.sized(entry), known.layout);
    }
  });
}

[[gnu::noinline]] Buffer& ShuffleWriter::sparse_buffer_of(Partition segment) {
  // Finding a sparse buffer takes about as long as making and freeing this many dense ones.
  constexpr std::size_t segments_per_lookup = 64;
  if (++sparse_entries_ * segments_per_lookup < segments_) return sparse_[segment];
  dense_.resize(segments_);
  for (auto& [known, buffer] : sparse_) dense_[known] = std::move(buffer);
  sparse_.clear();
  return dense_[segment];
}

[[gnu::noinline]] void ShuffleWriter::make_room(Buffer& buffer, Partition segment,
                                                std::size_t size) {
  if (held_ > limit_) finish();
  if (2 * buffer.size() > worker::Output::chunk_bytes) {
    output_.write(segment, buffer.view());
    buffer.clear();
  }
  held_ -= buffer.capacity();
  buffer.reserve(buffer.size() + size);
  held_ += buffer.capacity();
}

[[gnu::noinline]] void ShuffleWriter::write_alone(Buffer& earlier, Partition segment, Entry entry) {
  if (!earlier.empty()) output_.write(segment, earlier.view());
  earlier.clear();
  large_entry_.clear();
  append_entry(large_entry_, entry, layout_);
  output_.write(segment, large_entry_.view());
}

void ShuffleWriter::write_out(Buffer& buffer, Partition segment) {
  const Buffer full = std::move(buffer);
  held_ -= full.capacity();
  if (!full.empty()) output_.write(segment, full.view());
}

void ShuffleWriter::finish() {
  large_entry_ = {};
  for (auto& [segment, buffer] : sparse_) write_out(buffer, segment);
  for (Partition segment = 0; held_ > 0; ++segment) write_out(dense_[segment], segment);
}

}  // namespace relight::engine
