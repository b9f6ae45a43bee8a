#pragma once

#include <optional>

#include "runtime/heap.hpp"

/// Converts between Values and Python objects.
namespace relight::python::runtime {

/// A list, a dict or anything else that can change stays tied to its object: see Boxable.
py::object box(Value value);

py::object box_long_argument(Value string);
/// The same for the argument of a call. A loop may pass one long string again and again.
inline py::object box_argument(Value value) {
  constexpr std::size_t quick_to_copy = 1024;
  return is_string(value) && value.size() > quick_to_copy ? box_long_argument(value) : box(value);
}

/// The same for a key that is about to be hashed. Short texts are mostly found in a cache, with
/// their hash.
py::object box_key(Value key);

/// Numbers, strings and small tuples become native. Anything else stays an object, which is used
/// in place, so that compiled code sees all that Python code does to it.
Value unbox_any(PyObject* held);
/// Declines all but a float.
inline Value unbox_real(PyObject* held) {
  return PyFloat_CheckExact(held) ? real(PyFloat_AS_DOUBLE(held)) : declined;
}
inline Value unbox(py::handle held) {
  const Value number = unbox_real(held.ptr());
  return number.is(Kind::real) ? number : unbox_any(held.ptr());
}
/// Takes a new reference from the C API, or null for an error.
Value unbox_result(PyObject* result);
/// The same for what a source or a generator has yielded, which is not null.
Value unbox_item(PyObject* item);

/// What unbox() gives, if that needs no memory: it then only borrows the object. Otherwise absent.
Value unbox_in_place(PyObject* held);
/// The rest: whether unbox() copies a tuple, and its class then; or the UTF-8 that it copies of a
/// text, which the object keeps.
std::optional<ClassIndex> class_of_copied_tuple(PyObject* held);
std::string_view wide_text_of(PyObject* held);

/// The Value of a constant, outside the heap. It and the object last as long as the process.
Value permanent(PyObject* constant);

/// Keeps the Python object of a Value that only borrows it.
[[gnu::always_inline]] inline Value kept(Value value) {
  if (value.is(Kind::object)) keep(Py_NewRef(object_of(value)));
  return value;
}

}  // namespace relight::python::runtime
