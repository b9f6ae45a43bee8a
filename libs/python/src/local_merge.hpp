#pragma once

#include <string_view>
#include <vector>

#include "interpreter.hpp"

/// Merges in the driver what tasks have combined by key, as for countByKey and reduceByKeyLocally.
namespace relight::python {

/// For a task: the entries that PairSink::add_combined() has spooled, as chunks of bytes.
py::object chunks_of_entries(py::handle entries);

/// Fills the empty `dict` with the keys of such chunks, in the order in which they first appear,
/// and with `merge` of each one's values.
void merge_chunks(const std::vector<std::string_view>& chunks, py::handle merge, py::handle dict);

}  // namespace relight::python
