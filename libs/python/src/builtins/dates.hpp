#pragma once

#include "runtime/value.hpp"

namespace relight::python::runtime {

/// `format(date, spec)`, which for an empty text is `str(date)`. Declines all but dates.
Value format_date(Value date, Value spec);

}  // namespace relight::python::runtime
