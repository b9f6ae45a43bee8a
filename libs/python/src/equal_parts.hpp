#pragma once

#include "interpreter.hpp"

namespace relight::python {

/// A new `persistent_id` for the pickler of one record. For a string or a tuple it gives the first
/// that it has met with the same content, and for anything else None. The pickle is then the same
/// whichever of those were one object, which compiled code does not preserve.
py::object new_finder_of_equal_parts();

}  // namespace relight::python
