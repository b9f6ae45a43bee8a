#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "relight/api/table_values.hpp"
#include "relight/io/filter.hpp"

/// Conditions on a table's columns, such as `col("day") >= "2024-01-01" && col("cents") > 0`.
namespace relight {

/// As in SQL, a comparison with null keeps no row, and neither does its negation.
struct Condition {
  io::Filter filter = {};
};

Condition operator&&(Condition left, Condition right);
Condition operator||(Condition left, Condition right);
Condition operator!(Condition operand);

/// A bool, a number, a Decimal, a date or timestamp of std::chrono, or text. Text is read as a
/// value of the column's type.
struct Constant {
  template <class T>
    requires(std::is_arithmetic_v<T> || detail::is_table_value<T> ||
             std::is_convertible_v<const T&, std::string_view>)
  Constant(const T& given) {
    if constexpr (std::is_same_v<T, bool>) {
      value = given;
    } else if constexpr (std::is_integral_v<T>) {
      value = io::Decimal{given};
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<double>(given);
    } else if constexpr (!detail::is_table_value<T>) {
      value = std::string(given);
    } else if constexpr (Codec<T>::value_kind == io::ValueKind::decimal) {
      value = io::Decimal{given.unscaled, Codec<T>::scale};
    } else if constexpr (Codec<T>::value_kind == io::ValueKind::date) {
      value = io::Date(given.time_since_epoch());
    } else {
      static_assert(T::period::den <= 1'000'000, "relight: a condition takes whole microseconds");
      value = io::Timestamp(given.time_since_epoch());
    }
  }
  Constant(std::chrono::year_month_day date);

  io::Value value;
};

/// A column by name; "a.b" is field b of struct a.
class col {
 public:
  explicit col(std::string name) : name_(std::move(name)) {}

  Condition operator==(const Constant& other) const;
  Condition operator!=(const Constant& other) const;
  Condition operator<(const Constant& other) const;
  Condition operator<=(const Constant& other) const;
  Condition operator>(const Constant& other) const;
  Condition operator>=(const Constant& other) const;

  /// Both ends are included.
  Condition between(const Constant& low, const Constant& high) const;
  template <class Range = std::initializer_list<Constant>>
  Condition is_in(const Range& constants) const {
    Condition any = is_in_nothing();
    for (const auto& each : constants) add_constant(any, Constant(each));
    return any;
  }
  Condition is_null() const;
  Condition is_not_null() const;

 private:
  Condition compare(io::Filter::Op op, const Constant& other) const;
  Condition is_in_nothing() const;
  static void add_constant(Condition& condition, const Constant& constant);

  std::string name_;
};

}  // namespace relight
