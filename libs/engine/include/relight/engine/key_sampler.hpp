#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "relight/engine/entry.hpp"

namespace relight::engine {

/// Finds the hot keys among a map task's records, from an even sample of a few hundred.
class KeySampler {
 public:
  /// Returns a key as its language would write it, or nothing.
  using Describe = FunctionRef<std::string(std::string_view key)>;

  /// A key that is not `showable` is never described.
  void add(std::string_view key, bool showable) {
    if (++records_ == next_sample_) [[unlikely]]
      take_sample(key, showable);
  }
  void add(std::span<const Entry> entries);

  /// Adds the records and their hottest keys to the task's metrics.
  void report(worker::Task& task, Describe describe);

 private:
  struct Sample {
    std::uint64_t hash;
    /// Kept only if it is showable, and short.
    std::optional<std::string> key;
  };

  void take_sample(std::string_view key, bool showable);

  std::uint64_t records_ = 0;
  std::uint64_t next_sample_ = 1;
  /// The mean distance between samples.
  std::uint64_t stride_ = 4;
  std::vector<Sample> samples_;
};

}  // namespace relight::engine
