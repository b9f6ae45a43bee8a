#pragma once

#include <vector>

#include "relight/api/function.hpp"
#include "relight/engine/combiner.hpp"

namespace relight::detail {

template <class K, class C>
concept SuitsDenseValues = std::integral<K> && sizeof(K) >= 4 && facts<C>.is_raw &&
                           alignof(C) <= alignof(std::max_align_t);

/// Running values in an array that their keys index. It stands in for a Combiner whose keys have
/// proved to be small integers, and waits for memory once a record where that waits twice.
template <class K, class C>
class DenseValues {
 public:
  /// Takes over the values of `combiner`, if they suit and fit. It does so only once.
  void adopt(engine::Combiner& combiner) {
    const std::size_t limit = combiner.dense_limit(sizeof(Value) + sizeof(K));
    if (limit == 0 || std::exchange(used_, true)) return;
    values_.extend_array<Value>(limit);
    seen_.resize(limit);
    keys_.reserve(limit);
    combiner.finish([&](std::span<const engine::Entry> entries) {
      for (const auto& [key, value] : entries) {
        start(engine::from_field<K>(key), Value(std::in_place, engine::from_field<C>(value)));
      }
    });
  }

  /// Returns how many of the pairs it folded: it stops at a key that it has no place for.
  /// `first(value)` makes the running value of a new key.
  template <class V, class First, class Fold>
  std::size_t fold(std::span<std::pair<K, V>> pairs, First first, Fold& fold) {
    const std::span<Value> values = values_.array<Value>();
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      if (i + ahead < pairs.size()) fetch(values, pairs[i + ahead].first);
      auto& [key, value] = pairs[i];
      if (place_of(key) >= values.size()) return i;
      if (seen_[place_of(key)]) [[likely]] {
        detail::fold_into(fold, values[place_of(key)], value);
      } else {
        start(key, first(value));
      }
    }
    return pairs.size();
  }

  /// Hands over each key with its value, in the order they first appeared, and takes no more.
  void finish(engine::EntrySink sink) {
    const engine::Buffer held = std::move(values_);
    const auto keys = std::exchange(keys_, {});
    const std::span<Value> values = held.array<Value>();
    std::vector<engine::Entry> batch;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      fetch(values, keys[i]);
      batch.push_back({bytes_of(keys[i]), bytes_of(values[place_of(keys[i])].get())});
      if (batch.size() < engine::batch_entries && i + 1 < keys.size()) continue;
      sink(batch);
      batch.clear();
    }
  }

 private:
  using Value = engine::Held<C>;

  static constexpr std::size_t ahead = 24;

  static std::size_t place_of(K key) { return static_cast<std::make_unsigned_t<K>>(key); }
  static void fetch(std::span<Value> values, K key) {
    if (place_of(key) < values.size()) __builtin_prefetch(&values[place_of(key)], 1);
  }
  template <class Raw>
  static std::string_view bytes_of(const Raw& raw) {
    return {reinterpret_cast<const char*>(&raw), facts<Raw>.width};
  }

  void start(K key, Value value) {
    new (&values_.array<Value>()[place_of(key)]) Value(std::move(value));
    seen_[place_of(key)] = true;
    keys_.push_back(key);
  }

  engine::Buffer values_;
  std::vector<bool> seen_;
  std::vector<K, engine::Allocator<K>> keys_;
  bool used_ = false;
};

}  // namespace relight::detail
