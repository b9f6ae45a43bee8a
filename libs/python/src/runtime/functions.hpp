#pragma once

#include "runtime/code.hpp"
#include "runtime/heap.hpp"

/// Enters compiled functions and generators. Each call here declines before it has done anything,
/// if the function is not compiled or the arguments do not fit it.
namespace relight::python::runtime {

/// `code` is that of the Python `function`.
Value call_function(Code& code, PyObject* function, const Arguments& arguments);
Value call_closure(Value closure, const Arguments& arguments);

extern const IteratorType generator_iterator;
/// Fills `room` with a generator's next items, as far as the first that is `end` or is not of the
/// `kinds`. Returns where they stop.
Value* run_ahead(Value generator, std::span<Value> room, Kinds kinds);

/// `__init__` and so on.
enum class Special : std::uint8_t { init, call, iter, len };
/// Null unless the class defines it in Python.
PyObject* special_method(PyTypeObject* type, Special which);
Value call_special_method(Value self, Special which, const Arguments& arguments = {});

/// Puts each keyword argument at the place of its name, from `first` on, which must be absent so
/// far. Others go to the dict `rest`, unless that is absent. Returns whether all have found a
/// place.
bool bind_keywords(const Arguments& arguments, std::span<const Value> names, std::size_t first,
                   Value* places, Value rest);

/// Deeper calls go through the interpreter, which then enforces its own limit on recursion.
inline constexpr int max_call_depth = 48;
inline constinit int call_depth = 0;

/// Does the accounts of a call from machine code straight to machine code.
template <class Call>
[[gnu::always_inline]] inline Value nested(Call call) {
  if (call_depth >= max_call_depth) return declined;
  tick();
  ++call_depth;
  const Value result = call();
  --call_depth;
  return result;
}

}  // namespace relight::python::runtime
