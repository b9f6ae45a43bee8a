#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace relight::cli {

/// Rows of cells; the first is the heading.
using Table = std::vector<std::vector<std::string>>;

/// In aligned columns on standard output. Control characters in a cell are shown as spaces.
void print_table(const Table& table);

/// Users' text, line by line behind `prefix`. Control characters but tabs are shown as spaces.
void print_lines(std::string_view prefix, std::string_view text);

/// Indented, on standard output. Bytes that are not UTF-8 are replaced.
void print_json(const nlohmann::json& value);

/// As in "2027-01-31 14:05:09", in local time.
std::string format_time(std::uint64_t millis_since_1970);

}  // namespace relight::cli
