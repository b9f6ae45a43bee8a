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

/// `body` takes the site if it wants it, and then as many operands as it has parameters.
template <auto body>
[[gnu::noinline]] Value with_operands(Site& site, Value a, Value b) noexcept {
  return at_site(site, [=, &site] {
    if constexpr (std::invocable<decltype(body), Site&, Value, Value>) {
      return body(site, a, b);
    } else if constexpr (std::invocable<decltype(body), Site&, Value>) {
      return body(site, a);
    } else if constexpr (std::invocable<decltype(body), Value, Value>) {
      return body(a, b);
    } else {
      return body(a);
    }
  });
}

}  // namespace relight::python::runtime
