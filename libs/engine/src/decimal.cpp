#include "relight/engine/decimal.hpp"

#include <limits>

#include "relight/engine/scan.hpp"

// All the digits are read at once. Nothing branches on their number or on a sign, which cannot be
// predicted.
namespace relight::engine {
namespace {

/// All ones in the last `count` bytes.
Bytes16 last_bytes(std::size_t count) {
  static constexpr std::array<std::uint64_t, 4> zeros_then_ones{0, 0, ~0UL, ~0UL};
  Bytes16 mask;
  std::memcpy(&mask, reinterpret_cast<const char*>(&zeros_then_ones) + count, sizeof mask);
  return mask;
}

/// Ends with the 1 to 16 bytes of `text`. What comes before them is arbitrary.
Bytes16 load_ending_with(std::string_view text) {
#ifdef __x86_64__
  // As in load_up_to_16().
  const auto last = reinterpret_cast<std::uintptr_t>(&text.back());
  if (last % smallest_page_bytes >= 15) [[likely]] {
    Bytes16 bytes;
    asm("movdqu %1, %0" : "=x"(bytes) : "m"(*reinterpret_cast<const char(*)[16]>(last - 15)));
    return bytes;
  }
#endif
  std::array<char, 16> padded{};
  text.copy(padded.data() + 16 - text.size(), text.size());
  return std::bit_cast<Bytes16>(padded);
}

/// Each byte moves to the next place.
Bytes16 shift_up(Bytes16 bytes) {
  return __builtin_shufflevector(bytes, Bytes16{}, 16, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13,
                                 14);
}

/// The value of the last `count` bytes, or -1 unless they are digits.
std::int64_t value_of(Bytes16 bytes, std::size_t count) {
  const Bytes16 digits = (bytes - '0') & last_bytes(count);
  if (bits_of(digits <= 9) != 0xffff) return -1;
#ifdef __x86_64__
  const __m128i ones = std::bit_cast<__m128i>(digits);
  const __m128i twos = _mm_srli_epi16(_mm_mullo_epi16(ones, _mm_set1_epi16(10 << 8 | 1)), 8);
  const __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
  const __m128i eights =
      _mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10'000));
  const std::int64_t both = _mm_cvtsi128_si64(eights);
  return (both & 0xffffffff) * 100'000'000 + (both >> 32);
#else
  std::int64_t value = 0;
  for (std::size_t i = 16 - count; i < 16; ++i) value = 10 * value + digits[i];
  return value;
#endif
}

/// Clinger's method: if the digits and the power of ten are both exact, their quotient is the
/// nearest value.
template <class Number>
bool divide_digits(std::string_view text, Number& number) {
  static constexpr auto powers_of_ten = [] {
    std::array<std::int64_t, 16> powers{1};
    for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
    return powers;
  }();
  constexpr std::size_t max_exact_decimals = std::is_same_v<Number, float> ? 10 : 15;
  if (text.size() - 1 >= 16) return false;
  const std::int64_t negative = text.front() == '-';
  std::size_t count = text.size() - negative;
  Bytes16 bytes = load_ending_with(text) & last_bytes(count);
  std::size_t decimals = 0;
  if (const std::uint64_t points = bits_of(bytes == '.'); points != 0) {
    decimals = 15 - std::countr_zero(points);
    bytes = (bytes & last_bytes(decimals)) | (shift_up(bytes) & ~last_bytes(decimals));
    --count;
  }
  const std::int64_t digits = value_of(bytes, count);
  if (count == 0 || digits >> std::numeric_limits<Number>::digits != 0 ||
      decimals > max_exact_decimals) {
    return false;
  }
  const std::int64_t divisor = (powers_of_ten[decimals] ^ -negative) + negative;
  number = static_cast<Number>(digits) / static_cast<Number>(divisor);
  return true;
}

}  // namespace

[[gnu::flatten]] std::int64_t short_decimal(std::string_view text) {
  return text.size() - 1 < 16 ? value_of(load_ending_with(text), text.size()) : -1;
}

[[gnu::flatten]] bool read_short_fraction(std::string_view text, double& number) {
  return divide_digits(text, number);
}

[[gnu::flatten]] bool read_short_fraction(std::string_view text, float& number) {
  return divide_digits(text, number);
}

}  // namespace relight::engine
