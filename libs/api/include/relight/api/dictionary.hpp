#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "relight/engine/key_table.hpp"

/// A columnar file keeps each distinct text of a column once, in a dictionary, and the views in its
/// records point there. A view's address then tells its text, so a key need be hashed only once.
namespace relight::detail {

/// A source's promise that `bytes` stay as they are for as long as this exists.
class Dictionary {
 public:
  /// The one of this thread that holds the address, if any.
  static const Dictionary* around(const char* address);

  explicit Dictionary(std::string_view bytes);
  Dictionary(const Dictionary&) = delete;
  Dictionary& operator=(const Dictionary&) = delete;
  ~Dictionary();

  const std::string_view bytes;
  /// Differs from that of an earlier dictionary at the same address. It is never zero.
  const std::uint64_t serial;
};

/// The ids that a KeyTable has given to the texts of one Dictionary.
class DictionaryIds {
 public:
  struct Known {
    /// Zero if no text has been seen to start here.
    std::uint32_t size_plus_one = 0;
    engine::KeyId id = 0;
  };

  /// One for each byte of the dictionary. Null if it is too large for that to pay.
  Known* of(const Dictionary& dictionary);
  /// Call it when the table is emptied.
  void clear() { serial_ = 0; }

 private:
  std::vector<Known> known_;
  std::uint64_t serial_ = 0;
};

}  // namespace relight::detail
