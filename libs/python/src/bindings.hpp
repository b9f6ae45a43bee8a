#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "interpreter.hpp"
#include "relight/core/ids.hpp"
#include "running_task.hpp"

/// The parts of the module `relight._native`, which _native.pyi describes.
namespace relight::python {

using TaskClass = py::class_<RunningTask, TaskPtr>;

void bind_driver(py::module_& module);
void bind_spark_settings(py::module_& module);
void bind_planning(py::module_& module);
TaskClass bind_worker(py::module_& module);
void bind_steps(py::module_& module);
void bind_columns(py::module_& module);
void bind_files(py::module_& module, TaskClass& task);
void bind_partitions(py::module_& module, TaskClass& task);

/// In Python, a blob's id is its bytes.
py::object blob_id_to_python(const BlobId& id);
BlobId blob_id_from_python(std::string_view bytes);

}  // namespace relight::python
