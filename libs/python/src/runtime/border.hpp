#pragma once

#include "runtime/code.hpp"

namespace relight::python::runtime {

/// The border between machine code and C++, which no C++ exception may cross.
template <class Body>
[[gnu::always_inline]] inline Value at_site(Site& site, Body body) noexcept {
  fallbacks.site = &site;
  try {
    if (const Value result = body(); !result.is(Kind::error)) [[likely]]
      return result;
  } catch (...) {
    raise_any_in_python();
  }
  add_to_traceback(site);
  return error;
}

}  // namespace relight::python::runtime
