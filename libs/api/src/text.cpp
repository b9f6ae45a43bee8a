#include "relight/api/text.hpp"

#include <algorithm>
#include <string>

#include <fmt/core.h>

#include "relight/core/error.hpp"
#include "relight/engine/scan.hpp"

namespace relight::detail {
namespace {

std::string excerpt(std::string_view text) {
  constexpr std::size_t max_bytes = 200;
  return fmt::format("\"{}{}\"", text.substr(0, max_bytes), text.size() > max_bytes ? "..." : "");
}

}  // namespace

[[gnu::flatten]] std::uint64_t find_spaces(std::string_view text, std::size_t block) {
  const auto is_space = [](engine::Bytes16 bytes) {
    return (bytes == ' ') | (bytes - '\t' <= '\r' - '\t');
  };
  return engine::match_block(text, block, is_space) | engine::bits_past(text.size() - block);
}

[[gnu::flatten]] std::uint64_t find_bytes(std::string_view text, std::size_t block, char wanted) {
  return engine::match_byte(text, block, wanted);
}

void throw_not_a_number(std::string_view text, std::errc problem) {
  throw FatalError(excerpt(text) + (problem == std::errc::result_out_of_range
                                        ? " is out of range for its type"
                                        : " is not a number of the type asked for"));
}

void throw_field_count(std::string_view line, char separator, std::size_t wanted) {
  throw FatalError(fmt::format("expected {} fields separated by '{}', but found {} in {}", wanted,
                               separator, std::count(line.begin(), line.end(), separator) + 1,
                               excerpt(line)));
}

}  // namespace relight::detail
