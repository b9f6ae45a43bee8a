#pragma once

#include <bit>
#include <cmath>
#include <functional>

#include "relight/engine/codec.hpp"
#include "relight/engine/short_bytes.hpp"
#include "relight/engine/sorter.hpp"

namespace relight::engine {

/// Whether the user has given the type an order of its own.
template <class T>
concept has_own_order = (kind_of<T> == Kind::custom ||
                         (kind_of<T> == Kind::fields && !is_tuple<T>) || std::is_enum_v<T>) &&
                        requires(const T& record) { record < record; };

/// Returns a negative number, zero or a positive number. It follows `<`, but NaN comes after every
/// number, a struct without `<` is compared field by field, and an unordered container as if
/// sorted.
template <class T>
int compare(const T& a, const T& b) {
  constexpr Kind kind = kind_of<T>;
  if constexpr (std::is_floating_point_v<T>) {
    return a < b ? -1 : (b < a ? 1 : int{std::isnan(a)} - int{std::isnan(b)});
  } else if constexpr (kind == Kind::number || has_own_order<T>) {
    return a < b ? -1 : int{b < a};
  } else if constexpr (kind == Kind::text) {
    return a.compare(b);
  } else if constexpr (kind == Kind::custom) {
    return engine::compare(Codec<T>::encode(a), Codec<T>::encode(b));
  } else if constexpr (kind == Kind::optional) {
    return a && b ? engine::compare(*a, *b) : int{a.has_value()} - int{b.has_value()};
  } else if constexpr (kind == Kind::variant) {
    if (a.index() != b.index()) return engine::compare(a.index(), b.index());
    return std::visit([&]<class V>(const V& held) { return engine::compare(held, std::get<V>(b)); },
                      a);
  } else if constexpr (kind == Kind::fields) {
    const auto& left = engine::tie_fields(a);
    const auto& right = engine::tie_fields(b);
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      int result = 0;
      static_cast<void>(
          (((result = engine::compare(std::get<i>(left), std::get<i>(right))) == 0) && ...));
      return result;
    }(std::make_index_sequence<std::tuple_size_v<std::remove_cvref_t<decltype(left)>>>{});
  } else if constexpr (kind == Kind::empty) {
    return 0;
  } else if constexpr (is_unordered<T>) {
    using Element = typename T::value_type;
    const auto less = [](const Element& x, const Element& y) { return engine::compare(x, y) < 0; };
    const auto sorted = [&](const T& all) {
      std::vector<std::reference_wrapper<const Element>> elements(all.begin(), all.end());
      std::sort(elements.begin(), elements.end(), less);
      return elements;
    };
    const auto left = sorted(a);
    const auto right = sorted(b);
    const auto before = [&](const auto& x, const auto& y) {
      return int{std::lexicographical_compare(x.begin(), x.end(), y.begin(), y.end(), less)};
    };
    return before(right, left) - before(left, right);
  } else {
    auto left = a.begin();
    auto right = b.begin();
    for (; left != a.end() && right != b.end(); ++left, ++right) {
      const int result = engine::compare<typename T::value_type>(*left, *right);
      if (result != 0) return result;
    }
    return int{left != a.end()} - int{right != b.end()};
  }
}

/// A sort prefix. It encodes a key's leading fields as a string of bits that is ordered as
/// compare() orders keys, and keeps the 64 bits of that string that `level` selects.
class Prefix {
 public:
  explicit Prefix(unsigned level) : window_(64 * std::int64_t{level}) {}

  template <class T>
  void add(const T& key) {
    if constexpr (std::is_same_v<T, std::byte>) {
      add(std::to_integer<unsigned char>(key));
    } else if constexpr (has_own_order<T>) {  // NOLINT(bugprone-branch-clone): order matters.
      ended_ = true;
    } else if constexpr (std::is_floating_point_v<T>) {
      const auto bits = std::bit_cast<std::uint64_t>(key == 0 ? 0.0 : double{key});
      add_top(std::isnan(key) ? ~std::uint64_t{0} : (key < 0 ? ~bits : bits | sign), 64);
    } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
      const std::uint64_t top = static_cast<std::uint64_t>(key) << (64 - 8 * sizeof(T));
      add_top(std::is_signed_v<T> ? top ^ sign : top, 8 * sizeof(T));
    } else if constexpr (kind_of<T> == Kind::text) {
      add_text(key);
    } else if constexpr (kind_of<T> == Kind::array) {
      for (const auto& element : key) add(element);
    } else if constexpr (kind_of<T> == Kind::fields) {
      std::apply([&](const auto&... field) { (add(field), ...); }, engine::tie_fields(key));
    } else if constexpr (kind_of<T> != Kind::empty) {
      ended_ = true;
    }
  }

  std::uint64_t bits() const { return bits_; }
  /// How many 64-bit prefixes cover the whole string.
  unsigned levels() const { return static_cast<unsigned>((length_ + 63) / 64); }

 private:
  static constexpr std::uint64_t sign = std::uint64_t{1} << 63;

  void add_top(std::uint64_t top, std::int64_t width) {
    if (ended_) return;
    const std::int64_t shift = std::exchange(length_, length_ + width) - window_;
    if (shift > -64 && shift < 64) bits_ |= shift < 0 ? top << -shift : top >> shift;
  }

  /// Text is padded with zeros, so it is the last field that a prefix can hold.
  void add_text(std::string_view text) {
    if (ended_) return;
    const std::size_t skipped =
        std::clamp<std::int64_t>((window_ - length_) / 8, 0, std::ssize(text));
    text.remove_prefix(skipped);
    std::uint64_t bytes = 0;
    if (text.size() >= sizeof bytes) {
      std::memcpy(&bytes, text.data(), sizeof bytes);
    } else {
      bytes = load_short(text).low;
    }
    length_ += 8 * static_cast<std::int64_t>(skipped);
    add_top(__builtin_bswap64(bytes), 8 * std::ssize(text));
    ended_ = true;
  }

  std::int64_t window_;
  std::int64_t length_ = 0;
  std::uint64_t bits_ = 0;
  bool ended_ = false;
};

}  // namespace relight::engine

namespace relight {

/// The default order: that of `<`, with NaN last and structs that lack `<` field by field.
struct Ascending {
  template <class T>
  bool operator()(const T& a, const T& b) const {
    return engine::compare(a, b) < 0;
  }
};

struct Descending {
  template <class T>
  bool operator()(const T& a, const T& b) const {
    return engine::compare(a, b) > 0;
  }
};

}  // namespace relight

namespace relight::engine {

/// The order of encoded keys of type K.
template <class K, class Less>
class OrderOf final : public KeyOrder {
 public:
  OrderOf(Less less, bool ascending)
      : less_(std::move(less)), reversed_(ascending == is_descending) {}

  [[gnu::flatten]] std::uint64_t prefix(std::string_view key) const override {
    return further_prefix(key, 0);
  }
  std::uint64_t further_prefix(std::string_view key, unsigned level) const override {
    return reversed_ ? ~prefix_of(key, level).bits() : prefix_of(key, level).bits();
  }
  unsigned levels(std::string_view key) const override { return prefix_of(key, 0).levels(); }

  bool less(std::string_view a, std::string_view b) const override {
    if (reversed_) std::swap(a, b);
    if constexpr (has_prefixes) {
      return Ascending{}(engine::from_field<Key>(a), engine::from_field<Key>(b));
    } else {
      return less_(engine::from_field<K>(a), engine::from_field<K>(b));
    }
  }

 private:
  static constexpr bool has_own_greater =
      (kind_of<K> == Kind::custom || (kind_of<K> == Kind::fields && !is_tuple<K>)) &&
      requires(const K& a, const K& b) { a > b; };
  static constexpr bool is_descending =
      std::is_same_v<Less, Descending> || (is_a<Less, std::greater> && !has_own_greater);
  static constexpr bool has_prefixes =
      is_descending || std::is_same_v<Less, Ascending> || is_a<Less, std::less>;
  using Key = std::conditional_t<std::is_same_v<K, std::string>, std::string_view, K>;

  static Prefix prefix_of(std::string_view key, unsigned level) {
    Prefix prefix(level);
    if constexpr (has_prefixes) prefix.add(engine::from_field<Key>(key));
    return prefix;
  }

  mutable Less less_;
  bool reversed_;
};

}  // namespace relight::engine
