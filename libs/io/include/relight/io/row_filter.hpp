#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "relight/io/filter.hpp"

/// Tests a Filter on each row of a batch, however that holds its columns.
namespace relight::io {

/// SQL's three values. In this order, "and" is the lesser of two and "or" the greater.
enum class Truth : std::uint8_t { no, unknown, yes };
using Truths = std::vector<Truth>;

/// Tests a filter that has a column, as a rule with compare_rows(). Where `open` is zero, the row
/// is decided already, and its value does not count.
using ColumnTest = std::function<Truths(const Filter&, std::span<const std::uint8_t> open)>;

/// The numbers of the rows for which `filter` is true.
std::vector<std::uint32_t> rows_where(const Filter& filter, std::size_t rows,
                                      const ColumnTest& test);

/// The constants of a comparison that are not null, in order. It points into the filter.
struct SortedConstants {
  explicit SortedConstants(const Filter& filter);

  std::vector<const Value*> values;
  bool has_null = false;
  bool are_integers = true;
  bool are_texts = true;
};

/// For a filter that has a column. `column` has `is_null(row)`, and for the other rows
/// `value(row)`. The usual cases need no Value for each row: if it `has_integers()`, it also has
/// `integer(row)`, and if it `has_texts()`, `text(row)`.
template <class Column>
Truths compare_rows(Filter::Op op, const SortedConstants& constants, const Column& column,
                    std::size_t rows) {
  using Op = Filter::Op;
  Truths truths(rows, Truth::no);
  if (op == Op::is_null) {
    for (std::size_t row = 0; row < rows; ++row) {
      truths[row] = column.is_null(row) ? Truth::yes : Truth::no;
    }
    return truths;
  }
  const Truth otherwise = constants.has_null ? Truth::unknown : Truth::no;
  if (constants.values.empty()) return Truths(rows, otherwise);

  const bool if_less = op == Op::less || op == Op::less_equal;
  const bool if_greater = op == Op::greater || op == Op::greater_equal;
  const bool if_equal = op != Op::less && op != Op::greater;
  const auto compare = [&](auto get, auto order) {
    for (std::size_t row = 0; row < rows; ++row) {
      if (column.is_null(row)) {
        truths[row] = Truth::unknown;
        continue;
      }
      const auto value = get(row);
      // The first that is not below the value, or else the last, which may be the only one.
      const Value& nearest = **std::partition_point(
          constants.values.begin(), constants.values.end() - 1,
          [&](const Value* constant) { return order(value, *constant) > 0; });
      const auto found = order(value, nearest);
      const bool holds =
          ((found < 0) & if_less) | ((found > 0) & if_greater) | ((found == 0) & if_equal);
      truths[row] = holds ? Truth::yes : otherwise;
    }
  };
  if (constants.are_integers && column.has_integers()) {
    compare(
        [&](std::size_t row) { return column.integer(row); },
        [](std::int64_t value, const Value& to) { return value <=> std::get<std::int64_t>(to); });
  } else if (constants.are_texts && column.has_texts()) {
    compare([&](std::size_t row) { return column.text(row); },
            [](std::string_view value, const Value& to) {
              return value <=> std::string_view(std::get<std::string>(to));
            });
  } else {
    compare([&](std::size_t row) { return column.value(row); }, compare_values);
  }
  return truths;
}

}  // namespace relight::io
