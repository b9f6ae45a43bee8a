#pragma once

#include "runtime/value.hpp"

/// Lookups in Python's own dicts and sets, such as a broadcast table. One that many records consult
/// and none changes gets a native index, which saves making, hashing and comparing objects.
///
/// A key must satisfy is_plain_key().
namespace relight::python::runtime {

/// The value, or `absent`.
Value find_in_python_dict(PyObject* dict, Value key);
bool is_in_python_dict(PyObject* dict, Value key);
void store_in_python_dict(PyObject* dict, Value key, Value value);

bool is_in_python_set(PyObject* set, Value member);
void add_to_python_set(PyObject* set, Value member);

/// An index keeps its table alive. This hands those that nothing else holds to keep().
void drop_indexes_of_dead_tables();
void forget_python_tables();

}  // namespace relight::python::runtime
