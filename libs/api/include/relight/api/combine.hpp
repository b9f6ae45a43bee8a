#pragma once

#include "relight/api/dense_values.hpp"
#include "relight/api/keyed.hpp"

namespace relight::detail {

/// The first running value of a reduction is the first value.
struct Itself {
  template <class V>
  V operator()(V value) const {
    return value;
  }
};

/// The first running value of an aggregation is a copy of `zero`, with the first value folded in.
template <class C>
struct FromZero {
  C zero;
};

template <class C, class Create, class Fold, class V>
engine::Held<C> start_running(Create& create, Fold& fold, V& value) {
  if constexpr (engine::is_a<Create, FromZero>) {
    engine::Held<C> running(std::in_place, create.zero);
    detail::fold_into(fold, running, value);
    return running;
  } else {
    return {std::in_place, detail::call(create, value)};
  }
}

/// The running values of a Combiner, as objects of type C.
template <class C, class Merge>
class Running final : public engine::RunningValues {
 public:
  explicit Running(Merge& merge) : merge_(merge) {}

  /// Folds `value(i)` into the running value of `ids[i]`, for each `i` below `count`.
  template <class Value, class Create, class Fold>
  void fold(std::size_t count, const engine::KeyId* ids, Value value, Create& create, Fold& fold) {
    for (std::size_t i = 0; i < count; ++i) {
      auto&& next = value(i);
      if constexpr (has_heap) unmeasured_ += 2 * engine::encoded_size(next) + 32;
      if (ids[i] < values_.size()) [[likely]] {
        detail::fold_into(fold, values_[ids[i]], next);
      } else {
        measured_ += values_.emplace_back(detail::start_running<C>(create, fold, next)).heap();
      }
    }
  }

  void merge(std::span<const engine::Entry> entries, const engine::KeyId* ids) override {
    Itself itself;
    const auto value = [&](std::size_t i) { return engine::from_field<C>(entries[i].value); };
    fold(entries.size(), ids, value, itself, merge_);
  }

  std::size_t encode(engine::KeyId first, std::span<engine::Entry> entries) override {
    scratch_.clear();
    std::size_t count = 0;
    for (std::size_t bytes = 0; count < entries.size() && bytes < worker::Output::chunk_bytes;) {
      const C& value = values_[first + count].get();
      bytes +=
          (entries[count++].value = engine::to_field<engine::Use::value>(value, scratch_)).size();
    }
    return count;
  }

  std::size_t bytes() override {
    // The vector is copied as it grows.
    const std::size_t own = 2 * values_.size() * sizeof(values_[0]);
    // Measuring takes as long as the values are large, so it waits until they may have grown.
    if (unmeasured_ > (own + measured_) / 4) {
      measured_ = unmeasured_ = 0;
      for (const engine::Held<C>& value : values_) measured_ += value.heap();
    }
    return own + measured_ + unmeasured_;
  }

  engine::ById array() const override { return {values_.data(), sizeof(values_[0])}; }

  void clear() override {
    decltype(values_)().swap(values_);
    measured_ = unmeasured_ = 0;
  }

 private:
  static constexpr bool has_heap = facts<C>.has_heap || facts<C>.has_views;

  Merge& merge_;
  std::vector<engine::Held<C>, engine::Allocator<engine::Held<C>>> values_;
  std::size_t measured_ = 0;
  std::size_t unmeasured_ = 0;
  engine::Arena scratch_;
};

/// Folds the parent's pairs by key into `sink`. With `partial`, a key may come more than once.
template <class K, class V, class C, class Create, class Fold, class Merge>
void combine_pairs(Step& step, engine::EntrySink sink, bool partial, Create& create, Fold& fold,
                   Merge& merge) {
  using Pairs = std::span<std::pair<K, V>>;
  Running<C, Merge> running(merge);
  engine::Combiner combiner(step.task, engine::layout_of<K, C>, running);
  if (partial) combiner.overflow_into(sink);
  EntryMaker maker;
  const auto fold_batch = [&](Pairs batch) {
    maker.convert_keys(batch, [&](std::span<const engine::Entry> keys, Pairs records) {
      const auto value = [&](std::size_t i) -> V& { return records[i].second; };
      running.fold(records.size(), combiner.locate(keys), value, create, fold);
    });
  };
  if constexpr (SuitsDenseValues<K, C>) {
    DenseValues<K, C> dense;
    const auto first = [&](V& value) { return detail::start_running<C>(create, fold, value); };
    step.read<std::pair<K, V>>([&](Pairs batch) {
      batch = batch.subspan(dense.fold(batch, first, fold));
      if (batch.empty()) return;
      dense.finish([&](std::span<const engine::Entry> entries) { combiner.merge(entries); });
      fold_batch(batch);
      dense.adopt(combiner);
    });
    dense.finish(sink);
  } else {
    step.read<std::pair<K, V>>(fold_batch);
  }
  combiner.finish(sink);
}

/// Values are folded in each partition first, so a shuffle carries one record for each key.
template <class K, class V, class C, class Create, class Fold, class Merge>
Dataset<std::pair<K, C>> combine_by_key(const Lineage& parent, Call call, const Partitioner& wanted,
                                        const Create& create, const Fold& fold,
                                        const Merge& merge) {
  using U = std::pair<K, C>;
  const Partitioner partitioner = choose_partitioner(wanted, {&parent});
  if (parent.partitioner == partitioner) {
    return detail::define<U>(
        narrow(parent, call, Keys::kept),
        [](Step& step, const Sink<U>& sink, Create& create, Fold& fold, Merge& merge) {
          detail::combine_pairs<K, V, C>(step, PairMaker<K, C>(sink), false, create, fold, merge);
        },
        create, fold, merge);
  }
  const LineagePtr partials = detail::define_shuffle(
      shuffle(parent, call, partitioner.num_partitions()),
      [](Step& step, const Code& partitioner, Create& create, Fold& fold, Merge& merge) {
        Shuffler shuffler(step, engine::layout_of<K, C>, partitioner);
        detail::combine_pairs<K, V, C>(step, shuffler, true, create, fold, merge);
        shuffler.finish();
      },
      partitioner.code(), create, fold, merge);
  return detail::define<U>(
      wide({partials}, call, partitioner),
      [](Step& step, const Sink<U>& sink, Merge& merge) {
        Running<C, Merge> running(merge);
        engine::Combiner combiner(step.task, engine::layout_of<K, C>, running);
        engine::read_entries(
            *step.read_shuffle(0), engine::layout_of<K, C>,
            [&](std::span<const engine::Entry> entries) { combiner.merge(entries); });
        combiner.finish(PairMaker<K, C>(sink));
      },
      merge);
}

template <class K, class V, class F>
Dataset<std::pair<K, V>> reduce_by_key(const Lineage& parent, Call call, const Partitioner& wanted,
                                       const F& f) {
  return detail::combine_by_key<K, V, V>(parent, call, wanted, Itself{}, f, f);
}

}  // namespace relight::detail
