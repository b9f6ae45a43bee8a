#pragma once

#include "relight/api/dataset.hpp"
#include "relight/api/keyed.hpp"
#include "relight/api/ops/collect.hpp"
#include "relight/api/ops/partitions.hpp"
#include "relight/api/ops/storage.hpp"

namespace relight::detail {

/// The union of `parts`. If they all have the same partitioner, the result has it too.
LineagePtr define_union(const ApplicationPtr& application, const std::vector<LineagePtr>& parts,
                        Call call);
LineagePtr coalesce(const LineagePtr& parent, Call call, std::int64_t partitions);
NodeBuilder product(const Lineage& left, const Lineage& right, Call call);
[[noreturn]] void throw_unequal_zip(Partition partition);
/// Whether an operation after barrier() makes it, in the same stage.
bool is_made_by_gang(const Lineage& dataset);
[[noreturn]] void throw_other_gang(Partition partition);

template <class T, class W>
void zip_records(Step& step, const Sink<std::pair<T, W>>& sink) {
  Batch<std::pair<T, W>> batch(sink);
  BatchReader<W> pull(step, 1);
  std::span<W> right;
  step.read<T>([&](std::span<T> left) {
    while (!left.empty()) {
      if (right.empty()) right = pull.next();
      if (right.empty()) throw_unequal_zip(step.partition);
      const std::size_t count = std::min(left.size(), right.size());
      batch.add_each(count, [&](std::size_t i) {
        return std::pair<T, W>(std::move(left[i]), std::move(right[i]));
      });
      batch.flush();
      left = left.subspan(count);
      right = right.subspan(count);
    }
  });
  if (!right.empty() || !pull.next().empty()) throw_unequal_zip(step.partition);
}

template <class T, class W>
void multiply_records(Step& step, const Sink<std::pair<T, W>>& sink) {
  engine::Arena arena = step.lasting_arena();
  std::vector<std::string_view> chunks;
  write_records<W>([&](std::string_view chunk) { chunks.push_back(arena.copy(chunk)); },
                   [&](const Sink<W>& encode) { step.read_into(&encode, 1); });
  Batch<std::pair<T, W>> batch(sink);
  step.read<T>([&](std::span<T> records) {
    for (const T& left : records) {
      for (const std::string_view chunk : chunks) {
        for (engine::Reader reader(chunk); !reader.empty();) {
          batch.add({left, engine::next_record<W>(reader)});
        }
      }
    }
    batch.flush();
  });
}

/// Pairs the records with `first`, `first + stride` and so on. Returns the next number.
template <class T>
std::int64_t number_records(Step& step, const Sink<std::pair<T, std::int64_t>>& sink,
                            std::int64_t first, std::int64_t stride) {
  Batch<std::pair<T, std::int64_t>> batch(sink);
  step.read<T>([&](std::span<T> records) {
    batch.add_each(records.size(), [&](std::size_t i) {
      return std::pair<T, std::int64_t>(std::move(records[i]),
                                        std::exchange(first, first + stride));
    });
    batch.flush();
  });
  return first;
}

}  // namespace relight::detail

namespace relight {

template <class T>
Dataset<T> Dataset<T>::union_with(const Dataset<T>& other, Site site) const {
  return Dataset<T>(detail::define_union(lineage_->application, {lineage_, other.lineage()},
                                         {"union_with", site}));
}

template <class T>
template <class Other>
  requires(!std::is_same_v<Other, T> && std::is_same_v<Other, Owned<T>>)
Dataset<Other> Dataset<T>::union_with(const Dataset<Other>& other, Site site) const {
  return owned(site).union_with(other, site);
}

template <class T>
Dataset<T> Dataset<T>::coalesce(std::int64_t partitions, bool shuffle, Site site) const {
  if (shuffle) return repartition(partitions, site);
  return Dataset<T>(detail::coalesce(lineage_, {"coalesce", site}, partitions));
}

template <class T>
Dataset<T> Dataset<T>::repartition(std::int64_t partitions, Site site) const {
  static constexpr engine::Layout layout = engine::layout_of<T, Unit>;
  const detail::Call call{"repartition", site};
  const Partition count = detail::checked_partitions(partitions);
  const auto shuffled =
      detail::define_shuffle(detail::shuffle(*lineage_, call, count), [](detail::Step& step) {
        const Partition count = step.node.segments;
        engine::ShuffleWriter writer(step.task, step.output(), count, layout);
        auto next =
            static_cast<Partition>(std::uint64_t{step.partition} * count / step.node.partitions);
        engine::Arena scratch;
        step.read_each<T>([&](const T& record) {
          writer.write(next, {engine::to_field<engine::Use::value>(record, scratch), {}});
          next = next + 1 == count ? 0 : next + 1;
          if constexpr (!engine::facts<T>.is_raw) scratch.clear();
        });
        writer.finish();
      });
  detail::NodeBuilder builder = detail::taking_turns(detail::wide({shuffled}, call, count));
  builder.partitioner = {};
  return detail::define<T>(std::move(builder), [](detail::Step& step, const detail::Sink<T>& sink) {
    detail::Batch<T> batch(sink);
    engine::read_entries(*step.read_shuffle(0), layout, [&](std::span<const engine::Entry> all) {
      if (!step.takes_batch()) return;
      batch.add_each(all.size(), [&](std::size_t i) { return engine::from_field<T>(all[i].key); });
      batch.flush();
    });
  });
}

template <class T>
template <class Other>
Dataset<std::pair<T, Other>> Dataset<T>::cartesian(const Dataset<Other>& other, Site site) const {
  return detail::define<std::pair<T, Other>>(
      detail::product(*lineage_, *other.lineage(), {"cartesian", site}),
      [](detail::Step& step, const detail::Sink<std::pair<T, Other>>& sink) {
        detail::multiply_records(step, sink);
      });
}

template <class T>
template <class Other>
Dataset<std::pair<T, Other>> Dataset<T>::zip(const Dataset<Other>& other, Site site) const {
  return detail::define<std::pair<T, Other>>(
      detail::zipped(*lineage_, *other.lineage(), {"zip", site}, detail::Keys::changed),
      [](detail::Step& step, const detail::Sink<std::pair<T, Other>>& sink) {
        detail::zip_records(step, sink);
      });
}

template <class T>
Dataset<std::pair<T, std::int64_t>> Dataset<T>::zip_with_index(Site site) const {
  using Numbered = std::pair<T, std::int64_t>;
  const detail::Call call{"zip_with_index", site};
  // Each job would run another gang, whose partitions might have other sizes.
  const bool of_gang = lineage_->partitions() > 1 && detail::is_made_by_gang(*lineage_);
  const Dataset<T> counted = of_gang ? cache(site) : *this;
  const detail::Lineage& parent = *counted.lineage();
  std::vector<std::int64_t> firsts{0};
  if (parent.partitions() > 1) {
    detail::Action sizes = detail::count_partitions<T>(parent, call);
    sizes.options.partitions = detail::partition_range(0, parent.partitions() - (of_gang ? 0 : 1));
    for (const std::int64_t size : detail::run<std::int64_t>(sizes))
      firsts.push_back(firsts.back() + size);
  }
  return detail::define<Numbered>(
      detail::narrow(parent, call, detail::Keys::changed),
      [](detail::Step& step, const detail::Sink<Numbered>& sink, bool of_gang,
         Values<std::int64_t> firsts) {
        const std::int64_t end = detail::number_records(step, sink, firsts[step.partition], 1);
        if (of_gang && end != firsts[step.partition + 1]) detail::throw_other_gang(step.partition);
      },
      of_gang, detail::as_values(firsts));
}

template <class T>
Dataset<std::pair<T, std::int64_t>> Dataset<T>::zip_with_unique_id(Site site) const {
  using Numbered = std::pair<T, std::int64_t>;
  return detail::define<Numbered>(
      detail::narrow(*lineage_, {"zip_with_unique_id", site}, detail::Keys::changed),
      [](detail::Step& step, const detail::Sink<Numbered>& sink) {
        detail::number_records(step, sink, step.partition, step.node.partitions);
      });
}

}  // namespace relight
