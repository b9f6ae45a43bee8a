#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace relight {

/// State machines are handed a Time; only shells read the Clock.
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

inline constexpr std::uint64_t KiB = 1024;
inline constexpr std::uint64_t MiB = 1024 * KiB;
inline constexpr std::uint64_t GiB = 1024 * MiB;

/// Reads "512MiB", "1.5G", "64k" or "1000". Every prefix is a power of 1024, as in Spark.
std::uint64_t parse_bytes(std::string_view text);
/// Reads "250ms", "1.5s", "10m" or "2h". A bare number is seconds.
Duration parse_duration(std::string_view text);

/// For people: "1.5 GiB", "250 ms". The parsers read these too.
std::string format_bytes(std::uint64_t bytes);
std::string format_duration(Duration duration);

inline std::uint64_t to_micros(Duration duration) {
  return std::chrono::duration_cast<std::chrono::microseconds>(duration).count();
}

}  // namespace relight
