#include "builtins/format.hpp"

#include <charconv>
#include <optional>

#include "builtins/dates.hpp"
#include "builtins/table.hpp"
#include "runtime/fallback.hpp"
#include "runtime/text.hpp"

namespace relight::python::runtime {
namespace {

constexpr int max_printed_depth = 16;
constexpr int max_width = 1000;
constexpr int max_precision = 40;

template <class... How>
void append_chars(std::string& out, How... how) {
  char text[400];
  out.append(text, std::to_chars(text, std::end(text), how...).ptr);
}

void append_real(std::string& out, double number) {
  if (number != 0 && !(std::abs(number) >= 1e-4 && std::abs(number) < 1e16)) {
    return append_chars(out, number, std::chars_format::scientific);
  }
  append_chars(out, number, std::chars_format::fixed);
  if (std::trunc(number) == number) out += ".0";
}

bool append_quoted(std::string& out, std::string_view text) {
  const char quote = text.find('\'') != text.npos && text.find('"') == text.npos ? '"' : '\'';
  out += quote;
  while (!text.empty()) {
    const std::string_view bytes = text.substr(0, size_of_character(text[0]));
    const char32_t character = take_character(text);
    if (character == char32_t(quote) || character == '\\') out += '\\';
    if (character == '\n' || character == '\t') {
      out += character == '\n' ? "\\n" : "\\t";
    } else if ((character >= ' ' && character < 127) || Py_UNICODE_ISPRINTABLE(character) != 0) {
      out += bytes;
    } else {
      return false;
    }
  }
  out += quote;
  return true;
}

/// How to print one value, from either of Python's notations.
struct Spec {
  char fill = ' ';
  /// Zero for the default, and '=' to put the fill after the sign.
  char align = 0;
  char sign = '-';
  bool has_commas = false;
  int width = 0;
  int precision = -1;
  char type = 0;
};

bool take(std::string_view& text, char wanted) {
  const bool found = text.starts_with(wanted);
  text.remove_prefix(found ? 1 : 0);
  return found;
}

/// -1 if there are no digits. Large numbers are capped.
int take_number(std::string_view& text) {
  int number = -1;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1)) {
    number = std::min(10 * std::max(number, 0) + text[0] - '0', 1'000'000);
  }
  return number;
}

std::optional<Spec> parse_spec(std::string_view text) {
  const auto is_align = [&](std::size_t i) {
    return i < text.size() && (text[i] == '<' || text[i] == '>' || text[i] == '^');
  };
  Spec spec;
  if (!is_ascii(text)) return {};
  if (is_align(1)) spec.fill = std::exchange(text, text.substr(1))[0];
  if (is_align(0)) spec.align = std::exchange(text, text.substr(1))[0];
  if (take(text, '+')) spec.sign = '+';
  if (text.starts_with('0')) {
    if (spec.align != 0) return {};
    spec.fill = '0';
    spec.align = '=';
  }
  spec.width = take_number(text);
  spec.has_commas = take(text, ',');
  if (take(text, '.') && (spec.precision = take_number(text)) < 0) return {};
  if (text.size() > 1 || text.starts_with('\0')) return {};
  spec.type = text.empty() ? '\0' : text[0];
  return spec;
}

/// Without its sign.
bool append_magnitude(std::string& out, Value number, const Spec& spec) {
  if (number.is(Kind::integer) && (spec.type == 0 || spec.type == 'd' || spec.type == 'x')) {
    append_chars(out, integer_of(number) < 0 ? -number.bits : number.bits,
                 spec.type == 'x' ? 16 : 10);
    return spec.precision < 0 && !(spec.has_commas && spec.type == 'x');
  }
  const double size = std::abs(real_of(number)) * (spec.type == '%' ? 100 : 1);
  const int precision = spec.precision < 0 ? 6 : spec.precision;
  if (!std::isfinite(size)) return false;
  if (spec.type == 'f' || spec.type == '%') {
    append_chars(out, size, std::chars_format::fixed, precision);
  } else if (spec.type == 'e' || (spec.type == 'g' && precision > 0)) {
    append_chars(out, size,
                 spec.type == 'e' ? std::chars_format::scientific : std::chars_format::general,
                 precision);
  } else if (spec.type == 0 && spec.precision < 0) {
    append_real(out, size);
  } else {
    return false;
  }
  if (spec.type == '%') out += '%';
  return true;
}

/// Pads what has been appended since `start`, of which the digits begin at `digits`.
void pad(std::string& out, std::size_t start, std::size_t digits, const Spec& spec, char align) {
  if (spec.width <= 0) return;
  const auto size = static_cast<int>(count_characters(std::string_view(out).substr(start)));
  const int padding = std::max(spec.width - size, 0);
  if (spec.align != 0) align = spec.align;
  const int before = align == '<' ? 0 : align == '^' ? padding / 2 : padding;
  out.insert(align == '=' ? digits : start, before, spec.fill);
  out.append(padding - before, spec.fill);
}

bool append_formatted(std::string& out, Value value, const Spec& spec) {
  if (spec.width > max_width || spec.precision > max_precision) return false;
  const std::size_t start = out.size();
  if (value.is(Kind::text)) {
    if ((spec.type != 0 && spec.type != 's') || spec.sign != '-' || spec.has_commas ||
        spec.align == '=')
      return false;
    const std::size_t length = std::min<std::size_t>(
        length_of_string(value), spec.precision < 0 ? max_size : spec.precision);
    out += bytes_of(characters_of(value, 0, length));
    pad(out, start, start, spec, '<');
    return true;
  }
  if ((!value.is(Kind::integer) && !value.is(Kind::real)) || (spec.has_commas && spec.align == '='))
    return false;
  if (std::signbit(real_of(value))) {
    out += '-';
  } else if (spec.sign == '+') {
    out += '+';
  }
  const std::size_t digits = out.size();
  if (!append_magnitude(out, value, spec)) return false;
  if (spec.has_commas) {
    std::size_t place = std::min(out.find_first_not_of("0123456789", digits), out.size());
    while (place > digits + 3) out.insert(place -= 3, 1, ',');
  }
  pad(out, start, digits, spec, '>');
  return true;
}

bool append_formatted(std::string& out, Value value, std::string_view spec) {
  if (spec.empty()) return append_str(out, value);
  const std::optional parsed = parse_spec(spec);
  return parsed && append_formatted(out, value, *parsed);
}

/// `text` follows a percent sign.
bool append_percent_field(std::string& out, std::string_view& text, Value value) {
  Spec spec{.align = '>'};
  if (take(text, '-')) {
    spec.align = '<';
  } else if (text.starts_with('0')) {
    spec = {.fill = '0', .align = '='};
  }
  spec.width = take_number(text);
  if (take(text, '.')) spec.precision = std::max(take_number(text), 0);
  if (text.empty()) return false;
  spec.type = std::exchange(text, text.substr(1))[0];
  if (spec.type == 's' || spec.type == 'r') {
    const std::size_t start = out.size();
    if (spec.precision >= 0 || spec.align == '=' || spec.width > max_width) return false;
    if (!(spec.type == 's' ? append_str(out, value) : append_repr(out, value))) return false;
    pad(out, start, start, spec, '>');
    return true;
  }
  if (spec.type == 'i') spec.type = 'd';
  return spec.type != 0 && spec.type != '%' && !value.is(Kind::text) &&
         append_formatted(out, value, spec);
}

/// Absent if there is none. `next` counts automatic fields, and is -1 after a numbered one.
Value field_named(std::string_view name, const Arguments& arguments, int& next) {
  int index = next;
  if (name.empty()) {
    if (next++ < 0) return absent;
  } else if (std::string_view rest = name; (index = take_number(rest)) >= 0) {
    if (!rest.empty() || std::exchange(next, -1) > 0) return absent;
  }
  if (index >= 0)
    return std::uint32_t(index) < arguments.positional() ? arguments.values[index] : absent;
  for (std::uint32_t i = 0; i < arguments.keywords; ++i) {
    if (bytes_of(arguments.names[i]) == name) return arguments.values[arguments.positional() + i];
  }
  return absent;
}

Value format_with_braces(Value text, const Arguments& arguments) {
  std::string& out = scratch_text();
  std::string_view rest = bytes_of(text);
  const auto next_brace = [&] {
    return std::size_t(std::ranges::find_if(rest, [](char c) { return c == '{' || c == '}'; }) -
                       rest.begin());
  };
  int next = 0;
  for (std::size_t place = 0; (place = next_brace()) != rest.size();) {
    const char brace = rest[place];
    out += std::exchange(rest, rest.substr(place + 1)).substr(0, place);
    if (take(rest, brace)) {
      out += brace;
      continue;
    }
    const std::size_t size = next_brace();
    if (brace == '}' || size == rest.size() || rest[size] == '{') return declined;
    const std::string_view field = std::exchange(rest, rest.substr(size + 1)).substr(0, size);
    const std::string_view name = field.substr(0, field.find(':'));
    const bool is_simple = is_ascii(name) && name.find_first_of(".[!") == name.npos;
    const Value value = is_simple ? field_named(name, arguments, next) : absent;
    if (!append_formatted(out, value, field.substr(std::min(name.size() + 1, size))))
      return declined;
  }
  return copy_text(out += rest);
}

}  // namespace

std::string& scratch_text() {
  constexpr std::size_t max_kept_bytes = 1 << 20;
  static std::string& text = *new std::string;
  text.clear();
  if (text.capacity() > max_kept_bytes) text.shrink_to_fit();
  return text;
}

bool append_repr(std::string& out, Value value, int depth) {
  value = settled(value);
  if (class_index(value) != 0 || depth > max_printed_depth) return false;
  const auto append_item = [&](Value item, const char* before) {
    return append_repr(out += before, item, depth + 1);
  };
  switch (value.kind()) {
    case Kind::none:
    case Kind::boolean:
      out += value.is(Kind::none) ? "None" : value.bits != 0 ? "True" : "False";
      return true;
    case Kind::integer:
      append_chars(out, integer_of(value));
      return true;
    case Kind::real:
      append_real(out, real_of(value));
      return true;
    case Kind::text:
      return append_quoted(out, bytes_of(value));
    case Kind::tuple:
    case Kind::list:
      out += value.is(Kind::list) ? '[' : '(';
      for (const char* before = ""; const Value item : items_of(value)) {
        if (!append_item(item, std::exchange(before, ", "))) return false;
      }
      out += value.is(Kind::list) ? "]" : value.size() == 1 ? ",)" : ")";
      return true;
    case Kind::dict:
      out += '{';
      for (const char* before = "";
           const Item& item : std::span(as<Dict>(value).items, as<Dict>(value).size)) {
        if (!append_item(item.key, std::exchange(before, ", ")) || !append_item(item.value, ": "))
          return false;
      }
      out += '}';
      return true;
    default:
      return false;
  }
}

bool append_str(std::string& out, Value value) {
  if (!value.is(Kind::text)) return append_repr(out, value);
  out += bytes_of(value);
  return true;
}

Value str_of(Value value) {
  static constinit Import in_python("builtins", "str");
  if (value.is(Kind::text)) return value;
  if (value.is(Kind::integer)) {
    constexpr std::size_t max_digits = 20;
    char* const text = allocate<char>(max_digits);
    return value_at(Kind::text, text,
                    std::to_chars(text, text + max_digits, integer_of(value)).ptr - text);
  }
  if (const Value date = format_date(value, text_of("")); date.is(Kind::text)) return date;
  std::string& out = scratch_text();
  return append_repr(out, value) ? copy_text(out) : operate_in_python(in_python, {value});
}

Value repr_of(Value value) {
  static constinit Import in_python("builtins", "repr");
  std::string& out = scratch_text();
  return append_repr(out, value) ? copy_text(out) : operate_in_python(in_python, {value});
}

Value ascii_of(Value value) {
  static constinit Import in_python("builtins", "ascii");
  return operate_in_python(in_python, {value});
}

Value format_value(Value value, Value spec) {
  static constinit Import in_python("builtins", "format");
  if (spec.is(Kind::text)) {
    if ((value.is(Kind::text) || value.is(Kind::integer)) && spec.size() == 0) return str_of(value);
    if (const Value date = format_date(value, spec); date.is(Kind::text)) return date;
    if (std::string& out = scratch_text(); append_formatted(out, value, bytes_of(spec)))
      return copy_text(out);
  }
  return operate_in_python(in_python, {value, spec});
}

Value format_with_percent(Value text, Value arguments) {
  std::span values = arguments.is(Kind::tuple) ? items_of(arguments) : std::span(&arguments, 1);
  std::string& out = scratch_text();
  std::string_view rest = bytes_of(text);
  for (std::size_t place = 0; (place = rest.find('%')) != rest.npos;) {
    out += std::exchange(rest, rest.substr(place + 1)).substr(0, place);
    if (take(rest, '%')) {
      out += '%';
    } else if (values.empty() ||
               !append_percent_field(out, rest, std::exchange(values, values.subspan(1))[0])) {
      return declined;
    }
  }
  return values.empty() ? copy_text(out += rest) : declined;
}

Rows format_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"str", "any?", [](Value* a) { return a[0].is(Kind::absent) ? text_of("") : str_of(a[0]); }},
      {"repr", "any", [](Value* a) { return repr_of(a[0]); }},
      {"format", "number|str, spec", [](Value* a) { return format_value(a[0], a[1]); }},
      {"str.format", "template, any..., **",
       [](Value* a) {
         const Value values = a[1];
         const Value names = a[2];
         return format_with_braces(a[0], {items_of(values).data(), values.size() + names.size(),
                                          names.size(), items_of(names).data()});
       }},
  };
  return rows;
}

}  // namespace relight::python::runtime
