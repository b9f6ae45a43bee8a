#pragma once

#include <map>
#include <memory>
#include <vector>

#include "relight/api/key_check.hpp"
#include "relight/engine/combiner.hpp"
#include "relight/engine/grouper.hpp"
#include "relight/engine/key_sampler.hpp"
#include "relight/engine/shuffle.hpp"

/// Converts between typed pairs and the engine's entries. Every wide operation is built on this.
namespace relight::detail {

/// The key and value types of a pair. For other records they are Unit, so that the declarations of
/// operations on pairs stay valid.
template <class T>
struct PairTypes {
  using Key = Unit;
  using Value = Unit;
};
template <class K, class V>
struct PairTypes<std::pair<K, V>> {
  using Key = K;
  using Value = V;
};

template <class T>
using KeyOf = typename PairTypes<T>::Key;
template <class T>
using ValueOf = typename PairTypes<T>::Value;

/// A std::map, in Ascending order where `<` is missing or cannot order NaN.
template <class K, class V>
using MapOf = std::map<
    K, V,
    std::conditional_t<std::totally_ordered<K> && !facts<K>.has_floats, std::less<K>, Ascending>>;

template <class T>
constexpr bool require_pairs() {
  static_assert(engine::is_a<T, std::pair>,
                "relight: this operation needs records that are std::pair of a key and a value. "
                "Make them with map or key_by.");
  return engine::is_a<T, std::pair>;
}

/// Hands batches of records to a sink as entries.
class EntryMaker {
 public:
  /// `make(record, scratch)` returns a record's Entry. `sink(entries, records)` gets each batch.
  template <class T, class Make, class Take>
  void convert(std::span<T> records, Make make, Take&& sink) {
    if (entries_.size() < records.size()) make_room(records.size());
    while (!records.empty()) {
      engine::Entry* const entries = entries_.data();
      std::size_t count = 0;
      for (std::size_t bytes = 0; count < records.size() && bytes < worker::Output::chunk_bytes;) {
        // The entry is built in place: copying it just after its fields were stored stalls the CPU.
        const auto* entry = new (entries + count) engine::Entry(make(records[count], scratch_));
        bytes += entry->key.size() + entry->value.size();
        ++count;
      }
      sink(std::span<const engine::Entry>(entries, count), records.first(count));
      scratch_.clear();
      records = records.subspan(count);
    }
  }

  /// The same for the keys of pairs, with no values.
  template <class Pair, class Take>
  void convert_keys(std::span<Pair> pairs, Take&& sink) {
    const auto key_only = [](const Pair& pair, engine::Arena& scratch) {
      return engine::Entry{engine::to_field<engine::Use::key>(pair.first, scratch), {}};
    };
    convert(pairs, key_only, sink);
  }

 private:
  void make_room(std::size_t entries);

  std::vector<engine::Entry> entries_;
  engine::Arena scratch_;
};

/// Reads a parent of pairs, or the shuffle that was written from one.
template <class K, class V>
void read_entries(const Step& step, std::size_t parent, engine::EntrySink sink) {
  if (step.reads_shuffle(parent)) {
    return engine::read_entries(*step.read_shuffle(parent), engine::layout_of<K, V>, sink);
  }
  EntryMaker maker;
  const auto make = [](const std::pair<K, V>& record, engine::Arena& scratch) {
    return engine::Entry{engine::to_field<engine::Use::key>(record.first, scratch),
                         engine::to_field<engine::Use::value>(record.second, scratch)};
  };
  step.read<std::pair<K, V>>(
      [&](std::span<std::pair<K, V>> records) {
        maker.convert(records, make,
                      [&](std::span<const engine::Entry> entries, auto) { sink(entries); });
      },
      parent);
}

/// Hands entries to a sink as pairs.
template <class K, class V>
class PairMaker {
 public:
  explicit PairMaker(const Sink<std::pair<K, V>>& sink) : batch_(sink) {}

  void operator()(std::span<const engine::Entry> entries) {
    batch_.add_each(entries.size(), [&](std::size_t i) {
      return std::pair<K, V>(engine::from_field<K>(entries[i].key),
                             engine::from_field<V>(entries[i].value));
    });
    batch_.flush();
  }

 private:
  Batch<std::pair<K, V>> batch_;
};

/// A PairMaker that heeds Step::takes_batch().
template <class K, class V>
class TurnTaker {
 public:
  TurnTaker(const Step& step, const Sink<std::pair<K, V>>& sink) : step_(step), maker_(sink) {}

  void operator()(std::span<const engine::Entry> entries) {
    if (step_.takes_batch()) maker_(entries);
  }

 private:
  const Step& step_;
  PairMaker<K, V> maker_;
};

/// Writes each entry to the segment of a shuffle node that the partitioner picks for its key.
class Shuffler {
 public:
  Shuffler(const Step& step, engine::Layout layout, CodeView partitioner);
  ~Shuffler();

  void operator()(std::span<const engine::Entry> entries);
  void finish() { writer_.finish(); }

 private:
  engine::ShuffleWriter writer_;
  std::unique_ptr<Router> router_;
  std::vector<Partition> segments_;
};

/// A text or a whole number, for the web page to name a hot key by. Other keys have no name.
template <class K>
std::string describe_key([[maybe_unused]] std::string_view field) {
  if constexpr (engine::kind_of<K> == engine::Kind::text) {
    return std::string(1, '"').append(field).append(1, '"');
  } else if constexpr (std::is_integral_v<K> && sizeof(K) <= sizeof(long)) {
    return std::to_string(engine::from_field<K>(field));
  } else {
    return {};
  }
}

/// A shuffle node that writes the pairs of `parent` for `partitioner`.
template <class K, class V, engine::Layout layout = engine::layout_of<K, V>>
LineagePtr shuffle_pairs(const Lineage& parent, Call call, const Partitioner& partitioner) {
  return detail::define_shuffle(
      shuffle(parent, call, partitioner.num_partitions()),
      [](Step& step, CodeView partitioner) {
        Shuffler shuffler(step, layout, partitioner);
        engine::KeySampler keys;
        detail::read_entries<K, V>(step, 0, [&](std::span<const engine::Entry> entries) {
          keys.add(entries);
          shuffler(entries);
        });
        shuffler.finish();
        keys.report(step.task, [](std::string_view key) { return detail::describe_key<K>(key); });
      },
      partitioner.code());
}

/// `pairs` itself if it has that partitioner, and otherwise a shuffle node.
template <class Pair>
LineagePtr partitioned(const Lineage& pairs, Call call, const Partitioner& partitioner) {
  if (pairs.partitioner == partitioner) return share(pairs);
  return shuffle_pairs<KeyOf<Pair>, ValueOf<Pair>>(pairs, call, partitioner);
}

/// `pairs`, with its keys checked if `partitioner` places them by the hash of their fields.
template <class K, class V>
Lineage check_hashed_keys(const Lineage& pairs, Call call, const Partitioner& partitioner) {
  return partitioner.code().bytes.empty() ? check_pair_keys<K, V>(pairs, call) : pairs;
}

template <class U, class K, class Use, class... Sides, std::size_t... side>
void group_sides(Step& step, const Sink<U>& sink, engine::Types<Sides...>,
                 std::index_sequence<side...>) {
  const engine::Layout layouts[] = {engine::layout_of<KeyOf<Sides>, ValueOf<Sides>>...};
  engine::Grouper grouper(step.task, layouts);
  (detail::read_entries<KeyOf<Sides>, ValueOf<Sides>>(
       step, side, [&](std::span<const engine::Entry> entries) { grouper.add(side, entries); }),
   ...);
  Batch<U> batch(sink);
  for (engine::Groups groups = grouper.next(); !groups.keys.empty(); groups = grouper.next()) {
    const engine::Run* runs = groups.runs;
    for (const std::string_view key : groups.keys) {
      Use{}(batch, engine::from_field<K>(key),
            Values<ValueOf<Sides>>(runs[side].count, runs[side].bytes)...);
      runs += sizeof...(Sides);
    }
    batch.flush();
  }
}

/// A wide node whose parents are the datasets, with equal keys in the same partition.
template <class First, class... Others>
NodeBuilder copartition(Call call, const Partitioner& wanted, const Dataset<First>& first,
                        const Dataset<Others>&... others) {
  static_assert((std::is_same_v<Owned<KeyOf<First>>, Owned<KeyOf<Others>>> && ...),
                "relight: the datasets' keys must have the same type. Convert one side with map.");
  const Partitioner partitioner =
      choose_partitioner(wanted, {first.lineage().get(), others.lineage().get()...});
  const auto inputs = check_keys<KeyOf<First>, KeyOfPair, First, Others...>(call, *first.lineage(),
                                                                            *others.lineage()...);
  auto input = inputs.begin();
  return wide({detail::partitioned<First>(*input++, call, partitioner),
               detail::partitioned<Others>(*input++, call, partitioner)...},
              call, partitioner);
}

/// `Use(Batch<U>&, K key, Values<V>...)` makes records of each key's values in all the datasets.
template <class U, class Use, class First, class... Others>
Dataset<U> cogroup(Call call, const Partitioner& wanted, Use, const Dataset<First>& first,
                   const Dataset<Others>&... others) {
  return detail::define<U>(
      detail::copartition(call, wanted, first, others...), [](Step& step, const Sink<U>& sink) {
        detail::group_sides<U, KeyOf<First>, Use>(step, sink, engine::Types<First, Others...>{},
                                                  std::index_sequence_for<First, Others...>{});
      });
}

}  // namespace relight::detail
