#pragma once

#include <array>
#include <initializer_list>

#include "runtime/value.hpp"

/// Calls from compiled code into CPython.
namespace relight::python::runtime {

struct Site;

struct Fallbacks {
  /// Rises whenever Python code may have run. What was read from Python's variables, attributes and
  /// classes holds only until then.
  std::uint64_t epoch = 1;
  /// Roughly how much time calls into CPython have lost against interpreting, in ticks' gains.
  std::uint64_t cost = 0;
  /// The instruction that is running, and the last one that has called into CPython. May be null.
  Site* site = nullptr;
  const Site* last = nullptr;
  /// Whether a call has given an object that acts when it is dropped, which happens later here.
  bool met_finalizer = false;
};
inline constinit Fallbacks fallbacks;

inline void python_has_run() { ++fallbacks.epoch; }

/// An attribute of a module, imported when it is first needed and then kept for good.
class Import {
 public:
  constexpr Import(const char* module, const char* name) : module_(module), name_(name) {}

  PyObject* get() const {
    if (object_ == nullptr) [[unlikely]]
      object_ = import_from(module_, name_).release().ptr();
    return object_;
  }

 private:
  const char* module_;
  const char* name_;
  mutable PyObject* object_ = nullptr;
};

inline constexpr const char* fallbacks_module = "relight._compiler.fallbacks";
inline constinit Import python_builtins("builtins", "__dict__");

/// Some of the types whose Shape is plain for good.
inline const PyTypeObject*& known_plain_type(const PyTypeObject* type) {
  static constinit std::array<const PyTypeObject*, 64> types{};
  return types[place_by_address(type, 6)];
}
bool is_plain_otherwise(Value value, int depth);
/// Whether operations on it run no code of the user's.
inline bool is_plain(Value value) {
  if (value.kind() < Kind::tuple) return true;
  const PyTypeObject* const type = value.is(Kind::object) ? Py_TYPE(object_of(value)) : nullptr;
  return (type != nullptr && known_plain_type(type) == type) || is_plain_otherwise(value, 0);
}

/// Has CPython make a call. `is_plain_function` says that it runs no code of the user's if its
/// arguments are plain, which makes it cheaper.
Value call_python(PyObject* function, const Arguments& arguments, bool is_plain_function);

/// Has CPython do an operation, by a built-in function such as `operator.add`.
Value operate_in_python(const Import& function, std::initializer_list<Value> operands);

/// Calls a function of relight._compiler.fallbacks, or a built-in that stands for a statement.
Value call_fallback(PyObject* function, std::span<const Value> operands);
inline Value call_fallback(PyObject* function, std::initializer_list<Value> operands) {
  return call_fallback(function, std::span(operands.begin(), operands.size()));
}

/// Takes the pending exception, with its traceback.
py::object take_exception();
/// Makes it pending again, without a word in its traceback or context.
Value restore_exception(py::handle exception);
/// Adds the site's line to the traceback of the pending exception.
void add_to_traceback(const Site& site) noexcept;

}  // namespace relight::python::runtime
