#pragma once

#include <iterator>
#include <vector>

#include "relight/engine/codec.hpp"

namespace relight {

/// The values of one key. Like a string_view it owns nothing, and is valid for the call that gets
/// it; the values may lie on disk, and are decoded as they are read. It converts to a std::vector.
template <class V>
class Values {
 public:
  using value_type = V;

  class iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = V;
    using difference_type = std::ptrdiff_t;
    /// By value; and const, since a change would be lost.
    using reference = std::conditional_t<std::is_class_v<V>, const V, V>;

    iterator() = default;
    iterator(std::string_view bytes, std::size_t left) : reader_(bytes), left_(left) {}

    reference operator*() const { return read(); }  // NOLINT(readability-const-return-type)
    auto operator->() const { return std::optional<V>(read()); }
    iterator& operator++() {
      reader_.field(width);
      --left_;
      return *this;
    }
    iterator operator++(int) { return std::exchange(*this, ++iterator(*this)); }
    bool operator==(const iterator& other) const { return left_ == other.left_; }

   private:
    V read() const {
      engine::Reader reader = reader_;
      return engine::decode_framed<V>(reader);
    }

    engine::Reader reader_;
    std::size_t left_ = 0;
  };
  using const_iterator = iterator;

  Values() = default;
  /// `bytes` are `count` framed fields.
  Values(std::size_t count, std::string_view bytes) : count_(count), bytes_(bytes) {}

  iterator begin() const { return {bytes_, count_}; }
  iterator end() const { return {}; }
  std::size_t size() const { return count_; }
  bool empty() const { return count_ == 0; }
  V front() const { return *begin(); }
  /// Takes constant time only if V has a fixed size.
  V operator[](std::size_t index) const {
    if constexpr (width != engine::variable) return *iterator(bytes_.substr(index * width), 1);
    iterator at = begin();
    while (index-- > 0) ++at;
    return *at;
  }

  template <class Element = V>
  std::vector<Element> to_vector() const {
    std::vector<Element> all;
    all.reserve(count_);
    for (engine::Reader reader(bytes_); all.size() < count_;) {
      all.push_back(engine::decode_framed<Element>(reader));
    }
    return all;
  }
  template <class Element>
    requires std::is_same_v<Element, V> || std::is_same_v<Element, Owned<V>>
  operator std::vector<Element>() const {
    return to_vector<Element>();
  }

  std::string_view bytes() const { return bytes_; }

 private:
  static constexpr engine::Width width = engine::facts<V>.width;

  std::size_t count_ = 0;
  std::string_view bytes_;
};

}  // namespace relight
