#pragma once

#include <cstddef>

namespace relight {

/// Asks for huge pages under memory that is about to be filled, which is then several times faster.
void prefer_huge_pages(const void* begin, std::size_t bytes);

/// As `reserve`, for a string or a vector that may be large.
template <class Container>
void reserve_large(Container& all, std::size_t count) {
  all.reserve(count);
  if constexpr (requires { all.data(); }) {
    const std::size_t bytes = count * sizeof(*all.data());
    if (bytes >= std::size_t{4} << 20) [[unlikely]]
      prefer_huge_pages(all.data(), bytes);
  }
}

}  // namespace relight
