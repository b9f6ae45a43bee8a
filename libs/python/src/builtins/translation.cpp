#include <array>
#include <numeric>

#include "builtins/table.hpp"
#include "runtime/boxing.hpp"
#include "runtime/code.hpp"
#include "runtime/dict_changes.hpp"
#include "runtime/python_tables.hpp"
#include "runtime/text.hpp"

/// `str.translate`, by a table that maps ASCII to ASCII or to None, and keeps or deletes the rest.
namespace relight::python::runtime {
namespace {

constexpr std::int8_t deleted = -1;
/// For a character that has not been looked up yet, or that only CPython can replace.
constexpr std::int8_t unread = -2;
using Replacements = std::array<std::int8_t, 128>;

/// `entry_of` gives a character's entry in the table, or absent.
template <class EntryOf>
Value translate_by(Value text, Replacements& replacements, EntryOf entry_of) {
  char* const translated = allocate<char>(text.size());
  std::size_t size = 0;
  for (std::string_view rest = bytes_of(text); !rest.empty();) {
    const auto c = static_cast<std::uint8_t>(rest[0]);
    if (c >= 128) {
      const std::string_view bytes = rest.substr(0, size_of_character(rest[0]));
      const Value found = entry_of(take_character(rest));
      if (!is_unset(found)) return declined;
      if (found.is(Kind::absent)) size += bytes.copy(translated + size, bytes.size());
      continue;
    }
    rest.remove_prefix(1);
    std::int8_t& replacement = replacements[c];
    if (replacement == unread) [[unlikely]] {
      const Value found = entry_of(c);
      if (!is_unset(found) && !(found.is(Kind::integer) && found.bits < 128)) return declined;
      replacement = static_cast<std::int8_t>(found.is(Kind::none)     ? deleted
                                             : found.is(Kind::absent) ? c
                                                                      : integer_of(found));
    }
    translated[size] = replacement;
    size += replacement == deleted ? 0 : 1;
  }
  return is_wide(text) ? text_of({translated, size}) : value_at(Kind::text, translated, size);
}

Value translate_by_dict(Value text, PyObject* dict) {
  static Cache& table = *new Cache;
  static Replacements replacements;
  if (!table.holds(dict)) {
    watch(dict);
    table.set(dict, Py_None);
    replacements.fill(unread);
  }
  return translate_by(text, replacements,
                      [=](char32_t c) { return find_in_python_dict(dict, integer(c)); });
}

Value translate(Value* a) {
  if (!a[1].is(Kind::translation))
    return is_object_of(a[1], PyDict_Type) ? translate_by_dict(a[0], object_of(a[1])) : declined;
  const auto [from, to, dropped] = as<Deferred>(a[1]).parts;
  Replacements replacements;
  std::iota(replacements.begin(), replacements.end(), 0);
  for (std::size_t i = 0; i < from.size(); ++i) replacements[bytes_of(from)[i]] = bytes_of(to)[i];
  for (const char c : bytes_of(dropped)) replacements[c] = deleted;
  return translate_by(a[0], replacements, [](char32_t) { return absent; });
}

/// Many functions make the same table for each record, which takes longer than using it.
Value make_table(Value* a) {
  if (is_wide(a[0]) || is_wide(a[1]) || is_wide(a[2]) || a[0].size() != a[1].size())
    return declined;
  const auto in_python = [](const Deferred& table) {
    const auto [from, to, dropped] = table.parts;
    return own(PyObject_CallMethod(reinterpret_cast<PyObject*>(&PyUnicode_Type), "maketrans", "OOO",
                                   box(from).ptr(), box(to).ptr(), box(dropped).ptr()));
  };
  add_ticks(10);
  const Value dropped = a[2].is(Kind::absent) ? text_of("") : a[2];
  return value_at(Kind::translation, &make(Deferred{{}, in_python, {a[0], a[1], dropped}}));
}

}  // namespace

Rows translation_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"str.translate", "str, translation", translate},
      {"str.maketrans", "str, str, str?", make_table},
  };
  return rows;
}

}  // namespace relight::python::runtime
