#pragma once

#include <array>
#include <cstdint>

#include "interpreter.hpp"

/// Random samples. They draw the numbers that PySpark's samplers draw from `random.Random`.
namespace relight::python {

/// The state of a `random.Random`: its words, and the place of the next.
using RandomState = std::array<std::uint32_t, 625>;

/// The records whose draws are at least `low` and below `high`.
py::object sample_between(double low, double high, const RandomState& state, py::handle records);
/// Each record `mean` times on average.
py::object sample_repeating(double mean, const RandomState& state, py::handle records);
/// Each pair with the probability `fractions[key]`; with `repeating`, that many times on average.
py::object sample_by_key(bool repeating, py::handle fractions, const RandomState& state,
                         py::handle pairs);

}  // namespace relight::python
