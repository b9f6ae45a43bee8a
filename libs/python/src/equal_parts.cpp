#include "equal_parts.hpp"

#include <algorithm>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "runtime/boxing.hpp"

namespace relight::python {
namespace {

/// NumPy takes longer bytes for an array's own memory, and writes to them.
constexpr Py_ssize_t max_merged_bytes = 256;

/// Whether it is a short tuple, in which tuples go on for no more than so many levels.
bool is_shallow_tuple(PyObject* part, int levels) {
  if (!PyTuple_CheckExact(part) || Py_SIZE(part) > 16) return false;
  return std::ranges::all_of(
      std::span(PySequence_Fast_ITEMS(part), Py_SIZE(part)), [=](PyObject* item) {
        return !PyTuple_Check(item) || (levels > 0 && is_shallow_tuple(item, levels - 1));
      });
}

py::object copy_of_tuple(PyObject* tuple) {
  py::object copy = own(PyTuple_New(Py_SIZE(tuple)));
  for (Py_ssize_t i = 0; i < Py_SIZE(tuple); ++i)
    PyTuple_SET_ITEM(copy.ptr(), i, Py_NewRef(PyTuple_GET_ITEM(tuple, i)));
  return copy;
}

class EqualParts {
 public:
  /// Null for what keeps its identity.
  PyObject* first_equal(PyObject* part) {
    if (PyUnicode_CheckExact(part) ||
        (PyBytes_CheckExact(part) && Py_SIZE(part) <= max_merged_bytes)) {
      py::object& strings = PyUnicode_CheckExact(part) ? texts_ : bytes_;
      if (!strings) strings = own(PyDict_New());
      PyObject* const first = PyDict_SetDefault(strings.ptr(), part, part);
      return first != nullptr ? first : throw Raised{};
    }
    if (!PyTuple_Check(part)) return nullptr;
    if (const auto met = tuples_met_.find(part); met != tuples_met_.end()) return met->second.first;
    const auto type = PyTuple_CheckExact(part) ? 0 : runtime::class_of_copied_tuple(part);
    if (!type) return nullptr;
    PyObject* const first = tuples_.try_emplace(content_of(part, *type), part).first->second;
    tuples_met_[part] = {first, hold(part)};
    return first;
  }

 private:
  /// The class, and two words for each item: a number, or else an address.
  std::vector<std::uint64_t> content_of(PyObject* tuple, runtime::ClassIndex type) {
    if (Py_EnterRecursiveCall(" while pickling an object") != 0) throw Raised{};
    const std::shared_ptr<void> leave(nullptr, [](void*) { Py_LeaveRecursiveCall(); });
    std::vector<std::uint64_t> content{type};
    for (PyObject* const item : std::span(PySequence_Fast_ITEMS(tuple), Py_SIZE(tuple))) {
      runtime::Value value = runtime::unbox_scalar(item);
      if (!runtime::is_scalar(value)) {
        PyObject* const first = first_equal(item);
        value = runtime::object(first != nullptr ? first : item);
      }
      content.insert(content.end(), {value.head, value.bits});
    }
    return content;
  }

  py::object texts_;
  py::object bytes_;
  boost::unordered_flat_map<std::vector<std::uint64_t>, PyObject*> tuples_;
  /// Each with its first equal, and a reference to itself.
  boost::unordered_flat_map<PyObject*, std::pair<PyObject*, py::object>> tuples_met_;
};

PyObject* find_equal_part(PyObject* state, PyObject* part) {
  return guarded([&] {
    // Writing it again is quicker than looking for it.
    if (is_shallow_tuple(part, 1)) return copy_of_tuple(part);
    auto& parts = *static_cast<EqualParts*>(PyCapsule_GetPointer(state, nullptr));
    PyObject* const first = parts.first_equal(part);
    return hold(first != nullptr ? first : Py_None);
  });
}

}  // namespace

py::object new_finder_of_equal_parts() {
  static PyMethodDef function{"find_equal_part", find_equal_part, METH_O};
  const py::capsule state(new EqualParts,
                          [](void* parts) { delete static_cast<EqualParts*>(parts); });
  return own(PyCFunction_New(&function, state.ptr()));
}

}  // namespace relight::python
