#pragma once

#include <algorithm>
#include <charconv>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

#include <boost/locale/utf.hpp>

namespace relight {

inline std::string_view trimmed(std::string_view text, std::string_view blanks = " \t") {
  const auto is_blank = [=](char c) { return std::ranges::count(blanks, c) > 0; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// It encodes half a surrogate pair as it would a character.
inline void append_utf8(std::string& out, char32_t character) {
  boost::locale::utf::utf_traits<char>::encode(character, std::back_inserter(out));
}

inline constexpr std::size_t unicode_escape_size = 6;

/// The UTF-16 unit of the "\uXXXX" that `text` starts with, if it does.
inline std::optional<char16_t> unicode_escape(std::string_view text) {
  if (!text.starts_with("\\u") || text.size() < unicode_escape_size) return {};
  const char* const end = text.data() + unicode_escape_size;
  std::uint16_t unit = 0;
  if (std::from_chars(text.data() + 2, end, unit, 16).ptr != end) return {};
  return unit;
}

/// The character of a surrogate pair, if the two are one.
inline std::optional<char32_t> joined_surrogates(char16_t high, char16_t low) {
  if ((high & 0xFC00) != 0xD800 || (low & 0xFC00) != 0xDC00) return {};
  return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
}

}  // namespace relight
