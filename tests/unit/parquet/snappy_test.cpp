// Holds Relight's decoder to the answers of Google's library.
#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <snappy-c.h>

#include "snappy.hpp"

namespace relight::parquet {
namespace {

using namespace std::string_literals;

/// Both buffers have no more room than is promised, so that a sanitizer sees any overrun.
std::optional<std::string> ours(const std::string& packed) {
  const std::vector<std::uint8_t> in(packed.begin(), packed.end());
  std::span block(in);
  const std::optional<std::size_t> size = take_snappy_size(block);
  if (!size) return std::nullopt;
  std::vector<std::uint8_t> out(*size + snappy_slack);
  if (!decompress_snappy(block, std::span(out).first(*size))) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(out.data()), *size);
}

std::optional<std::string> theirs(const std::string& packed) {
  std::string out(22 * packed.size() + 64, '\0');
  std::size_t size = out.size();
  if (snappy_uncompress(packed.data(), packed.size(), out.data(), &size) != SNAPPY_OK) return {};
  return out.substr(0, size);
}

std::string pack(const std::string& text) {
  std::string packed(snappy_max_compressed_length(text.size()), '\0');
  std::size_t size = packed.size();
  EXPECT_EQ(snappy_compress(text.data(), text.size(), packed.data(), &size), SNAPPY_OK);
  return packed.substr(0, size);
}

/// Literals and repeats of any length, from any distance.
std::string repetitive_text(std::mt19937& random, std::size_t size) {
  std::string text;
  const auto up_to_some_power = [&](int bits) { return 1 + random() % (1U << random() % bits); };
  while (text.size() < size) {
    const std::size_t distance = up_to_some_power(15);
    const bool repeats = distance <= text.size() && random() % 3 > 0;
    for (std::size_t left = up_to_some_power(10); left > 0; --left) {
      text += repeats ? text[text.size() - distance] : static_cast<char>(random());
    }
  }
  return text.substr(0, size);
}

TEST(Snappy, ReadsWhatTheLibraryWritesAndAgreesWithItOnDamage) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    const std::string text = repetitive_text(random, seed % 100 == 99 ? 100'000 : seed * 2);
    const std::string packed = pack(text);
    ASSERT_TRUE(ours(packed) == text) << "seed " << seed;
    for (int trial = 0; trial < 20; ++trial) {
      std::string damaged = packed;
      damaged[random() % damaged.size()] = static_cast<char>(random());
      if (trial % 5 == 0) damaged.resize(random() % (damaged.size() + 3));
      ASSERT_TRUE(ours(damaged) == theirs(damaged)) << "seed " << seed << ", trial " << trial;
    }
  }
}

TEST(Snappy, ReadsTheLongFormsThatTheLibraryNeverWrites) {
  // A literal whose length takes four bytes, and a repeat whose offset does.
  EXPECT_EQ(ours("\x07\xfc\x01\0\0\0xy\x13\x02\0\0\0"s), "xyxyxyx");
  EXPECT_EQ(ours("\x07\xfc\xff\xff\xff\xffxy"s), std::nullopt);
  EXPECT_EQ(ours("\xff\xff\xff\xff\x0f\0x"s), std::nullopt);
}

}  // namespace
}  // namespace relight::parquet
