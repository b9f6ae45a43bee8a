#pragma once

#include <cstdint>
#include <string_view>

/// Reads the commonest spellings of numbers, several times as fast as std::from_chars.
namespace relight::engine {

/// The value of 1 to 16 decimal digits. Anything else gives -1.
std::int64_t short_decimal(std::string_view text);

/// Reads a number such as 12 or -12.5, if it has so few digits that one division gives the nearest
/// value. Otherwise it returns false.
bool read_short_fraction(std::string_view text, double& number);
bool read_short_fraction(std::string_view text, float& number);

}  // namespace relight::engine
