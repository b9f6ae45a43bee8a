#include <algorithm>

#include <simdjson.h>

#include "builtins/format.hpp"
#include "builtins/table.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/text.hpp"

namespace relight::python::runtime {
namespace {

/// The parser keeps several times the size of the largest document.
constexpr std::size_t max_json_bytes = std::size_t{1} << 20;
constexpr int max_json_depth = 100;

/// `is_plain` says that all of its texts are ASCII.
Value from_json(simdjson::dom::element element, bool is_plain, int depth) {
  const auto copy = [=](std::string_view text) {
    return is_plain ? copy_string(Kind::text, text) : copy_text(text);
  };
  using Type = simdjson::dom::element_type;
  switch (element.type()) {
    case Type::STRING:
      return copy(element.get_string().value_unsafe());
    case Type::INT64:
      return integer(element.get_int64().value_unsafe());
    case Type::DOUBLE:
      return real(element.get_double().value_unsafe());
    case Type::BOOL:
      return boolean(element.get_bool().value_unsafe());
    case Type::NULL_VALUE:
      return none;
    case Type::ARRAY: {
      const simdjson::dom::array items = element.get_array().value_unsafe();
      const Value list = new_list(items.size());
      for (const simdjson::dom::element item : items) {
        const Value value =
            depth < max_json_depth ? from_json(item, is_plain, depth + 1) : declined;
        if (value.is(Kind::declined)) return declined;
        append(as<List>(list), value);
      }
      return list;
    }
    case Type::OBJECT: {
      const simdjson::dom::object members = element.get_object().value_unsafe();
      const Value dict = new_dict();
      reserve(as<Dict>(dict), members.size() + 1);
      for (const auto [key, member] : members) {
        const Value value =
            depth < max_json_depth ? from_json(member, is_plain, depth + 1) : declined;
        if (value.is(Kind::declined)) return declined;
        put(as<Dict>(dict), copy(key), value);
      }
      return dict;
    }
    default:
      return declined;
  }
}

/// simdjson refuses what Python takes beyond the standard, such as NaN and large integers.
Value load_json(Value* a) {
  static simdjson::dom::parser& parser = *new simdjson::dom::parser(max_json_bytes);
  const std::string_view text = bytes_of(a[0]);
  if (text.size() > max_json_bytes || text.starts_with("\xEF\xBB\xBF")) return declined;
  std::string& padded = scratch_text();
  padded.append(text).append(simdjson::SIMDJSON_PADDING, ' ');
  simdjson::dom::element root;
  if (parser.parse(padded.data(), text.size(), false).get(root) != simdjson::SUCCESS)
    return declined;
  add_ticks(20 + text.size() / 8);
  return from_json(root, !is_wide(a[0]) && text.find('\\') == text.npos, 0);
}

struct JsonWriter {
  std::string& out;
  bool sorts_keys;
  bool escapes_wide;
  std::string_view between = ", ";
  std::string_view after_key = ": ";

  void write_escape(char32_t unit) const {
    out += "\\u";
    for (int shift = 12; shift >= 0; shift -= 4) out += "0123456789abcdef"[unit >> shift & 15];
  }

  void write_text(std::string_view text) const {
    constexpr std::string_view special = "\"\\\b\f\n\r\t";
    out += '"';
    while (!text.empty()) {
      const auto is_as_it_is = [&](char c) {
        return static_cast<std::uint8_t>(c) >= 127 ? !escapes_wide
                                                   : c >= ' ' && c != '"' && c != '\\';
      };
      const std::size_t run = std::ranges::find_if_not(text, is_as_it_is) - text.begin();
      out += std::exchange(text, text.substr(run)).substr(0, run);
      if (text.empty()) break;
      const std::size_t place = special.find(text[0]);
      const char32_t character = take_character(text);
      if (place != special.npos) {
        out += {'\\', "\"\\bfnrt"[place]};
      } else if (character < 0x10000) {
        write_escape(character);
      } else {
        write_escape(0xD800 | (character - 0x10000) >> 10);
        write_escape(0xDC00 | (character & 0x3FF));
      }
    }
    out += '"';
  }

  bool write_dict(const Dict& dict, int depth) const {
    std::span items(dict.items, dict.size);
    if (!std::ranges::all_of(items, [](const Item& item) { return item.key.is(Kind::text); }))
      return false;
    if (sorts_keys) {
      items = {allocate<Item>(dict.size), dict.size};
      std::copy_n(dict.items, dict.size, items.begin());
      std::ranges::sort(items, {}, [](const Item& item) { return bytes_of(item.key); });
    }
    out += '{';
    for (const Item& item : items) {
      if (&item != items.data()) out += between;
      write_text(bytes_of(item.key));
      out += after_key;
      if (!write(item.value, depth + 1)) return false;
    }
    out += '}';
    return true;
  }

  bool write(Value value, int depth) const {
    value = settled(value);
    if (depth > max_json_depth) return false;
    if (value.is(Kind::dict)) return write_dict(as<Dict>(value), depth);
    if (value.is(Kind::text)) {
      write_text(bytes_of(value));
    } else if (value.kind() < Kind::integer) {
      out += value.is(Kind::none) ? "null" : value.bits != 0 ? "true" : "false";
    } else if (is_sequence(value)) {
      out += '[';
      for (std::string_view before; const Value item : items_of(value)) {
        out += std::exchange(before, between);
        if (!write(item, depth + 1)) return false;
      }
      out += ']';
    } else {
      return is_number(value) && std::isfinite(real_of(value)) && append_repr(out, value);
    }
    return true;
  }
};

Value dump_json(Value* a) {
  JsonWriter writer{scratch_text(), a[1].bits != 0, a[2].is(Kind::absent) || a[2].bits != 0};
  if (a[3].is(Kind::tuple)) {
    const std::span separators = items_of(a[3]);
    if (separators.size() != 2 || !separators[0].is(Kind::text) || !separators[1].is(Kind::text))
      return declined;
    writer.between = bytes_of(separators[0]);
    writer.after_key = bytes_of(separators[1]);
  }
  if (!writer.write(a[0], 0)) return declined;
  add_ticks(40);
  return copy_text(writer.out);
}

}  // namespace

bool is_utf8(std::string_view bytes) { return simdjson::validate_utf8(bytes); }

Rows json_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"json.loads", "json", load_json},
      {"json.dumps", "any, *, sort_keys=bool?, ensure_ascii=bool?, separators=tuple?", dump_json},
  };
  return rows;
}

}  // namespace relight::python::runtime
