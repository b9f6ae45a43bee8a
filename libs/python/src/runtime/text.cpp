#include "runtime/text.hpp"

#include "relight/engine/scan.hpp"
#include "runtime/boxing.hpp"
#include "runtime/containers.hpp"

namespace relight::python::runtime {
namespace {

/// Calls `visit` with the place of each bit that `marks_of` gives for a block of the bytes, until
/// that returns false.
template <class Marks, class Visit>
[[gnu::always_inline]] inline void for_each_marked(std::string_view bytes, Marks marks_of,
                                                   Visit visit) {
  for (std::size_t block = 0; block < bytes.size(); block += 64) {
    for (std::uint64_t marks = marks_of(block); marks != 0; marks &= marks - 1) {
      if (!visit(block + std::countr_zero(marks))) return;
    }
  }
}

/// Gathers the parts of a string, from left to right.
class Parts {
 public:
  Parts(Value string, std::int64_t max_splits)
      : string_(string),
        max_splits_(max_splits),
        list_(new_list(std::min<std::size_t>(string.size() / 4 + 2, 32))) {}

  /// Ends a part at a separator. Returns false, and does nothing, if there are enough parts.
  [[gnu::always_inline]] bool cut(std::size_t place, std::size_t separator_size) {
    if (as<List>(list_).size == max_splits_) return false;
    append(as<List>(list_), substring(string_, {bytes_of(string_).data() + start, place - start}));
    start = place + separator_size;
    return true;
  }
  /// The same, but leaves out an empty part.
  [[gnu::always_inline]] bool cut_word(std::size_t place, std::size_t separator_size) {
    if (place > start) return cut(place, separator_size);
    start = place + separator_size;
    return true;
  }
  Value finish(bool with_last) {
    if (with_last) append(as<List>(list_), substring(string_, bytes_of(string_).substr(start)));
    add_ticks(as<List>(list_).size / 2);
    return list_;
  }

  std::size_t start = 0;

 private:
  Value string_;
  std::int64_t max_splits_;
  Value list_;
};

Value split_at_spaces(Value string, std::int64_t max_splits) {
  const std::string_view bytes = bytes_of(string);
  Parts parts(string, max_splits);
  if (is_wide(string)) {
    for (std::string_view rest = bytes; !rest.empty();) {
      const std::size_t place = bytes.size() - rest.size();
      const bool found = is_space(take_character(rest), Kind::text);
      if (found && !parts.cut_word(place, bytes.size() - rest.size() - place)) break;
    }
  } else {
    const std::uint8_t first_space = string.is(Kind::text) ? 0x1C : ' ';
    const auto are_spaces = [=](engine::Bytes16 some) {
      return ((some >= first_space) & (some <= ' ')) | (some - '\t' <= '\r' - '\t');
    };
    const auto marks_of = [&](std::size_t block) {
      return engine::match_block(bytes, block, are_spaces) &
             ~engine::bits_past(bytes.size() - block);
    };
    for_each_marked(bytes, marks_of, [&](std::size_t place) { return parts.cut_word(place, 1); });
  }
  return parts.finish(parts.start < bytes.size());
}

/// The common case of split_at(), in which each part is simply a view.
[[gnu::flatten]] Value split_into_views(Value string, char separator) {
  const std::string_view bytes = bytes_of(string);
  std::uint64_t marks = engine::match_byte(bytes, 0, separator);
  const Value parts = new_list(bytes.size() <= 16 ? 10 : 22);
  List& list = as<List>(parts);
  Value* next = list.items;
  std::size_t start = 0;
  const auto cut = [&](std::size_t place) {
    if (next == list.items + list.capacity) [[unlikely]] {
      list.size = list.capacity;
      reserve(list, list.size + std::size_t{1});
      next = list.items + list.size;
    }
    *next++ = value_at(string.kind(), bytes.data() + start, place - start);
    start = place + 1;
  };
  for (std::size_t block = 0;; marks = engine::match_byte(bytes, block, separator)) {
    for (; marks != 0; marks &= marks - 1) cut(block + std::countr_zero(marks));
    if ((block += 64) >= bytes.size()) break;
  }
  cut(bytes.size());
  add_ticks((list.size = next - list.items) / 2);
  return parts;
}

Value split_at(Value string, std::string_view separator, std::int64_t max_splits) {
  if (separator.size() == 1 && max_splits < 0 && !is_wide(string) && !heap::hot.is_crowded)
    return split_into_views(string, separator[0]);
  const std::string_view bytes = bytes_of(string);
  Parts parts(string, max_splits);
  for (std::size_t place = 0; (place = find_bytes(bytes, separator, parts.start)) != bytes.npos;) {
    if (!parts.cut(place, separator.size())) break;
  }
  return parts.finish(true);
}

}  // namespace

Value unusual_substring(Value string, std::string_view part) {
  if (heap::hot.is_crowded && 2 * part.size() < string.size())
    part = bytes_of(copy_string(Kind::bytes, part));
  return is_wide(string) ? text_of(part) : value_at(string.kind(), part.data(), part.size());
}

Value decode_wide_text(std::string_view bytes, const char* errors) {
  if (bytes.size() <= max_wide_bytes && is_utf8(bytes)) return copy_text(bytes);
  return unbox_result(new_text(bytes, errors).release().ptr());
}

char32_t take_character(std::string_view& utf8) {
  const std::size_t size = size_of_character(utf8[0]);
  char32_t character = static_cast<std::uint8_t>(utf8[0]) & (size == 1 ? 0x7F : 0xFF >> (size + 1));
  for (std::size_t i = 1; i < size; ++i) character = character << 6 | (utf8[i] & 0x3F);
  utf8.remove_prefix(size);
  return character;
}

std::size_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

Value characters_of(Value string, std::size_t first, std::size_t count) {
  const std::string_view bytes = bytes_of(string);
  if (!is_wide(string)) return substring(string, {bytes.data() + first, count});
  const auto skip = [&](std::size_t offset, std::size_t characters) {
    for (; characters > 0; --characters) offset += size_of_character(bytes[offset]);
    return offset;
  };
  const std::size_t start = skip(0, first);
  return substring(string, bytes.substr(start, skip(start, count) - start));
}

bool is_space(char32_t character, Kind kind) {
  if (kind == Kind::text) return Py_UNICODE_ISSPACE(character) != 0;
  return character == ' ' || (character >= '\t' && character <= '\r');
}

Value join_parts(Value separator, std::span<const Value> parts) {
  std::size_t size = parts.empty() ? 0 : separator.size() * (parts.size() - 1);
  std::uint64_t heads = parts.size() > 1 ? separator.head : 0;
  for (const Value part : parts) {
    if (part.kind() != separator.kind()) return declined;
    size += part.size();
    heads |= part.head;
  }
  if (size > max_size) return declined;
  char* const joined = allocate<char>(size);
  char* next = joined;
  for (const Value& part : parts) {
    if (&part != parts.data()) next = engine::copy_bytes(next, bytes_of(separator));
    next = engine::copy_bytes(next, bytes_of(part));
  }
  return {value_at(separator.kind(), joined, size).head | (heads & wide),
          value_at(Kind::text, joined).bits};
}

Value split(Value string, Value separator, std::int64_t max_splits) {
  if (is_unset(separator)) return split_at_spaces(string, max_splits);
  const bool fits = separator.kind() == string.kind() && separator.size() > 0;
  return fits ? split_at(string, bytes_of(separator), max_splits) : declined;
}

}  // namespace relight::python::runtime
