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

Value unbox_long_integer(PyObject* held);
/// Of a float or of an integer below 2^60. It makes no call, and is absent for anything else.
[[gnu::always_inline]] inline Value unbox_number(PyObject* held) {
  if (PyFloat_CheckExact(held))
    return std::isnan(PyFloat_AS_DOUBLE(held)) ? absent : real(PyFloat_AS_DOUBLE(held));
  if (!PyLong_CheckExact(held)) return absent;
#if PY_VERSION_HEX >= 0x030C0000
  const _PyLongValue& parts = reinterpret_cast<PyLongObject*>(held)->long_value;
  const std::size_t count = parts.lv_tag >> _PyLong_NON_SIZE_BITS;
  const std::int64_t sign = 1 - static_cast<std::int64_t>(parts.lv_tag & _PyLong_SIGN_MASK);
  const digit* const digits = parts.ob_digit;
#else
  const std::size_t count = std::abs(Py_SIZE(held));
  const std::int64_t sign = int{Py_SIZE(held) > 0} - int{Py_SIZE(held) < 0};
  const digit* const digits = reinterpret_cast<PyLongObject*>(held)->ob_digit;
#endif
  if (count > 2) return absent;
  return integer(sign * (digits[0] | (count == 2 ? std::int64_t{digits[1]} << PyLong_SHIFT : 0)));
}
/// Absent unless it becomes a number or None.
[[gnu::always_inline]] inline Value unbox_scalar(PyObject* held) {
  if (const Value number = unbox_number(held); is_scalar(number)) return number;
  if (PyLong_CheckExact(held)) return unbox_long_integer(held);
  return PyBool_Check(held) ? boolean(held == Py_True) : held == Py_None ? none : absent;
}
inline Value unbox(py::handle held) {
  const Value number = unbox_number(held.ptr());
  return is_scalar(number) ? number : unbox_any(held.ptr());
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
