#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "relight/engine/key_table.hpp"
#include "relight/engine/spill.hpp"

namespace relight::engine {

/// The running value of each key, by id, as objects of the caller's language.
class RunningValues {
 public:
  virtual ~RunningValues() = default;

  /// Folds in values that encode() made, in order. An id one past the last starts a new value.
  virtual void merge(std::span<const Entry> entries, const KeyId* ids) = 0;
  /// Sets the `value` of the entries to those from id `first` on, valid until the next call. It may
  /// stop early, when they are large, and returns how many it set: at least one.
  virtual std::size_t encode(KeyId first, std::span<Entry> entries) = 0;
  /// Roughly the heap that they take. The same input must give the same answers.
  virtual std::size_t bytes() = 0;
  virtual void clear() = 0;
  /// Where they are, if in an array.
  virtual ById array() const { return {}; }
};

/// Folds the values of each key into one, in the order they came, within memory_share().
class Combiner {
 public:
  /// Spills when it is full.
  Combiner(worker::Task& task, Layout layout, RunningValues& values,
           const KeyRules* rules = nullptr);

  /// For the map side of a shuffle: when full, it empties into `sink`, which must outlive it.
  void overflow_into(EntrySink sink) { overflow_ = sink; }

  /// The ids of the entries' keys, valid until the next call; their values are not read. The caller
  /// then folds its own values into the RunningValues, which this call may have cleared.
  const KeyId* locate(std::span<const Entry> entries);
  /// Folds in encoded running values.
  void merge(std::span<const Entry> entries) { values_.merge(entries, locate(entries)); }

  /// A bound on all keys so far, if there have been many records, their keys are small integers,
  /// and `bytes_each` for every integer below it would fit in memory. Otherwise zero.
  std::size_t dense_limit(std::size_t bytes_each) const;

  /// Hands over each key with its value; unless it spilled, in the order they first appeared.
  void finish(EntrySink sink);

 private:
  void drain(EntrySink sink);
  void spill();

  worker::Task& task_;
  Layout layout_;
  RunningValues& values_;
  const KeyRules* rules_;
  std::size_t limit_;
  unsigned level_ = 0;
  std::uint64_t records_ = 0;
  KeyTable table_;
  std::vector<KeyId> ids_;
  std::optional<EntrySink> overflow_;
  std::unique_ptr<Buckets> buckets_;
};

}  // namespace relight::engine
