#pragma once

#include "interpreter.hpp"

namespace relight::python {

/// Whether the value is made only of numbers, strings, tuples, lists, dicts and sets, and holds
/// none of the latter twice. The Encoder then makes as true a copy of it as pickle does, far
/// sooner.
bool is_unshared_data(py::handle value);

}  // namespace relight::python
