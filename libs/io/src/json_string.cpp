#include "json_string.hpp"

#include <cstring>

#include "relight/core/text.hpp"

namespace relight::io {
namespace {

std::optional<char16_t> escape_at(const char* text) {
  return unicode_escape({text, strnlen(text, unicode_escape_size)});
}

}  // namespace

std::optional<std::string> unescape_with_surrogates(const char* text) {
  constexpr std::string_view letters = "\"\\/bfnrt";
  constexpr std::string_view meanings = "\"\\/\b\f\n\r\t";
  std::string out;
  while (*text != '"') {
    if (*text != '\\') {
      out += *text++;
    } else if (const std::size_t index = letters.find(text[1]); index < letters.size()) {
      out += meanings[index];
      text += 2;
    } else if (const std::optional unit = escape_at(text)) {
      const std::optional pair =
          joined_surrogates(*unit, escape_at(text += unicode_escape_size).value_or(0));
      append_utf8(out, pair.value_or(*unit));
      text += pair ? unicode_escape_size : 0;
    } else {
      return std::nullopt;
    }
  }
  return out;
}

unsigned leading_surrogate(std::string_view text) {
  if (text.size() < 3 || text[0] != '\xed' || (text[1] & 0xe0) != 0xa0 ||
      (text[2] & 0xc0) != 0x80) {
    return 0;
  }
  return 0xd000 | (text[1] & 0x3f) << 6 | (text[2] & 0x3f);
}

}  // namespace relight::io
