#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/heap.hpp"

/// The table of the calls that the runtime makes without CPython. The manual's list of them and
/// the differential tests are made from it.
namespace relight::python::runtime {

struct BuiltinRow {
  /// As relight._compiler.objects.name_of() gives it.
  const char* name;
  /// The native case, such as "str, sep=str|None?, maxsplit=int?". A parameter has a name if it
  /// can be given by one, then its types, then `?` if it is optional or `...` if it takes all the
  /// rest as a tuple. After `*`, parameters are given only by name. A last `**` takes the names of
  /// all keyword arguments as a tuple; their values lie after the items of `...`. The types are
  /// those of `type_names` in table.cpp, and the tests have awkward values for each.
  const char* parameters;
  /// Takes a settled or absent Value for each parameter. It may decline only while it has done
  /// nothing, except for replacing a positional argument that it has used up by its items.
  Value (*run)(Value* arguments);
};

/// The parts of the table, each beside its code.
using Rows = std::span<const BuiltinRow>;
Rows collection_builtins();
Rows consumer_builtins();
Rows counter_builtins();
Rows csv_builtins();
Rows date_builtins();
Rows format_builtins();
Rows grouping_builtins();
Rows heap_builtins();
Rows iterator_builtins();
Rows itertools_builtins();
Rows json_builtins();
Rows number_builtins();
Rows object_builtins();
Rows operator_builtins();
Rows pattern_builtins();
Rows random_builtins();
Rows sorting_builtins();
Rows statistics_builtins();
Rows text_builtins();
Rows translation_builtins();

/// A row, ready for calls.
struct Builtin {
  static constexpr std::size_t max_parameters = 5;

  const BuiltinRow* row = nullptr;
  std::uint32_t count = 0;
  std::uint32_t max_positional = 0;
  /// The parameter that takes the rest, or else `max_parameters`.
  std::uint32_t rest = max_parameters;
  bool takes_names = false;
  /// Has the bit of each count of positional arguments that leaves only optional ones out.
  std::uint32_t plain_counts = 0;
  std::uint64_t types[max_parameters] = {};
  /// None for those without one.
  Value names[max_parameters] = {};
  /// Of a method, once it has been met.
  PyObject* descriptor = nullptr;
};

const std::vector<Builtin>& all_builtins();

/// Null if the table lacks it. `callable` is what has that name.
const Builtin* builtin_named(std::string_view name, PyObject* callable);

/// Declines arguments that the row does not list.
Value call_builtin(const Builtin& builtin, const Arguments& arguments);

/// Whether the row takes `count` positional arguments, of which some are Python's own containers.
bool fits_python_containers(const Builtin& builtin, const Value* settled, std::uint32_t count);

/// As call_builtin(), for a call that has `count` positional arguments and no others.
template <std::uint32_t count>
[[gnu::always_inline]] inline Value call_builtin(const Builtin& builtin, Value* arguments) {
  Value values[Builtin::max_parameters] = {absent, absent, absent, absent, absent};
  std::uint64_t fits = builtin.plain_counts >> count;
  const std::uint32_t given = std::min(count, builtin.max_positional);
  for (std::uint32_t i = 0; i < count && i < given; ++i) {
    values[i] = settled(arguments[i]);
    fits &= builtin.types[i] >> static_cast<int>(values[i].kind());
  }
  if ((fits & 1) == 0 && !fits_python_containers(builtin, values, count)) return declined;
  if (builtin.rest < Builtin::max_parameters) {
    if (builtin.takes_names) values[builtin.count - 1] = value_at(Kind::tuple, arguments);
    values[builtin.rest] = value_at(Kind::tuple, arguments + given, count - given);
  }
  const Value result = builtin.row->run(values);
  ++heap::hot.ticks;
  if (result.is(Kind::declined)) [[unlikely]] {
    for (std::uint32_t i = 0; i < given; ++i) arguments[i] = values[i];
  }
  return result;
}

}  // namespace relight::python::runtime
