#pragma once

#include <string_view>
#include <utility>

#include <Python.h>

#include "relight/worker/python_layout.hpp"

namespace relight::python {

/// The code object of the step that is running as native code, which has no frame; or null.
inline constinit PyObject* running_compiled = nullptr;

/// Sets that for as long as it exists.
class RunningCompiled {
 public:
  explicit RunningCompiled(PyObject* code) : outer_(std::exchange(running_compiled, code)) {}
  RunningCompiled(const RunningCompiled&) = delete;
  RunningCompiled& operator=(const RunningCompiled&) = delete;
  ~RunningCompiled() { running_compiled = outer_; }

 private:
  PyObject* outer_;
};

/// Of the calling thread. `package` is the folder of Relight's own modules.
worker::PythonLayout stack_layout(std::string_view package);

}  // namespace relight::python
