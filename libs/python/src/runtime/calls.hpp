#pragma once

#include <array>

#include "builtins/table.hpp"
#include "runtime/functions.hpp"
#include "runtime/heap.hpp"

/// Calls of any Value, natively where that is possible.
namespace relight::python::runtime {

Value call_with(Value function, const Arguments& arguments);

template <class... Values>
Value invoke(Value function, Values... values) {
  std::array<Value, sizeof...(values)> array{values...};
  return call_with(function, {array.data(), sizeof...(values)});
}

/// `function(*positional, **keywords)`. `keywords` may be absent.
Value call_starred(Value function, Value positional, Value keywords);

/// What a function, a method descriptor or a class is to the runtime.
struct Callee {
  const Builtin* builtin = nullptr;
  /// Of a function that may be compiled. If it has a `builtin` too, that is tried first.
  Code* code = nullptr;
  /// As call_python() takes it.
  bool is_plain = false;
  /// Whether it is a class or an itemgetter that is called natively.
  bool is_native = false;
};
Callee identify(PyObject* callable);
/// Whether it is one of those, and not such a thing as a bound method or a partial.
bool is_identifiable(PyObject* callable);

/// Null unless the function is one of the table, and is not bound to an object.
const Builtin* unbound_builtin(Value function);

/// The Python function that calling `callable` leads to, as that of a partial or a method, or else
/// the built-in or the class that it leads to.
PyObject* innermost(PyObject* callable);

/// The object of a method that is written in C, or null.
PyObject* self_of(PyObject* callable);

/// An instance of a class whose Shape is `named_tuple`. Declines arguments that do not fit.
Value make_named_tuple(ClassIndex type, const Arguments& arguments);
/// Returns the instance, given what its `__init__` has returned.
Value initialised(Value instance, Value result);

/// Has CPython call a function that has just declined.
Value call_after_all(Value function, const Arguments& arguments);

/// `method`, which needs_self, as an attribute of `self`.
Value bind_method(Value method, Value self);

void forget_callees();

}  // namespace relight::python::runtime
