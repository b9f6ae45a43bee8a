#pragma once

#include <cstdint>
#include <span>

#include "relight/engine/entry.hpp"

namespace relight::engine {

using KeyId = std::uint32_t;
inline constexpr KeyId no_key = ~KeyId{0};

/// An array, indexed by id, that the caller is about to use. The table prefetches its elements.
struct ById {
  const void* first = nullptr;
  std::size_t stride = 0;
};

/// Starts loading an element, which need not exist.
inline void prefetch(ById array, std::size_t id) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(array.first) + id * array.stride;
  prefetch(reinterpret_cast<const void*>(address));
}

/// Numbers distinct keys from 0, in the order they first appear.
///
/// A lookup's time goes to waiting for memory, so the table is small: the keys lie in an array by
/// id, and the hash table has only an id and a byte of hash for each. A batch is looked up in
/// passes, each of which prefetches for the next. While the keys are small non-negative integers,
/// as row numbers are, they index an array in place of the hash table.
class KeyTable {
 public:
  explicit KeyTable(const KeyRules* rules = nullptr) : rules_(rules) {}

  /// Writes the id of each entry's key to `ids`, adding copies of the keys that are new.
  void intern(std::span<const Entry> entries, KeyId* ids, ById next_used = {});
  /// The same without adding any: a key that is not in the table gets `no_key`.
  void find(std::span<const Entry> entries, KeyId* ids, ById next_used = {}) const;

  /// The key's bytes as they first appeared. Valid until the table changes.
  std::string_view key(KeyId id) const {
    if (integer_bytes_ == 0) return packed_key(id);
    return {keys_.data() + id * integer_bytes_, integer_bytes_};
  }
  KeyId size() const { return size_; }
  /// While the keys are small integers: the id plus one of each integer, or zero if it is not a
  /// key. Otherwise empty. Valid until the next intern() or clear().
  std::span<const KeyId> index() const { return index_.array<KeyId>(); }
  /// Adds a key whose place in index() holds zero. It must have the size of the other keys.
  template <class Integer>
  void add_indexed(Integer number) {
    *keys_.extend_array<Integer>(1) = number;
    index_.array<KeyId>()[number] = ++size_;
  }
  /// Estimates the peak heap that the table takes while `more` keys are added.
  std::size_t bytes(std::size_t more) const;
  /// Frees its memory.
  void clear() { *this = KeyTable(rules_); }

 private:
  // `Key` is the type of the elements of `keys_`. The functions that return a count do that many of
  // the entries: they stop at one that the table's present form has no place for.
  template <class Key>
  std::size_t intern_as(std::span<const Entry> entries, KeyId* ids, ById next_used);
  template <class Integer>
  std::size_t intern_indexed(std::span<const Entry> entries, KeyId* ids, ById next_used);
  template <class Key>
  void find_as(std::span<const Entry> entries, KeyId* ids, ById next_used) const;
  /// A key that is not in the hash table gets the id `missing(key, bytes, buckets, spot)`.
  template <class Key, class Missing>
  std::size_t search(std::span<const Entry> entries, KeyId* ids, ById next_used,
                     Missing missing) const;
  template <class Key>
  bool has_id(Key key, std::string_view bytes, KeyId id) const;
  /// Gives a key the next id, without adding that to the hash table.
  template <class Key>
  KeyId store(Key key, std::string_view bytes);
  std::string_view packed_key(KeyId id) const;

  /// Makes room for `coming`, in whichever form suits the keys.
  void rebuild(std::span<const Entry> coming);
  /// The length of an index for all keys, or zero if they are not dense.
  template <class Integer>
  std::size_t index_length(std::span<const Entry> coming) const;
  template <class Key>
  void rebuild_as(std::span<const Entry> coming);

  const KeyRules* rules_;
  KeyId size_ = 0;
  /// 4 or 8 while all keys have that size and there are no rules. Otherwise zero.
  std::size_t integer_bytes_ = 0;
  /// For each id, its integer, or else 16 bytes that hold the key or its place in `long_keys_`.
  Buffer keys_;
  Buffer long_keys_;
  /// One of these two is in use.
  Buffer buckets_;
  Buffer index_;
};

}  // namespace relight::engine
