#pragma once

#include <bit>

#include "relight/engine/short_bytes.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/// Finds bytes in a text 64 at a time, which saves the mispredicted branches of a loop over them.
namespace relight::engine {

using Bytes16 = unsigned char __attribute__((vector_size(16)));

inline constexpr std::size_t smallest_page_bytes = 4096;

/// A bit for each byte of a comparison's result.
std::uint64_t bits_of(auto matches) {
#ifdef __SSE2__
  return static_cast<unsigned>(_mm_movemask_epi8(reinterpret_cast<__m128i>(matches)));
#else
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2> >(matches);
  const auto gather = [](std::uint64_t half) {
    return (half & 0x8080808080808080) * 0x0002040810204081 >> 56;
  };
  return gather(halves[0]) | gather(halves[1]) << 8;
#endif
}

/// Up to 16 bytes as two little-endian numbers, padded with zeros. It does not branch on how many
/// there are, which for words cannot be predicted.
[[gnu::always_inline]] inline std::array<std::uint64_t, 2> load_up_to_16(std::string_view bytes) {
#ifdef __x86_64__
  // The processor may load past their end, as it does in strlen(), if that stays within their page.
  // C++ may not, hence the assembly.
  if (!bytes.empty() && reinterpret_cast<std::uintptr_t>(bytes.data()) % smallest_page_bytes <=
                            smallest_page_bytes - 16) [[likely]] {
    static constexpr std::array<std::uint64_t, 4> ones_then_zeros{~0UL, ~0UL};
    std::array<std::uint64_t, 2> masks;
    std::memcpy(&masks, reinterpret_cast<const char*>(&ones_then_zeros) + 16 - bytes.size(), 16);
    const auto* const words = reinterpret_cast<const char(*)[8]>(bytes.data());
    asm("andq %1, %0" : "+r"(masks[0]) : "m"(words[0]));
    asm("andq %1, %0" : "+r"(masks[1]) : "m"(words[1]));
    return masks;
  }
#endif
  const std::size_t half = std::min<std::size_t>(bytes.size(), 8);
  return {load_short(bytes.substr(0, half)).low, load_short(bytes.substr(half)).low};
}

std::uint64_t match_16(const char* text, auto match) {
  Bytes16 bytes;
  std::memcpy(&bytes, text, sizeof bytes);
  return bits_of(match(bytes));
}

/// Bit `i` is `match` of byte `block + i`. Bits past the end of the text are arbitrary. Near the
/// end the loads move back, so that they read nothing outside the text.
std::uint64_t match_block(std::string_view text, std::size_t block, auto match) {
  const std::size_t size = text.size();
  std::uint64_t bits = 0;
  if (size >= 64) {
    const std::size_t start = std::min(block, size - 64);
#pragma GCC unroll 4
    for (std::size_t at = 0; at < 64; at += 16) bits |= match_16(&text[start + at], match) << at;
    return bits >> (block - start) % 64;
  }
  if (size > 32) {
#pragma GCC unroll 4
    for (std::size_t next = 0; next < 64; next += 16) {
      const std::size_t at = std::min(next, size - 16);
      bits |= match_16(&text[at], match) << at;
    }
    return bits;
  }
  if (size > 16)
    return match_16(text.data(), match) | match_16(&text[size - 16], match) << (size - 16);
  return bits_of(match(std::bit_cast<Bytes16>(load_up_to_16(text))));
}

inline std::uint64_t bits_past(std::size_t size) {
  return size < 64 ? ~std::uint64_t{0} << size : 0;
}

/// Bit `i` says whether byte `block + i` is there, and is `wanted`.
inline std::uint64_t match_byte(std::string_view text, std::size_t block, char wanted) {
  const auto is_wanted = [&](Bytes16 bytes) { return bytes == static_cast<unsigned char>(wanted); };
  return match_block(text, block, is_wanted) & ~bits_past(text.size() - block);
}

}  // namespace relight::engine
