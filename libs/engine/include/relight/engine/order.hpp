#pragma once

#include <bit>
#include <functional>

#include "relight/engine/codec.hpp"
#include "relight/engine/sorter.hpp"

namespace relight::engine {

/// Whether the user has given the type an order of its own.
template <class T>
concept has_own_order = (kind_of<T> == Kind::custom ||
                         (kind_of<T> == Kind::fields && !is_tuple<T>) || std::is_enum_v<T>) &&
                        requires(const T& record) { record < record; };

/// Negative, zero or positive. As `<`, but NaN comes after every number, and a struct without `<`
/// is compared field by field.
template <class T>
int compare(const T& a, const T& b) {
  constexpr Kind kind = kind_of<T>;
  if constexpr (std::is_floating_point_v<T>) {
    return a < b ? -1 : (b < a ? 1 : int{a != a} - int{b != b});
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

/// Packs the leading fields of a key into 64 bits that rise with compare().
class Prefix {
 public:
  template <class T>
  void add(const T& key) {
    if constexpr (has_own_order<T>) {
      free_ = 0;
    } else if constexpr (std::is_floating_point_v<T>) {
      const auto bits = std::bit_cast<std::uint64_t>(key == 0 ? 0.0 : double{key});
      add_top(key != key ? ~std::uint64_t{0} : (key < 0 ? ~bits : bits | sign), 64);
    } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
      const std::uint64_t top = static_cast<std::uint64_t>(key) << (64 - 8 * sizeof(T));
      add_top(std::is_signed_v<T> ? top ^ sign : top, 8 * sizeof(T));
    } else if constexpr (kind_of<T> == Kind::text) {
      char bytes[8] = {};
      copy_bytes(bytes, std::string_view(key).substr(0, 8));
      add_top(__builtin_bswap64(std::bit_cast<std::uint64_t>(bytes)), 64);
    } else if constexpr (kind_of<T> == Kind::array) {
      for (std::size_t i = 0; i < std::min<std::size_t>(key.size(), 8); ++i) add(key[i]);
    } else if constexpr (kind_of<T> == Kind::fields) {
      std::apply([&](const auto&... field) { (add(field), ...); }, engine::tie_fields(key));
    } else if constexpr (kind_of<T> != Kind::empty) {
      free_ = 0;
    }
  }
  void add(std::byte key) { add(std::to_integer<unsigned char>(key)); }

  std::uint64_t bits() const { return bits_; }

 private:
  static constexpr std::uint64_t sign = std::uint64_t{1} << 63;

  void add_top(std::uint64_t top, int width) {
    if (free_ > 0) bits_ |= top >> (64 - free_);
    free_ -= width;
  }

  std::uint64_t bits_ = 0;
  int free_ = 64;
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
  OrderOf(Less less, bool ascending) : less_(std::move(less)), reversed_(ascending == falls) {}

  std::uint64_t prefix(std::string_view key) const override {
    Prefix prefix;
    if constexpr (is_natural) prefix.add(engine::from_field<Key>(key));
    return reversed_ ? ~prefix.bits() : prefix.bits();
  }

  bool less(std::string_view a, std::string_view b) const override {
    if (reversed_) std::swap(a, b);
    if constexpr (is_natural) {
      return Ascending{}(engine::from_field<Key>(a), engine::from_field<Key>(b));
    } else {
      return less_(engine::from_field<K>(a), engine::from_field<K>(b));
    }
  }

 private:
  static constexpr bool falls = std::is_same_v<Less, Descending> || is_a<Less, std::greater>;
  static constexpr bool is_natural =
      falls || std::is_same_v<Less, Ascending> || is_a<Less, std::less>;
  using Key = std::conditional_t<std::is_same_v<K, std::string>, std::string_view, K>;

  mutable Less less_;
  bool reversed_;
};

}  // namespace relight::engine
