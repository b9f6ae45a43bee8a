#pragma once

#include "runtime/code.hpp"

/// The commonest operations that machine code leaves to the runtime. Each tries its commonest
/// cases, which can neither fail nor run Python code, before it pays for the border.
namespace relight::python::runtime {

Value quick_item(Site& site, Value container, Value key) noexcept;
Value quick_attribute(Site& site, Value owner) noexcept;
Value quick_method(Site& site, Value owner) noexcept;
template <bool is_free>
Value quick_variable(Site& site, Value cell) noexcept;
Value quick_iterate(Site& site, Value iterable) noexcept;
Value quick_next(Site& site, Value iterator) noexcept;
Value quick_truth(Site& site, Value value) noexcept;
/// `==`, or else `!=`.
template <bool wants_equal>
Value quick_equality(Site& site, Value a, Value b) noexcept;

}  // namespace relight::python::runtime
