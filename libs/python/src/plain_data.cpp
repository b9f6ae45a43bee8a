#include "plain_data.hpp"

#include "codec.hpp"

namespace relight::python {
namespace {

class DataWalk {
 public:
  bool accepts(PyObject* value, int depth) {
    const PyTypeObject* const type = Py_TYPE(value);
    if (type == &PyLong_Type || type == &PyFloat_Type || type == &PyBool_Type || value == Py_None)
      return true;
    // CPython has only one of each of the shortest, however they are made.
    if (type == &PyUnicode_Type) return PyUnicode_GET_LENGTH(value) <= 1 || is_new(value);
    if (type == &PyBytes_Type) return Py_SIZE(value) <= 1 || is_new(value);
    if (type == &PyTuple_Type && Py_SIZE(value) == 0) return true;
    if (depth >= max_encoded_depth || !is_new(value)) return false;
    if (type == &PyTuple_Type || type == &PyList_Type) {
      return std::ranges::all_of(std::span(PySequence_Fast_ITEMS(value), Py_SIZE(value)),
                                 [&](PyObject* item) { return accepts(item, depth + 1); });
    }
    if (type == &PyDict_Type) return accepts_dict(value, depth);
    return type == &PySet_Type && accepts_set(value, depth);
  }

 private:
  bool is_new(PyObject* value) { return Py_REFCNT(value) == 1 || seen_.insert(value).second; }

  bool accepts_dict(PyObject* dict, int depth) {
    PyObject* key = nullptr;
    PyObject* item = nullptr;
    for (Py_ssize_t place = 0; PyDict_Next(dict, &place, &key, &item) != 0;) {
      if (!accepts(key, depth + 1) || !accepts(item, depth + 1)) return false;
    }
    return true;
  }

  bool accepts_set(PyObject* set, int depth) {
    const py::object members = own(PyObject_GetIter(set));
    while (PyObject* const member = PyIter_Next(members.ptr())) {
      Py_DECREF(member);  // The set still holds it, and is_new() counts the references.
      if (!accepts(member, depth + 1)) return false;
    }
    return true;
  }

  boost::unordered_flat_set<PyObject*> seen_;
};

}  // namespace

bool is_unshared_data(py::handle value) { return DataWalk().accepts(value.ptr(), 0); }

}  // namespace relight::python
