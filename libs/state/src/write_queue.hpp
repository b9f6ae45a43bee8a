#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "relight/state/recorder.hpp"

namespace relight::state {

/// The net effect of a sequence of writes.
class WriteQueue {
 public:
  struct Hash {
    /// Whether the hash is deleted before `fields` are applied.
    bool cleared = false;
    std::map<std::string, std::optional<std::string>> fields;
    std::uint64_t bytes = 0;
  };

  void add(Write write) {
    const std::uint64_t key_bytes = entry_overhead + write.key.size();
    Hash& hash = hashes_[std::move(write.key)];
    bytes_ -= hash.bytes;
    if (write.field.empty() && !write.value) {
      hash = {.cleared = true, .bytes = key_bytes};
    } else {
      if (hash.bytes == 0) hash.bytes = key_bytes;
      const auto [entry, added] = hash.fields.try_emplace(std::move(write.field));
      if (added) hash.bytes += entry_overhead + entry->first.size();
      if (entry->second) hash.bytes -= entry->second->size();
      if (write.value) hash.bytes += write.value->size();
      entry->second = std::move(write.value);
    }
    bytes_ += hash.bytes;
  }

  const std::map<std::string, Hash>& hashes() const { return hashes_; }
  /// Roughly the memory that it takes.
  std::uint64_t bytes() const { return bytes_; }
  bool empty() const { return hashes_.empty(); }

 private:
  static constexpr std::uint64_t entry_overhead = 128;

  std::map<std::string, Hash> hashes_;
  std::uint64_t bytes_ = 0;
};

}  // namespace relight::state
