#pragma once

#include <memory>
#include <span>
#include <vector>

#include "relight/engine/key_table.hpp"
#include "relight/engine/spill.hpp"

namespace relight::engine {

/// The values that one key has on one side, in the order they came. Read them with Reader::field().
struct Run {
  std::uint64_t count = 0;
  std::string_view bytes;
};

/// Brings together the values of each key on each side, within a MemoryClaim. Past that it spills:
/// each hot key to a file of its own, where its values can be read in place, and the other keys to
/// Buckets, which the owner has to group one by one. So a hot key is not spilled again.
class GroupStore {
 public:
  /// `sides` all have the same key width. `level` is that of the Buckets.
  GroupStore(worker::Task& task, std::span<const Layout> sides, const KeyRules* rules,
             unsigned level);
  ~GroupStore();

  /// Whether it would spill before it adds `more` entries, or with none, when it is sealed.
  bool is_full(std::size_t more) const;
  void add(std::size_t side, std::span<const Entry> entries);
  /// Ends adding. The other methods are for after this.
  void seal();

  /// All the keys, in the order they first appeared; or if it spilled, the hot ones.
  const KeyTable& keys() const { return keys_; }
  Run run(std::size_t side, KeyId id) const {
    const Side& held = sides_[side];
    if (spilled_) [[unlikely]]
      return held.hot_runs[id];
    if (const std::size_t width = held.layout.value; held.extents.empty()) {
      return {1, {held.values.data() + id * width, width}};
    }
    const Extent* const extent = held.extents.array<Extent>().data() + id;
    return {extent[1].count, {held.values.data() + extent->end, extent[1].end - extent->end}};
  }
  /// What run() reads first, for KeyTable::find() to prefetch.
  ById runs_by_id(std::size_t side) const {
    const Side& held = sides_[side];
    if (held.extents.empty()) return {held.values.data(), held.layout.value};
    return {held.extents.array<Extent>().data() + 1, sizeof(Extent)};
  }

  bool spilled() const { return spilled_; }
  /// The entries of one side whose keys are not among keys(). It must have spilled.
  std::unique_ptr<worker::Input> read(std::size_t side, Partition bucket) {
    return sides_[side].buckets->read(bucket);
  }

 private:
  /// Where a key's values end among those of its side; they start where the previous key's end.
  struct Extent {
    std::uint32_t end;
    std::uint32_t count;
  };
  class HotValues;

  struct Side {
    Layout layout;
    /// The key's id for each of the framed `values`.
    Buffer ids;
    Buffer values;
    /// Once sealed: an empty Extent, and then one for each key. There are none if the `values` are
    /// an array with one for each key, as in a join on a unique key.
    Buffer extents;

    // These take the place of the above when it spills.
    std::unique_ptr<Buckets> buckets;
    std::vector<std::unique_ptr<HotValues>> hot;
    std::vector<Run> hot_runs;
  };

  std::size_t bytes(std::size_t more) const;
  KeyTable find_hot_keys() const;
  void spill();
  void add_spilled(Side& side, std::span<const Entry> entries);
  void arrange(Side& side) const;

  worker::Task& task_;
  const KeyRules* rules_;
  unsigned level_;
  MemoryClaim claim_;
  KeyTable keys_;
  std::vector<Side> sides_;
  bool spilled_ = false;
  std::vector<KeyId> hot_ids_;
};

}  // namespace relight::engine
