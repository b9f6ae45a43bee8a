#pragma once

#include "runtime/boxing.hpp"

/// Values of Python's tuples and wide texts that last as long as the task. Unboxing copies those,
/// which would be slow for one that many records read, such as a global.
namespace relight::python::runtime {

/// A Value that stays valid while the object is alive and the task runs. Absent if there is no room
/// for one, or if it would keep alive what may have to be dropped on time.
Value unbox_outside_heap(PyObject* held);

/// The same, but it keeps a text alive too, and is absent for what stays an object.
Value unbox_for_task(PyObject* held);

Value unbox_shared_tuple(PyObject* tuple);
/// As unbox(), for a part of a Python object that may well be read again.
inline Value unbox_shared(PyObject* held) {
  if (const Value number = unbox_real(held); number.is(Kind::real)) return number;
  if (PyList_CheckExact(held) || PyDict_CheckExact(held)) return kept(object(held));
  return PyTuple_Check(held) ? unbox_shared_tuple(held) : unbox_any(held);
}

void forget_lasting_values();

}  // namespace relight::python::runtime
