#include <cmath>
#include <map>
#include <random>
#include <span>

#include <gtest/gtest.h>

#include "relight/core/error.hpp"
#include "relight/engine/lifetime.hpp"
#include "relight/engine/order.hpp"

namespace {

class Money {
 public:
  explicit Money(int cents) : cents_(cents) {}
  int cents() const { return cents_; }
  bool operator==(const Money&) const = default;

 private:
  int cents_;
};

}  // namespace

template <>
struct relight::Codec<Money> {
  static int encode(const Money& money) { return money.cents(); }
  static Money decode(int cents) { return Money(cents); }
};

namespace relight::engine {
namespace {

struct Padded {
  char tag;
  double value;
};

struct Order {
  std::string_view customer;
  std::optional<Money> price;
  std::vector<std::pair<std::string, bool>> items;
  std::variant<int, std::string> code;
  std::map<int, std::array<short, 2>> sizes;

  bool operator==(const Order&) const = default;
};

struct Linked {
  const Linked* next;
};

static_assert(facts<Order>.is_record && facts<Order>.has_views);
static_assert(!facts<Linked>.is_record && !facts<std::span<int>>.is_record);
static_assert(!facts<std::tuple<int&>>.is_record && !facts<std::pair<const char*, int>>.is_record);
static_assert(facts<Padded>.width == 9 && facts<std::array<double, 3>>.is_raw);
static_assert(std::is_same_v<Owned<std::pair<std::string_view, Values<std::string_view>>>,
                             std::pair<std::string, std::vector<std::string>>>);

Order sample_order() {
  return {"ada", Money(250), {{"tea", true}, {"", false}}, "x7", {{1, {2, 3}}}};
}

std::string key_bytes(const auto& key) {
  Arena scratch;
  return std::string(to_field<Use::key>(key, scratch));
}

TEST(Codec, DecodesWhatItEncoded) {
  EXPECT_EQ(from_bytes<Order>(to_bytes(sample_order())), sample_order());
}

TEST(Codec, KeepsItsStoredFormat) {
  const std::tuple<short, std::string, std::optional<char>,
                   std::vector<std::pair<char, std::string>>>
      record{258, "hi", '!', {{'a', "b"}}};
  EXPECT_EQ(to_bytes(record), "\2\1\2hi\1!\1\3a\1b");
}

TEST(Codec, RefusesEveryTruncation) {
  const std::string bytes = to_bytes(sample_order());
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(from_bytes<Order>(std::string_view(bytes).substr(0, size)), FatalError) << size;
  }
}

TEST(Codec, GivesEqualKeysEqualBytes) {
  Padded dirty;
  std::memset(&dirty, 0x55, sizeof dirty);
  dirty.tag = 'a';
  dirty.value = -0.0;
  EXPECT_EQ(key_bytes(dirty), key_bytes(Padded{'a', 0.0}));
  EXPECT_EQ(key_bytes(std::vector{std::nanf("1")}), key_bytes(std::vector{-std::nanf("2")}));
  EXPECT_TRUE(std::signbit(from_bytes<Padded>(to_bytes(dirty)).value));
}

TEST(Lifetime, PinnedAndHeldRecordsOutliveTheirText) {
  std::string text = "customer";
  Order order = sample_order();
  order.customer = text;
  const Held<Order> held(std::in_place, order);
  Arena arena;
  EXPECT_EQ(pin_views(order, arena, text), 0U);
  EXPECT_EQ(pin_views(order, arena), text.size());
  text.assign(text.size(), '?');
  EXPECT_EQ(order.customer, "customer");
  EXPECT_EQ(held.get(), order);
}

TEST(Order, PrefixesRiseWithIt) {
  using Key = std::tuple<std::int8_t, std::array<std::uint8_t, 2>, float, std::string>;
  const std::array floats{-INFINITY, -1.5F, -0.0F, 0.0F, 1e-40F, 2.0F, INFINITY, NAN};
  std::mt19937 random(1);
  const auto random_key = [&] {
    const auto byte = [&] { return static_cast<std::uint8_t>(random() % 2 * 200); };
    return Key(byte(), {byte(), byte()}, floats[random() % floats.size()],
               std::string(random() % 12, 'z'));
  };
  for (const bool ascending : {true, false}) {
    const OrderOf<Key, Ascending> order({}, ascending);
    for (int i = 0; i < 5000; ++i) {
      const Key a = random_key();
      const Key b = random_key();
      const bool less = ascending ? compare(a, b) < 0 : compare(a, b) > 0;
      ASSERT_EQ(order.less(key_bytes(a), key_bytes(b)), less);
      const auto prefixes = [&](const Key& key) {
        const std::string bytes = key_bytes(key);
        return std::array{order.prefix(bytes), order.further_prefix(bytes, 1),
                          order.further_prefix(bytes, 2)};
      };
      ASSERT_EQ(prefixes(a) < prefixes(b), less);
    }
  }
}

}  // namespace
}  // namespace relight::engine
