#pragma once

#include <array>
#include <cstdint>

namespace relight::python {

/// The Mersenne Twister of Python's `random`, laid out as an instance holds it. That of <random>
/// cannot start within its words.
struct Twister {
  static constexpr int size = 624;

  int used;
  std::array<std::uint32_t, size> words;

  std::uint32_t next_word() {
    if (used >= size) [[unlikely]]
      twist();
    std::uint32_t word = words[used++];
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680;
    word ^= word << 15 & 0xefc60000;
    return word ^ word >> 18;
  }

  /// As `random()`.
  double uniform() {
    const std::int64_t high = next_word() >> 5;
    return static_cast<double>(high << 26 | next_word() >> 6) * 0x1p-53;
  }

  [[gnu::noinline]] void twist() {
    const auto wrapped = [&](int i) { return words[i < size ? i : i - size]; };
    for (int i = 0; i < size; ++i) {
      const std::uint32_t joined = (words[i] & 0x80000000) | (wrapped(i + 1) & 0x7fffffff);
      words[i] = wrapped(i + 397) ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0df);
    }
    used = 0;
  }
};

}  // namespace relight::python
