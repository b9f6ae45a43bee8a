#include "relight/core/units.hpp"

#include <array>
#include <charconv>
#include <optional>
#include <span>

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/core.h>

#include "relight/core/error.hpp"

namespace relight {
namespace {

struct Unit {
  std::string_view name;
  double size;
};

constexpr double TiB = 1024.0 * GiB;
constexpr std::array<Unit, 5> byte_units{
    {{"B", 1}, {"KiB", KiB}, {"MiB", MiB}, {"GiB", GiB}, {"TiB", TiB}}};
constexpr std::array<Unit, 6> time_units{
    {{"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}}};

std::string lower_case(std::string_view text) {
  return boost::to_lower_copy(std::string{text}, std::locale::classic());
}

/// The number that `text` starts with, times `size_of` the rest in lower case.
template <class SizeOf>
std::optional<double> parse_quantity(std::string_view text, SizeOf size_of) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  std::string_view unit{rest, text.end()};
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  const std::optional<double> size = size_of(lower_case(unit));
  if (error != std::errc{} || !size) return std::nullopt;
  const double quantity = number * *size;
  return quantity >= 0 && quantity < 9e18 ? std::optional{quantity} : std::nullopt;
}

std::string format_quantity(double quantity, std::span<const Unit> units) {
  const Unit* fitting = units.data();
  for (const Unit& unit : units) {
    if (quantity >= unit.size) fitting = &unit;
  }
  const double number = quantity / fitting->size;
  return fmt::format("{:.{}g} {}", number, number < 999.5 ? 3 : 6, fitting->name);
}

}  // namespace

std::uint64_t parse_bytes(std::string_view text) {
  const auto bytes = parse_quantity(text, [](const std::string& given) -> std::optional<double> {
    if (given.empty()) return 1;
    for (const Unit& unit : byte_units) {
      const std::string name = lower_case(unit.name);
      if (name.starts_with(given) || given == name.substr(0, 1) + "b") return unit.size;
    }
    return std::nullopt;
  });
  if (!bytes) throw Error(fmt::format("'{}' is not a size such as 512MiB or 2GiB", text));
  return static_cast<std::uint64_t>(*bytes);
}

Duration parse_duration(std::string_view text) {
  const auto nanos = parse_quantity(text, [](const std::string& given) -> std::optional<double> {
    const std::string name = given.empty() ? "s" : given == "m" ? "min" : given;
    for (const Unit& unit : time_units) {
      if (unit.name == name) return unit.size;
    }
    return std::nullopt;
  });
  if (!nanos) throw Error(fmt::format("'{}' is not a duration such as 250ms or 10s", text));
  return std::chrono::nanoseconds{static_cast<std::int64_t>(*nanos)};
}

std::string format_bytes(std::uint64_t bytes) {
  return format_quantity(static_cast<double>(bytes), byte_units);
}

std::string format_duration(Duration duration) {
  return format_quantity(std::chrono::duration<double, std::nano>(duration).count(), time_units);
}

}  // namespace relight
