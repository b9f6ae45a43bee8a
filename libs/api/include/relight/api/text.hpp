#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <limits>
#include <string>
#include <string_view>
#include <tuple>

#include "relight/engine/decimal.hpp"

/// Taking lines apart, quickly and without allocating. The views point into the given text.
namespace relight::detail {

/// These look at the 64 bytes of `text` from offset `block` on. Bit `i` of the result says that
/// byte `block + i` is ASCII white space or past the end, or that it is `wanted`.
std::uint64_t find_spaces(std::string_view text, std::size_t block);
std::uint64_t find_bytes(std::string_view text, std::size_t block, char wanted);

[[noreturn]] void throw_not_a_number(std::string_view text, std::errc problem);
[[noreturn]] void throw_field_count(std::string_view line, char separator, std::size_t wanted);

/// What the iterators of words() and split() share. `Self::advance()` sets the next piece, or none.
template <class Self>
class PieceIterator {
 public:
  using iterator_category = std::forward_iterator_tag;
  using value_type = std::string_view;
  using difference_type = std::ptrdiff_t;
  using reference = std::string_view;

  std::string_view operator*() const { return piece_; }
  Self& operator++() {
    static_cast<Self*>(this)->advance();
    return *static_cast<Self*>(this);
  }
  Self operator++(int) {
    Self before = *static_cast<Self*>(this);
    ++*this;
    return before;
  }
  bool operator==(const PieceIterator& other) const { return piece_.data() == other.piece_.data(); }

 private:
  friend Self;
  PieceIterator() = default;

  std::string_view piece_;
};

class WordIterator : public PieceIterator<WordIterator> {
 public:
  WordIterator() = default;
  explicit WordIterator(std::string_view text) : text_(text) {
    scan(1);
    advance();
  }

  void advance() {
    while (edges_ == 0) {
      if (block_ + 64 >= text_.size()) return void(piece_ = {});
      next_block(1);
    }
    const std::size_t begin = next_edge();
    while (edges_ == 0) next_block(0);
    piece_ = {text_.data() + begin, next_edge() - begin};
  }

 private:
  void scan(std::uint64_t space_before) {
    const std::uint64_t spaces = find_spaces(text_, block_);
    edges_ = spaces ^ (spaces << 1 | space_before);
  }
  void next_block(std::uint64_t space_before) {
    block_ += 64;
    scan(space_before);
  }
  std::size_t next_edge() {
    const std::size_t edge = block_ + std::countr_zero(edges_);
    edges_ &= edges_ - 1;
    return edge;
  }

  std::string_view text_;
  std::size_t block_ = 0;
  /// Where words start and end in the block.
  std::uint64_t edges_ = 0;
};

class FieldIterator : public PieceIterator<FieldIterator> {
 public:
  FieldIterator() = default;
  FieldIterator(std::string_view text, char separator)
      : text_(text.empty() ? "" : text),
        separator_(separator),
        found_(find_bytes(text, 0, separator)) {
    advance();
  }

  void advance() {
    if (begin_ > text_.size()) return void(piece_ = {});
    while (found_ == 0 && block_ + 64 < text_.size()) {
      block_ += 64;
      found_ = find_bytes(text_, block_, separator_);
    }
    const std::size_t end = found_ == 0 ? text_.size() : block_ + std::countr_zero(found_);
    found_ &= found_ - 1;
    piece_ = {text_.data() + begin_, end - begin_};
    begin_ = end + 1;
  }

 private:
  std::string_view text_;
  char separator_ = 0;
  std::size_t begin_ = 0;
  std::size_t block_ = 0;
  std::uint64_t found_ = 0;
};

template <class Iterator>
struct Pieces {
  Iterator begin() const { return first; }
  Iterator end() const { return {}; }

  Iterator first;
  /// The std::string that holds the text, if that is known. It tells whether the pieces dangle.
  const void* owner = nullptr;
};

/// The pieces of a string that it keeps alive.
template <class Iterator>
class OwningPieces {
 public:
  explicit OwningPieces(std::string text, char separator = 0)
      : text_(std::move(text)), separator_(separator) {}

  Iterator begin() const {
    if constexpr (std::is_same_v<Iterator, WordIterator>) {
      return Iterator(text_);
    } else {
      return Iterator(text_, separator_);
    }
  }
  Iterator end() const { return {}; }

 private:
  std::string text_;
  char separator_;
};

template <class Text>
concept String = std::is_same_v<std::remove_cvref_t<Text>, std::string>;
/// What `Text&&` deduces for a std::string that is about to be destroyed.
template <class Text>
concept TemporaryString = String<Text> && !std::is_reference_v<Text>;

template <class Iterator, String Text>
auto pieces_of(Text&& text, std::same_as<char> auto... separator) {
  if constexpr (TemporaryString<Text>) {
    return OwningPieces<Iterator>(std::forward<Text>(text), separator...);
  } else {
    return Pieces<Iterator>{Iterator(text, separator...), &text};
  }
}

/// Reads the commonest spellings quickly, with the result of std::from_chars. False for the others.
template <class Number>
[[gnu::always_inline]] inline bool read_plain_number(std::string_view text, Number& number) {
  if constexpr (std::is_same_v<Number, double> || std::is_same_v<Number, float>) {
    return engine::read_short_fraction(text, number);
  } else if constexpr (std::is_integral_v<Number> && sizeof(Number) <= 8) {
    const std::int64_t whole = engine::short_decimal(text);
    number = static_cast<Number>(whole);
    return whole >= 0 && static_cast<std::uint64_t>(whole) <= std::numeric_limits<Number>::max();
  } else {
    return false;
  }
}

template <class Number>
[[gnu::noinline]] Number parse_any(std::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, number);
  if (problem != std::errc{} || stop != end) throw_not_a_number(text, problem);
  return number;
}

}  // namespace relight::detail

namespace relight {

/// `words(text)` is the range of the pieces of `text` between runs of ASCII white space. It is an
/// object, so that it can be passed to flat_map as it is.
inline constexpr struct Words {
  detail::Pieces<detail::WordIterator> operator()(std::string_view text) const {
    return {detail::WordIterator(text)};
  }
  /// The range keeps a temporary string alive, so a function may return it.
  template <detail::String Text>
  auto operator()(Text&& text) const {
    return detail::pieces_of<detail::WordIterator>(std::forward<Text>(text));
  }
} words;

/// The range of the pieces of `text` between separators, empty ones included. It knows no quoting.
inline detail::Pieces<detail::FieldIterator> split(std::string_view text, char separator) {
  return {detail::FieldIterator(text, separator)};
}

/// The range keeps a temporary string alive, so a function may return it.
template <detail::String Text>
auto split(Text&& text, char separator) {
  return detail::pieces_of<detail::FieldIterator>(std::forward<Text>(text), separator);
}

/// The same as an array. Throws a FatalError that quotes the line unless there are `count`.
template <std::size_t count>
std::array<std::string_view, count> split(std::string_view line, char separator) {
  std::array<std::string_view, count> fields;
  if (line.size() < 64 && !line.empty()) {
    std::uint64_t ends = detail::find_bytes(line, 0, separator) | std::uint64_t{1} << line.size();
    std::size_t begin = 0;
#pragma GCC unroll 8
    for (std::string_view& field : fields) {
      if (ends == 0) detail::throw_field_count(line, separator, count);
      const std::size_t end = std::countr_zero(ends);
      field = {line.data() + begin, end - begin};
      begin = end + 1;
      ends &= ends - 1;
    }
    if (ends != 0) detail::throw_field_count(line, separator, count);
    return fields;
  }
  detail::FieldIterator next(line, separator);
  for (std::string_view& field : fields) {
    if (next == detail::FieldIterator()) detail::throw_field_count(line, separator, count);
    field = *next;
    ++next;
  }
  if (next != detail::FieldIterator()) detail::throw_field_count(line, separator, count);
  return fields;
}

/// The fields of a temporary string are copies, since views of it would dangle.
template <std::size_t count, detail::TemporaryString Text>
std::array<std::string, count> split(Text&& line, char separator) {
  return std::apply(
      [](auto... field) { return std::array<std::string, count>{std::string(field)...}; },
      split<count>(std::string_view(line), separator));
}

/// The decimal number that all of `text` spells. Throws a FatalError that quotes it otherwise.
template <class Number>
inline Number parse(std::string_view text) {
  if (Number number{}; detail::read_plain_number(text, number)) [[likely]]
    return number;
  return detail::parse_any<Number>(text);
}

}  // namespace relight
