#pragma once

#include "runtime/code.hpp"

namespace relight::python::runtime {

/// So many variables after a call's arguments are free too.
inline constexpr std::uint32_t max_filled_in = 4;

/// Makes the call of an instruction. The arguments follow `given[0]`, which is the object of a
/// callee that needs_self, and otherwise free. The site's detail has the names of keywords.
///
/// The first call in a task gives the site a function that is made for its callee, and that comes
/// back here for any other.
[[gnu::noinline]] Value call_at(Site& site, Value callee, Value* given) noexcept;

}  // namespace relight::python::runtime
