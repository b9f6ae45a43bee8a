#pragma once

#include <string_view>

#include <Python.h>

#include "relight/worker/python_layout.hpp"

namespace relight::python {

/// The code object of the step that is running as native code, which has no frame; or null.
inline constinit PyObject* running_compiled = nullptr;

/// Of the calling thread. `package` is the folder of Relight's own modules.
worker::PythonLayout stack_layout(std::string_view package);

}  // namespace relight::python
