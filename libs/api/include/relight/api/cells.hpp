#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "relight/api/table_values.hpp"
#include "relight/api/text.hpp"
#include "relight/engine/values.hpp"
#include "relight/io/tables.hpp"

/// Records as rows of cells. Structs, tuples and arrays are flattened, at any depth; each number,
/// text, optional and container is one cell.
namespace relight::detail {

using engine::Kind;
using engine::kind_of;

template <class T>
constexpr std::size_t count_cells() {
  if constexpr (is_table_value<T>) {
    return 1;
  } else if constexpr (kind_of<T> == Kind::fields || kind_of<T> == Kind::custom) {
    return []<class... Parts>(engine::Types<Parts...>) {
      return (std::size_t{0} + ... + count_cells<Parts>());
    }(engine::Parts<T>{});
  } else if constexpr (kind_of<T> == Kind::array) {
    return std::tuple_size_v<T> * count_cells<typename T::value_type>();
  } else {
    return kind_of<T> == Kind::empty ? 0 : 1;
  }
}

/// Calls `use` with each part of a struct, tuple, array or container.
template <class T, class Use>
void for_each_part(const T& record, Use&& use) {
  if constexpr (kind_of<T> == Kind::fields) {
    std::apply([&](const auto&... field) { (use(field), ...); }, engine::tie_fields(record));
  } else if constexpr (kind_of<T> != Kind::empty) {
    for (const typename T::value_type& element : record) use(element);
  }
}

template <class T, class Use>
void for_each_cell(const T& record, Use&& use) {
  constexpr Kind kind = kind_of<T>;
  if constexpr (kind == Kind::custom && !is_table_value<T>) {
    detail::for_each_cell(Codec<T>::encode(record), use);
  } else if constexpr (kind == Kind::fields || kind == Kind::array || kind == Kind::empty) {
    detail::for_each_part(record, [&](const auto& part) { detail::for_each_cell(part, use); });
  } else {
    use(record);
  }
}

/// Without blanks around it or a plus sign, and for a `whole` number without ".0".
std::string_view bare_number(std::string_view cell, bool whole);
/// With its commas and points exchanged.
std::string with_decimal_point(std::string_view cell);
/// Infinity or zero, with its sign, if `cell` is a number too large or too small for a double.
std::optional<double> beyond_double(std::string_view cell);
std::optional<bool> parse_bool(std::string_view cell);
/// Blank, or a word such as "NA".
bool means_missing(std::string_view cell);

/// Thrown when a cell cannot be converted to its field's type.
struct BadCell {
  std::size_t cell;
  /// What it should have been.
  const char* expected;
};

struct CellRules {
  /// In CSV an empty field is null. In JSON a number may be out of the range of a double.
  bool csv = false;
  bool decimal_comma = false;
};

/// Makes a record of a row, or throws a BadCell.
class CellParser {
 public:
  CellParser(io::Row row, CellRules rules) : row_(row), rules_(rules) {}

  template <class T>
  T take() {
    if constexpr (kind_of<T> == Kind::custom && !is_table_value<T>) {
      return Codec<T>::decode(take<engine::Surrogate<T>>());
    } else if constexpr (kind_of<T> == Kind::fields) {
      return [&]<class... Parts>(engine::Types<Parts...>) {
        return T{this->template take<Parts>()...};
      }(engine::Parts<T>{});
    } else if constexpr (kind_of<T> == Kind::array) {
      T record{};
      for (auto& element : record) element = take<typename T::value_type>();
      return record;
    } else if constexpr (kind_of<T> == Kind::empty) {
      return T{};
    } else {
      return convert<T>(row_[next_++]);
    }
  }

 private:
  template <class T>
  [[noreturn]] T fail(const char* expected) const {
    throw BadCell{next_ - 1, expected};
  }

  template <class T>
  T convert(std::string_view cell) {
    if constexpr (kind_of<T> == Kind::optional) {
      using Value = typename T::value_type;
      const bool missing =
          kind_of<Value> == Kind::text ? cell.empty() && rules_.csv : means_missing(cell);
      return cell.data() == nullptr || missing ? T() : T(convert<Value>(cell));
    } else if constexpr (kind_of<T> == Kind::text) {
      return cell.data() == nullptr ? fail<T>("text") : T(cell);
    } else if constexpr (is_table_value<T>) {
      return convert_table_value<T>(cell);
    } else if constexpr (std::is_same_v<T, bool>) {
      const std::optional<bool> value = parse_bool(cell);
      return value ? *value : fail<T>("true or false");
    } else if constexpr (std::is_same_v<T, char>) {
      return cell.size() == 1 ? cell[0] : fail<T>("one character");
    } else if constexpr (std::is_enum_v<T>) {
      return static_cast<T>(convert<std::underlying_type_t<T>>(cell));
    } else if constexpr (kind_of<T> == Kind::number) {
      return convert_number<T>(cell);
    } else {
      static_assert(kind_of<T> == Kind::container && !engine::facts<T>.has_views,
                    "relight: a cell can be read as a number, a bool, text, an optional, or a "
                    "container of those with std::string for text");
      return convert_array<T>(cell);
    }
  }

  template <class T>
  T convert_number(std::string_view cell) {
    T number{};
    // With a decimal comma, a point is no part of a number.
    if ((std::is_integral_v<T> || !rules_.decimal_comma) && read_plain_number(cell, number))
      return number;
    const auto spells_it = [&](std::string_view text) {
      const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
      return problem == std::errc{} && stop == text.data() + text.size();
    };
    if (rules_.decimal_comma) {
      if (spells_it(bare_number(with_decimal_point(cell), std::is_integral_v<T>))) return number;
    } else if (spells_it(cell) || spells_it(bare_number(cell, std::is_integral_v<T>))) {
      return number;
    }
    if constexpr (std::is_floating_point_v<T>) {
      if (const auto limit = rules_.csv ? std::nullopt : beyond_double(cell))
        return static_cast<T>(*limit);
    }
    if (std::is_integral_v<T>) return fail<T>("a whole number that fits its type");
    return fail<T>(rules_.decimal_comma
                       ? "a number such as -1234,5"
                       : "a number such as -1234.5 (for CSV, see `decimal_comma`)");
  }

  template <class T>
  T convert_table_value(std::string_view cell) {
    constexpr io::ValueKind kind = Codec<T>::value_kind;
    constexpr bool is_decimal = kind == io::ValueKind::decimal;
    const std::string text =
        is_decimal && rules_.decimal_comma ? with_decimal_point(cell) : std::string(cell);
    const std::optional<io::Value> value = io::parse_value(bare_number(text, false), kind);
    if (const std::optional<T> fitting = value ? Codec<T>::from_value(*value) : std::nullopt)
      return *fitting;
    return fail<T>(is_decimal ? "a number that fits its Decimal"
                   : kind == io::ValueKind::date
                       ? "a date such as 2024-01-31"
                       : "a time such as 2024-01-31 23:59:00 that fits its type");
  }

  template <class T>
  T convert_array(std::string_view cell) {
    const auto elements = io::json_elements(cell);
    if (!elements) return fail<T>("a JSON array");
    T all;
    for (const std::optional<std::string>& element : *elements) {
      all.insert(all.end(),
                 convert<typename T::value_type>(element ? *element : std::string_view()));
    }
    return all;
  }

  io::Row row_;
  CellRules rules_;
  std::size_t next_ = 0;
};

}  // namespace relight::detail
