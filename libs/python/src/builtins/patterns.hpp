#pragma once

#include "runtime/value.hpp"

/// The functions of `re`, and its matches.
namespace relight::python::runtime {

/// `match[which]`, or else `declined`.
Value group_of(Value match, Value which);

/// `re.Match`.
PyTypeObject* match_type();

}  // namespace relight::python::runtime
