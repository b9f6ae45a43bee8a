#pragma once

#include "runtime/value.hpp"

namespace relight::python::runtime {

/// `a + b` of two settled Counters, native or Python's, whose counts are integers. Declines others.
Value add_counters(Value a, Value b);

}  // namespace relight::python::runtime
