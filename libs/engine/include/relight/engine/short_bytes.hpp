#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace relight::engine {

/// Up to 12 bytes as little-endian numbers, padded with zeros.
struct ShortBytes {
  std::uint64_t low;
  std::uint32_t high;
};

/// How load_short() puts together the bytes of one length.
struct ShortLoad {
  /// The offsets of the second and the third load of four bytes. They overlap where they must.
  std::uint8_t second;
  std::uint8_t third;
  /// Takes from the third load what belongs in `high`.
  std::uint8_t third_shift;
  /// For fewer than four bytes, which are loaded one by one.
  std::uint32_t tiny_mask;
  /// Moves the second load to its place.
  std::uint64_t second_factor;
};

inline constexpr auto short_loads = [] {
  std::array<ShortLoad, 13> loads{};
  for (int size = 0; size <= 12; ++size) {
    ShortLoad& load = loads[size];
    load.second = static_cast<std::uint8_t>(std::clamp(size - 4, 0, 4));
    load.third = static_cast<std::uint8_t>(std::max(size - 4, 0));
    load.third_shift = static_cast<std::uint8_t>(8 * std::min(12 - size, 4));
    load.tiny_mask = size < 4 ? (1U << 8 * size) - 1 : 0;
    load.second_factor = std::uint64_t{1} << 8 * load.second;
  }
  return loads;
}();

inline std::uint64_t load_four(const char* bytes) {
  std::uint32_t four = 0;
  std::memcpy(&four, bytes, sizeof four);
  return four;
}

/// As load_short(), and quicker, for 4 to 12 bytes.
inline ShortBytes load_four_to_twelve(const char* bytes, std::size_t size) {
  const ShortLoad& load = short_loads[size];
  return {load_four(bytes) | load_four(bytes + load.second) * load.second_factor,
          static_cast<std::uint32_t>(load_four(bytes + load.third) >> load.third_shift)};
}

/// The first, the middle and the last of `bytes`, which is all of them if there are one to three.
inline std::uint32_t load_three(std::string_view bytes) {
  const auto* const each = reinterpret_cast<const unsigned char*>(bytes.data());
  return each[0] | each[bytes.size() / 2] << 8 | each[bytes.size() - 1] << 16;
}

/// `bytes` has at most 12. It reads nothing outside them, and does not branch on their number,
/// which for words cannot be predicted.
inline ShortBytes load_short(std::string_view bytes) {
  const std::size_t size = bytes.size();
  if (size == 0) [[unlikely]]
    return {};
  static constexpr char zeros[4]{};
  const char* const sources[]{zeros, bytes.data()};
  ShortBytes loaded = load_four_to_twelve(sources[size >= 4], size);
  loaded.low |= load_three(bytes) & short_loads[size].tiny_mask;
  return loaded;
}

}  // namespace relight::engine
