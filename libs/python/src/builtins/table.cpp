#include "builtins/table.hpp"

#include <algorithm>
#include <ranges>

#include "relight/core/error.hpp"
#include "runtime/containers.hpp"
#include "runtime/functions.hpp"
#include "runtime/heap.hpp"
#include "runtime/text.hpp"

namespace relight::python::runtime {
namespace {

// Python's own containers, which are used in place.
constexpr std::uint64_t python_list = std::uint64_t{1} << 40;
constexpr std::uint64_t python_dict = python_list << 1;
constexpr std::uint64_t python_set = python_list << 2;

struct TypeName {
  std::string_view name;
  std::uint64_t bits;
};

/// Several names stand for the same kinds, and differ in the values that the tests try.
constexpr TypeName type_names[] = {
    {"None", bit(Kind::none)},
    {"bool", bit(Kind::boolean)},
    {"int", bit(Kind::integer)},
    {"count", bit(Kind::integer)},
    {"flags", bit(Kind::integer) | bit(Kind::object)},
    {"number", number_kinds},
    {"str", bit(Kind::text)},
    {"numeral", bit(Kind::text)},
    {"spec", bit(Kind::text)},
    {"template", bit(Kind::text)},
    {"regex", bit(Kind::text) | bit(Kind::object)},
    {"replacement", bit(Kind::text)},
    {"json", bit(Kind::text)},
    {"encoding", bit(Kind::text)},
    {"errors", bit(Kind::text)},
    {"timestamp", bit(Kind::text)},
    {"timeformat", bit(Kind::text)},
    {"bytes", bit(Kind::bytes)},
    {"tuple", bit(Kind::tuple)},
    {"Row", bit(Kind::tuple)},
    {"namedtuple", bit(Kind::tuple)},
    {"heap", bit(Kind::list)},
    {"list", bit(Kind::list) | python_list},
    {"dict", bit(Kind::dict) | python_dict},
    {"Counter", bit(Kind::dict) | python_dict},
    {"set", bit(Kind::set) | python_set},
    {"translation", bit(Kind::translation) | python_dict},
    {"match", bit(Kind::match)},
    {"Pattern", bit(Kind::object)},
    {"Random", bit(Kind::object)},
    {"date", bit(Kind::object)},
    {"class", bit(Kind::object)},
    {"any", all_kinds},
    {"iterable", all_kinds},
    {"iterator", bit(Kind::iterator) | bit(Kind::object)},
    {"numbers", all_kinds},
    {"lines", all_kinds},
    {"function", all_kinds},
    {"operator", all_kinds},
};

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::size_t size = std::min(text.find(separator), text.size());
  return std::exchange(text, text.substr(std::min(size + separator.size(), text.size())))
      .substr(0, size);
}

Builtin parse(const BuiltinRow& row) {
  Builtin builtin{&row};
  bool by_name_only = false;
  for (std::string_view list = row.parameters; !list.empty();) {
    std::string_view text = take_until(list, ", ");
    if (text == "*") {
      by_name_only = true;
      continue;
    }
    const std::uint32_t place = builtin.count++;
    RELIGHT_CHECK(place < Builtin::max_parameters);
    if (text.find('=') != std::string_view::npos)
      builtin.names[place] = text_of(take_until(text, "="));
    if (text == "**") {
      builtin.takes_names = true;
      text = "tuple";
    } else if (text.ends_with("...")) {
      builtin.rest = place;
      text = "tuple";
    } else if (!by_name_only) {
      builtin.max_positional = builtin.count;
    }
    if (text.ends_with('?')) builtin.types[place] = bit(Kind::absent);
    for (text = take_until(text, "?"); !text.empty();) {
      const auto* type = std::ranges::find(type_names, take_until(text, "|"), &TypeName::name);
      RELIGHT_CHECK(type != std::end(type_names));
      builtin.types[place] |= type->bits;
    }
  }
  for (std::uint32_t count = builtin.count;; --count) {
    if (count <= builtin.max_positional) builtin.plain_counts |= 1U << count;
    if (count == 0) break;
    const bool is_starred =
        count - 1 == builtin.rest || (builtin.takes_names && count == builtin.count);
    if (!is_starred && (builtin.types[count - 1] & bit(Kind::absent)) == 0) break;
  }
  if (builtin.rest < Builtin::max_parameters && builtin.plain_counts != 0)
    builtin.plain_counts |= ~0U << builtin.max_positional;
  return builtin;
}

std::vector<Builtin>& table() {
  static std::vector<Builtin>& builtins = *[] {
    auto* const all = new std::vector<Builtin>;
    for (const Rows rows :
         {number_builtins(),   text_builtins(),      format_builtins(),     collection_builtins(),
          iterator_builtins(), consumer_builtins(),  sorting_builtins(),    object_builtins(),
          operator_builtins(), itertools_builtins(), pattern_builtins(),    json_builtins(),
          csv_builtins(),      date_builtins(),      random_builtins(),     translation_builtins(),
          grouping_builtins(), heap_builtins(),      statistics_builtins(), counter_builtins()}) {
      for (const BuiltinRow& row : rows) all->push_back(parse(row));
    }
    return all;
  }();
  return builtins;
}

/// Binds the arguments after the first `given`.
bool bind_others(const Builtin& builtin, const Arguments& arguments, std::uint32_t given,
                 Value* values) {
  if (builtin.rest < Builtin::max_parameters) {
    values[builtin.rest] =
        value_at(Kind::tuple, arguments.values + given, arguments.positional() - given);
  } else if (given < arguments.positional()) {
    return false;
  }
  if (builtin.takes_names)
    values[builtin.count - 1] = value_at(Kind::tuple, arguments.names, arguments.keywords);
  return builtin.takes_names || arguments.keywords == 0 ||
         bind_keywords(arguments, {builtin.names, builtin.count}, 0, values, absent);
}

bool is_of_types(Value value, std::uint64_t types) {
  if ((bit(value.kind()) & types) != 0) return true;
  if (!value.is(Kind::object)) return false;
  PyObject* const held = object_of(value);
  return ((types & python_list) != 0 && PyList_CheckExact(held)) ||
         ((types & python_dict) != 0 && is_plain_python_dict(value)) ||
         ((types & python_set) != 0 && PyAnySet_CheckExact(held));
}

}  // namespace

const std::vector<Builtin>& all_builtins() { return table(); }

const Builtin* builtin_named(std::string_view name, PyObject* callable) {
  for (Builtin& builtin : table()) {
    if (builtin.row->name != name) continue;
    if (builtin.descriptor == nullptr && Py_IS_TYPE(callable, &PyMethodDescr_Type)) {
      builtin.descriptor = Py_NewRef(callable);
    }
    return &builtin;
  }
  return nullptr;
}

bool fits_python_containers(const Builtin& builtin, const Value* settled, std::uint32_t count) {
  for (std::uint32_t i = 0; i < std::min(count, builtin.max_positional); ++i) {
    if (!is_of_types(settled[i], builtin.types[i])) return false;
  }
  return (builtin.plain_counts >> count & 1) != 0;
}

Value call_builtin(const Builtin& builtin, const Arguments& arguments) {
  const std::uint32_t given = std::min(arguments.positional(), builtin.max_positional);
  Value values[Builtin::max_parameters];
  for (std::uint32_t i = 0; i < builtin.count; ++i) {
    values[i] = i < given ? arguments.values[i] : absent;
  }
  if ((given < arguments.count || builtin.rest < Builtin::max_parameters) &&
      !bind_others(builtin, arguments, given, values)) {
    return declined;
  }
  for (std::uint32_t i = 0; i < builtin.count; ++i) {
    if (values[i].kind() >= Kind::list) values[i] = settled(values[i]);
    if (!is_of_types(values[i], builtin.types[i])) return declined;
  }
  const Value result = builtin.row->run(values);
  if (result.is(Kind::declined)) [[unlikely]] {
    std::copy_n(values, given, arguments.values);
  } else {
    ++heap::hot.ticks;
  }
  return result;
}

}  // namespace relight::python::runtime
