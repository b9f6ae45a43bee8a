#pragma once

#include <array>

#include "relight/engine/entry.hpp"

namespace relight::engine {

/// Gathers entries into batches that are bounded in count and in bytes.
class EntryBatch {
 public:
  explicit EntryBatch(EntrySink sink) : sink_(sink) {}

  /// Its bytes must stay valid until it is flushed.
  void add(Entry entry) {
    entries_[size_++] = {{entry.key.data(), entry.key.size()},
                         {entry.value.data(), entry.value.size()}};
    bytes_ += entry.key.size() + entry.value.size();
    if (size_ == batch_entries || bytes_ >= worker::Output::chunk_bytes) flush();
  }

  void flush() {
    bytes_ = 0;
    if (size_ > 0) sink_({entries_.data(), std::exchange(size_, 0)});
  }

 private:
  EntrySink sink_;
  std::size_t size_ = 0;
  std::size_t bytes_ = 0;
  std::array<Entry, batch_entries> entries_;
};

}  // namespace relight::engine
