#pragma once

#include <span>

#include "interpreter.hpp"

namespace relight::python {

/// Roughly the heap that these objects take with all that they hold, from a few of them.
std::size_t estimate_bytes(std::span<PyObject* const> objects);

}  // namespace relight::python
