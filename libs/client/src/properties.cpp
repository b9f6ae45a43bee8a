// The syntax of java.util.Properties, in UTF-8, as Spark reads it.
#include <algorithm>

#include <boost/algorithm/string/trim.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <fmt/core.h>

#include "relight/client/submit_flags.hpp"
#include "relight/core/error.hpp"
#include "relight/core/text.hpp"

namespace relight::client {
namespace {

constexpr std::string_view property_blanks = " \t\f";

void skip_any_of(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// Without its indentation and its end, which is LF, CRLF or CR.
std::string_view take_property_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  skip_any_of(line, property_blanks);
  return line;
}

bool is_continued(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

/// Takes a run of \uXXXX escapes, since two of them may make one character.
std::string take_unicode_escapes(std::string_view& text) {
  std::u16string units;
  for (; text.starts_with("\\u"); text.remove_prefix(unicode_escape_size)) {
    const std::optional unit = unicode_escape(text);
    if (!unit) throw Error("\\u needs four hexadecimal digits; write a backslash as \\\\");
    units += *unit;
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

/// Takes the text up to the first of `stops` that is not escaped.
std::string take_unescaped(std::string_view& text, std::string_view stops) {
  std::string plain;
  while (!text.empty() && stops.find(text.front()) == std::string_view::npos) {
    if (text.starts_with("\\u")) {
      plain += take_unicode_escapes(text);
    } else if (text.front() == '\\' && text.size() > 1) {
      const std::size_t control = std::string_view{"tnrf"}.find(text[1]);
      plain += control == std::string_view::npos ? text[1] : "\t\n\r\f"[control];
      text.remove_prefix(2);
    } else {
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  return plain;
}

void add_property(SparkConf& conf, std::string_view line) {
  const std::string name = take_unescaped(line, "=: \t\f");
  // Anything else would lose a setting without a word, as in a file with commas for separators.
  const auto is_plain = [](unsigned char c) { return c > ' ' && c < 127 && c != '='; };
  if (name.empty() || !std::ranges::all_of(name, is_plain) ||
      name.find_first_of(",;\"'<{") != std::string::npos) {
    throw Error("expected the name of a setting, then a blank or = and its value");
  }
  skip_any_of(line, property_blanks);
  if (line.starts_with('=') || line.starts_with(':')) line.remove_prefix(1);
  skip_any_of(line, property_blanks);
  conf[name] = boost::trim_right_copy_if(take_unescaped(line, ""), [](char c) {
    return property_blanks.find(c) != std::string_view::npos;
  });
}

}  // namespace

SparkConf parse_properties(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(path + " is binary or UTF-16; save it as UTF-8 text");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  SparkConf conf;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string line{take_property_line(text)};
    if (line.empty() || line.starts_with('#') || line.starts_with('!')) continue;
    for (; is_continued(line); ++number) {
      line.pop_back();
      line += take_property_line(text);
    }
    try {
      add_property(conf, line);
    } catch (const Error& error) {
      throw Error(fmt::format("{}, line {}: {}", path, number, error.what()));
    }
  }
  return conf;
}

}  // namespace relight::client
