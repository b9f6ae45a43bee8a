#include "table.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

namespace relight::cli {

void print_table(const Table& table) {
  std::vector<std::size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += row[i] + std::string(widths[i] - row[i].size() + 2, ' ');
    }
    std::ranges::replace_if(line, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

void print_json(const nlohmann::json& value) {
  fmt::print("{}\n", value.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::string format_time(std::uint64_t millis_since_1970) {
  return fmt::format("{:%F %T}",
                     fmt::localtime(static_cast<std::time_t>(millis_since_1970 / 1000)));
}

void print_lines(std::string_view prefix, std::string_view text) {
  while (!text.empty()) {
    std::string line{text.substr(0, text.find('\n'))};
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    std::ranges::replace_if(
        line, [](unsigned char c) { return c != '\t' && std::iscntrl(c) != 0; }, ' ');
    fmt::print("{}{}\n", prefix, line);
  }
}

}  // namespace relight::cli
