#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <tuple>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace relight::io {

inline constexpr std::size_t scan_block = 64;

/// Bit `i` says whether `block[i]` is one of `marks`.
template <class... Marks>
std::uint64_t find_marks(const char* block, Marks... marks) {
  std::uint64_t found = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
  for (std::size_t at = 0; at < scan_block; at += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + at));
    const __m128i hits = (_mm_cmpeq_epi8(bytes, _mm_set1_epi8(marks)) | ...);
    found |= static_cast<std::uint64_t>(_mm_movemask_epi8(hits)) << at;
  }
#else
  for (std::size_t at = 0; at < scan_block; ++at) {
    found |= static_cast<std::uint64_t>(((block[at] == marks) | ...)) << at;
  }
#endif
  return found;
}

/// Walks from one of the given bytes to the next, in a text that a Window shows.
template <std::size_t count>
class MarkScanner {
 public:
  MarkScanner(std::string_view text, std::array<char, count> marks) : text_(text), marks_(marks) {
    if (!text.empty()) scan();
  }

  /// Where the next one is; the size of the text or more if there is none.
  std::size_t next() {
    while (found_ == 0) {
      if (block_ + scan_block >= text_.size()) return text_.size();
      block_ += scan_block;
      scan();
    }
    const std::size_t at = block_ + std::countr_zero(found_);
    found_ &= found_ - 1;
    return at;
  }

 private:
  void scan() {
    found_ = std::apply([&](auto... marks) { return find_marks(text_.data() + block_, marks...); },
                        marks_);
  }

  std::string_view text_;
  std::array<char, count> marks_;
  std::size_t block_ = 0;
  std::uint64_t found_ = 0;
};

}  // namespace relight::io
