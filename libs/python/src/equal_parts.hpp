#pragma once

#include "interpreter.hpp"

namespace relight::python {

/// A new `persistent_id` for the pickler of one record. For a text, short bytes or a tuple it gives
/// the first that it has met with the same content, or a new copy; for anything else None. The
/// pickle is then the same whichever of those were one object, which compiled code does not
/// preserve.
py::object new_finder_of_equal_parts();

}  // namespace relight::python
