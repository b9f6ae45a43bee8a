#pragma once

#include <cstdint>

#include "interpreter.hpp"

/// The steps that count, or that pair records by their positions.
namespace relight::python {

/// `count` numbers from `first` on, `stride` apart. All must fit.
py::object iterate_range(std::int64_t first, std::int64_t stride, std::uint64_t count);
/// Pairs the records with `first`, `first + stride` and so on.
py::object number_records(std::int64_t first, std::int64_t stride, py::handle records);
/// Pairs the records of both. Raises a ValueError that names `partition` if one has more.
py::object zip_records(py::handle left, py::handle right, std::uint32_t partition);

}  // namespace relight::python
