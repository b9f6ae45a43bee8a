#pragma once

#include "runtime/code.hpp"

namespace relight::python::runtime {

/// For a call of a built-in that does so little that the way to it would take longer: a function
/// that has its commonest case, and goes to KnownCall::otherwise for the rest. Null for any other.
Run quick_call_for(const KnownCall& known);

}  // namespace relight::python::runtime
