#include "runtime/statements.hpp"

#include <algorithm>

#include "runtime/attributes.hpp"
#include "runtime/boxing.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/items.hpp"
#include "runtime/iterators.hpp"
#include "runtime/text.hpp"

namespace relight::python::runtime {
namespace {

/// Takes over a reference, or null for None.
Value as_object(PyObject* owned) {
  if (owned == nullptr) return none;
  keep(owned);
  return owned == Py_None ? none : object(owned);
}

}  // namespace

Value build_set(Site&, std::span<Value> members) {
  const Value set = new_dict(Kind::set);
  for (const Value member : members) ok(add_to_set(set, member));
  return set;
}

Value build_dict(Site& site, std::span<Value> keys_and_values) {
  const Value dict = new_dict();
  Dict& native = as<Dict>(dict);
  reserve(native, keys_and_values.size() / 2 + 1);
  if (site.detail == Py_True) {
    for (std::size_t i = 0; i < keys_and_values.size(); i += 2) {
      add_new_key(native, {keys_and_values[i], keys_and_values[i + 1]});
    }
    return dict;
  }
  for (std::size_t i = 0; i < keys_and_values.size(); i += 2) {
    ok(store_item(dict, keys_and_values[i], keys_and_values[i + 1]));
  }
  return dict;
}

Value build_string(Site&, std::span<Value> parts) {
  const Value joined = join_parts(text_of(""), parts);
  if (!joined.is(Kind::declined)) return joined;
  return unbox_result(PyUnicode_Join(box(text_of("")).ptr(), box(new_tuple(parts)).ptr()));
}

Value add_starred_to_list(Value list, Value iterable) {
  static constinit Import in_python(fallbacks_module, "list_extend");
  if (!is_iterable(settled(iterable))) return call_fallback(in_python.get(), {list, iterable});
  extend_list(list, iterable);
  return none;
}

Value add_starred_to_set(Value set, Value iterable) {
  static constinit Import in_python(fallbacks_module, "update");
  return call_fallback(in_python.get(), {set, iterable});
}

Value add_starred_to_dict(Value dict, Value mapping) {
  static constinit Import in_python(fallbacks_module, "dict_update");
  return update_dict(dict, mapping) ? none : call_fallback(in_python.get(), {dict, mapping});
}

Value merge_keywords(Site&, std::span<Value> operands) {
  static constinit Import in_python(fallbacks_module, "merge_keywords");
  const Value keywords = settled(operands[1]);
  if (const Value more = new_dict(); keywords.is(Kind::dict) && update_dict(more, operands[2])) {
    const auto is_new = [&](const Item& item) {
      return find(as<Dict>(keywords), item.key) == nullptr;
    };
    if (std::ranges::all_of(std::span(as<Dict>(more).items, as<Dict>(more).size), is_new)) {
      update_dict(keywords, more);
      return none;
    }
  }
  return call_fallback(in_python.get(), operands);
}

Value fail_as_unbound(Site& site, Value) {
  static constinit Import in_python(fallbacks_module, "unbound_local");
  return call_fallback(in_python.get(), {site.detail_value});
}

template <bool is_free>
Value load_variable(Site& site, Value cell) {
  static constinit Import unbound_free(fallbacks_module, "unbound_free");
  const Value content = load_cell(site, cell);
  if (!content.is(Kind::absent)) return content;
  return is_free ? call_fallback(unbound_free.get(), {site.detail_value})
                 : fail_as_unbound(site, content);
}
template Value load_variable<false>(Site&, Value);
template Value load_variable<true>(Site&, Value);

Value store_cell(Value cell, Value content) {
  if (cell = settled(cell); !cell.is(Kind::cell)) {
    return PyCell_Set(object_of(cell), box(content).ptr()) < 0 ? error : none;
  }
  as<Cell>(cell).content = content;
  return none;
}

Value import_module(Site& site, std::span<Value> operands) {
  const Value globals = operands[0];
  if (site.task.value.holds(object_of(globals))) return site.task.value.get();
  const py::object function = import_from("builtins", "__import__");
  const std::uint64_t cost = fallbacks.cost;
  const Value module = ok(
      call_fallback(function.ptr(), {site.detail_value, globals, none, operands[2], operands[1]}));
  if (!PyCFunction_Check(function.ptr())) return module;
  fallbacks.cost = cost;  // The interpreter would have paid this for every record.
  return site.use_in_task().value.set(object_of(globals), box(module).ptr());
}

Value import_name(Site& site, Value module) {
  static constinit Import importer(fallbacks_module, "importer");
  const Value found = load_attribute(site, module);
  if (!found.is(Kind::error) || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return found;
  PyErr_Clear();
  return call_fallback(python::call(importer.get(), py::handle(site.detail)).ptr(), {module});
}

Value make_function(Site& site, Value code, Value globals) {
  if (site.inner == nullptr && (site.inner = code_of(object_of(code))) == nullptr) {
    return unbox_result(PyFunction_New(object_of(code), object_of(globals)));
  }
  if (!site.inner->task.globals) site.inner->use_in_task().globals = hold(object_of(globals));
  return value_at(Kind::closure, &make(Closure{{}, site.inner, kept(globals)}));
}

Value set_defaults(Value function, Value defaults) {
  if (function.is(Kind::closure)) {
    as<Closure>(function).defaults = defaults;
  } else {
    checked(PyFunction_SetDefaults(object_of(function), box(defaults).ptr()));
  }
  return function;
}

Value set_cells(Value function, Value cells) {
  if (function.is(Kind::closure)) {
    // Those of a Python function are only borrowed from it.
    for (const Value cell : items_of(as<Closure>(function).cells = cells)) kept(cell);
  } else {
    checked(PyFunction_SetClosure(object_of(function), box(cells).ptr()));
  }
  return function;
}

Value raise_exception(Site&, std::span<Value> exception_and_cause) {
  static constinit Import in_python(fallbacks_module, "raise_exception");
  return call_fallback(in_python.get(), exception_and_cause);
}

Value raise_again(Site& site) noexcept {
  const Value exception = as_object(PyErr_GetHandledException());
  if (!exception.is(Kind::none)) return reraise(site, exception);
  PyErr_SetString(PyExc_RuntimeError, "No active exception to reraise");
  add_to_traceback(site);
  return error;
}

Value reraise(Site&, Value exception) noexcept { return restore_exception(object_of(exception)); }

Value catch_exception(Site&) noexcept { return as_object(take_exception().release().ptr()); }

Value enter_except(Site&, Value exception) noexcept {
  // Only this frame's part of the thread's state is saved, as the interpreter does it.
  PyObject*& handled = PyThreadState_Get()->exc_info->exc_value;
  return as_object(std::exchange(handled, Py_NewRef(object_of(exception))));
}

Value leave_except(Site&, Value earlier) noexcept {
  PyErr_SetHandledException(earlier.is(Kind::none) ? nullptr : object_of(earlier));
  return none;
}

Value exception_matches(Value exception, Value classes) {
  static constinit Import in_python(fallbacks_module, "exception_matches");
  bool matches = false;
  for (const Value each : classes.is(Kind::tuple) ? items_of(classes) : std::span(&classes, 1)) {
    if (!each.is(Kind::object) || !PyExceptionClass_Check(object_of(each))) {
      return call_fallback(in_python.get(), {classes});
    }
    matches = matches || PyErr_GivenExceptionMatches(object_of(exception), object_of(each)) != 0;
  }
  return boolean(matches);
}

}  // namespace relight::python::runtime
