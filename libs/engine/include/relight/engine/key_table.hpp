#pragma once

#include <cstdint>
#include <span>

#include "relight/engine/entry.hpp"

namespace relight::engine {

using KeyId = std::uint32_t;

/// Numbers distinct keys from 0, in the order they first appear. Keys of up to 11 bytes lie in the
/// slots themselves, and slots are fetched many at a time, so a lookup seldom waits for memory.
class KeyTable {
 public:
  explicit KeyTable(const KeyRules* rules = nullptr) : rules_(rules) {}

  /// Writes the id of each entry's key to `ids`, adding copies of the keys that are new.
  void intern(std::span<const Entry> entries, KeyId* ids);

  /// As it first appeared. Valid until the table changes.
  std::string_view key(KeyId id) const;
  KeyId size() const { return size_; }
  /// The most heap it takes while `more` keys are added.
  std::size_t bytes(std::size_t more) const;
  /// Frees its memory.
  void clear() { *this = KeyTable(rules_); }

 private:
  struct Slot;

  bool must_grow(std::size_t more) const;
  void grow();
  bool is_long_key(KeyId id, std::string_view other) const;
  void add(Slot& slot, const Slot& probe, std::string_view key);

  const KeyRules* rules_;
  KeyId size_ = 0;
  unsigned slot_bits_ = 0;
  Buffer slots_;
  /// A Slot for each id: the key itself, or where it is in `long_keys_`.
  Buffer keys_;
  Buffer long_keys_;
};

}  // namespace relight::engine
