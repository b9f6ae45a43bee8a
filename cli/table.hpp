#pragma once

#include <string>
#include <vector>

namespace relight::cli {

/// Rows of cells; the first is the heading.
using Table = std::vector<std::vector<std::string>>;

/// In aligned columns on standard output. Control characters in a cell are shown as spaces.
void print_table(const Table& table);

}  // namespace relight::cli
