#pragma once

#include <cstdint>
#include <span>

#include "relight/engine/entry.hpp"

namespace relight::engine {

using KeyId = std::uint32_t;

/// An array by id that the caller is about to use, so that its elements are fetched ahead too.
struct ById {
  const void* first = nullptr;
  std::size_t stride = 0;
};

/// Numbers distinct keys from 0, in the order they first appear. Keys of up to 11 bytes lie in the
/// slots themselves, and slots are fetched well ahead, so a lookup seldom waits for memory. While
/// the keys are integers that lie close above zero, as ids do, they index an array instead.
class KeyTable {
 public:
  explicit KeyTable(const KeyRules* rules = nullptr) : rules_(rules) {}

  /// Writes the id of each entry's key to `ids`, adding copies of the keys that are new.
  void intern(std::span<const Entry> entries, KeyId* ids, ById next_used = {});

  /// As it first appeared. Valid until the table changes.
  std::string_view key(KeyId id) const;
  KeyId size() const { return size_; }
  /// While the keys index an array, its length; otherwise zero.
  std::size_t dense_limit() const { return index_.size() / sizeof(KeyId); }
  /// Roughly the most heap it takes while `more` keys are added.
  std::size_t bytes(std::size_t more) const;
  /// Frees its memory.
  void clear() { *this = KeyTable(rules_); }

 private:
  struct Slot;

  /// Returns how many it did: it stops at a key that the array has no place for.
  template <class Integer>
  std::size_t intern_indexed(std::span<const Entry> entries, KeyId* ids, ById next_used);
  void intern_hashed(std::span<const Entry> entries, KeyId* ids, ById next_used);
  KeyId add(const Slot& probe, std::string_view key);
  bool is_long_key(KeyId id, std::string_view other) const;

  bool lacks_slots(std::size_t more) const;
  /// Makes room for `coming`, in whichever form suits the keys.
  void rebuild(std::span<const Entry> coming);
  /// The length of an array for all keys, or zero if they are not dense integers of one size.
  std::size_t index_length(std::span<const Entry> coming) const;

  const KeyRules* rules_;
  KeyId size_ = 0;
  /// The hashed form.
  Buffer slots_;
  /// The other form: for each integer of `integer_bytes_`, its id plus one.
  Buffer index_;
  std::size_t integer_bytes_ = 0;
  /// A Slot for each id: the key itself, or where it is in `long_keys_`.
  Buffer keys_;
  Buffer long_keys_;
};

}  // namespace relight::engine
