#include <charconv>
#include <cmath>
#include <random>

#include <gtest/gtest.h>

#include "relight/engine/decimal.hpp"

namespace relight::engine {
namespace {

template <class Number>
bool spells(std::string_view text, Number& number) {
  const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  return problem == std::errc{} && stop == text.data() + text.size();
}

/// Returns whether read_short_fraction() took the text.
template <class Number>
bool expect_same_fraction(std::string_view text) {
  Number quick = 0;
  if (!read_short_fraction(text, quick)) return false;
  Number exact = 0;
  EXPECT_TRUE(spells(text, exact) && quick == exact && std::signbit(quick) == std::signbit(exact))
      << text;
  return true;
}

TEST(Decimals, AreReadAsFromCharsReadsThem) {
  std::mt19937 random(1);
  // The texts lie among digits, and some cross from one page to the next.
  std::string memory(3 * 4096, '7');
  int doubles = 0;
  int floats = 0;
  for (int i = 0; i < 300'000; ++i) {
    const std::span text(&memory[random() % 8192], random() % 19);
    for (char& c : text)
      c = random() % 40 == 0 ? "-.e+ /:\xb0"[random() % 8] : "0012345678999"[random() % 13];
    if (!text.empty() && random() % 2 == 0) text[random() % text.size()] = '.';
    if (!text.empty() && random() % 3 == 0) text[0] = '-';
    const std::string_view view(text.data(), text.size());
    std::uint64_t whole = 0;
    ASSERT_EQ(short_decimal(view),
              view.size() <= 16 && spells(view, whole) ? std::int64_t(whole) : -1)
        << view;
    doubles += expect_same_fraction<double>(view) ? 1 : 0;
    floats += expect_same_fraction<float>(view) ? 1 : 0;
  }
  EXPECT_GT(doubles, 150'000);
  EXPECT_GT(floats, 50'000);
  EXPECT_TRUE(expect_same_fraction<double>("-0.0"));
}

}  // namespace
}  // namespace relight::engine
