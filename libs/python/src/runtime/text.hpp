#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "relight/engine/buffer.hpp"
#include "runtime/heap.hpp"

/// Texts and bytes, which are views.
namespace relight::python::runtime {

/// A longer text that is not ASCII stays a Python object, where indexing it takes constant time.
inline constexpr std::size_t max_wide_bytes = 4096;

inline bool is_ascii(std::string_view bytes) {
  std::uint64_t seen = 0;
  const auto add = [&](std::size_t offset) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + offset, sizeof word);
    seen |= word;
  };
  if (bytes.size() < 4) {
    for (const char c : bytes) seen |= static_cast<std::uint8_t>(c);
  } else if (bytes.size() < 8) {
    std::uint32_t halves[2];
    std::memcpy(&halves[0], bytes.data(), 4);
    std::memcpy(&halves[1], bytes.end() - 4, 4);
    seen = halves[0] | halves[1];
  } else {
    for (std::size_t offset = 0; offset + 8 < bytes.size(); offset += 8) add(offset);
    add(bytes.size() - 8);
  }
  return (seen & 0x8080808080808080) == 0;
}

/// A view of valid UTF-8.
inline Value text_of(std::string_view utf8) {
  const Value text = value_at(Kind::text, utf8.data(), utf8.size());
  return {text.head | (is_ascii(utf8) ? std::uint64_t{0} : wide), text.bits};
}

inline Value copy_string(Kind kind, std::string_view bytes) {
  if (bytes.size() > max_size) throw std::bad_alloc();
  char* const copy = allocate<char>(bytes.size());
  engine::copy_bytes(copy, bytes);
  return value_at(kind, copy, bytes.size());
}

/// It keeps no longer text alive.
inline Value ascii_character(char character) {
  static constexpr auto all = [] {
    std::array<char, 128> characters{};
    std::iota(characters.begin(), characters.end(), 0);
    return characters;
  }();
  return value_at(Kind::text, all.data() + character, 1);
}

Value unusual_substring(Value string, std::string_view part);
/// A part of `string` that starts and ends between characters. It is mostly a view.
[[gnu::always_inline]] inline Value substring(Value string, std::string_view part) {
  if (heap::hot.is_crowded || is_wide(string)) [[unlikely]]
    return unusual_substring(string, part);
  return value_at(string.kind(), part.data(), part.size());
}

/// A copy of valid UTF-8.
[[gnu::always_inline]] inline Value copy_text(std::string_view utf8) {
  const Value text = copy_string(Kind::text, utf8);
  return {text.head | (is_ascii(utf8) ? std::uint64_t{0} : wide), text.bits};
}

bool is_utf8(std::string_view bytes);
Value decode_wide_text(std::string_view bytes, const char* errors);
/// As `bytes.decode("utf-8", errors)`.
inline Value decode_text(std::string_view bytes, const char* errors) {
  return is_ascii(bytes) ? copy_string(Kind::text, bytes) : decode_wide_text(bytes, errors);
}

/// In bytes, given its first.
constexpr std::size_t size_of_character(char lead) {
  return std::max(1, std::countl_one(static_cast<std::uint8_t>(lead)));
}
/// Takes the first character off a text.
char32_t take_character(std::string_view& utf8);

std::size_t count_characters(std::string_view utf8);
inline std::size_t length_of_string(Value string) {
  return is_wide(string) ? count_characters(bytes_of(string)) : string.size();
}
/// `string[first : first + count]`, which must be in range.
Value characters_of(Value string, std::size_t first, std::size_t count);

inline std::size_t find_bytes(std::string_view bytes, std::string_view part, std::size_t from = 0) {
  // Where the first byte is common, searching for it alone would take quadratic time.
  constexpr std::size_t short_part = 32;
  if (part.size() == 1) return bytes.find(part[0], from);
  if (part.size() <= short_part) return bytes.find(part, from);
  const void* const found =
      memmem(bytes.data() + from, bytes.size() - from, part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - bytes.data();
}

/// `string.split(separator, max_splits)`. The separator may be None.
Value split(Value string, Value separator, std::int64_t max_splits);
/// `separator.join(parts)`. Declines parts of another kind.
Value join_parts(Value separator, std::span<const Value> parts);
/// Whether the character is white space to a text, or else to bytes.
bool is_space(char32_t character, Kind kind);

}  // namespace relight::python::runtime
