#include "relight/columns/scalars.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "relight/core/text.hpp"

namespace relight::columns {
namespace {

/// The number `digits` / 10^`scale`.
struct Digits {
  bool negative = false;
  /// Without zeros in front.
  std::string digits;
  std::int64_t scale = 0;
};

std::optional<Digits> parse_digits(std::string_view text) {
  Digits number{.negative = text.starts_with('-')};
  if (number.negative || text.starts_with('+')) text.remove_prefix(1);
  const std::size_t end = std::min(text.find_first_of("eE"), text.size());
  const std::size_t point = std::min(text.find('.'), end);
  const bool grouped = text.find(',') < point;
  for (std::size_t at = 0; at < end; ++at) {
    if (grouped && at < point && (point - at) % 4 == 0) {
      if (text[at] != ',' || at == 0) return std::nullopt;
    } else if (at != point) {
      if (text[at] < '0' || text[at] > '9') return std::nullopt;
      if (text[at] != '0' || !number.digits.empty()) number.digits += text[at];
    }
  }
  const auto exponent = end < text.size() ? parse_integer(text.substr(end + 1)) : 0;
  if (end == std::size_t{point < end} || !exponent || *exponent < -9999 || *exponent > 9999) {
    return std::nullopt;
  }
  number.scale = static_cast<std::int64_t>(point < end ? end - point - 1 : 0) - *exponent;
  return number;
}

void put_interval(std::string& out, std::int64_t micros) {
  const std::int64_t days = std::abs(micros / micros_per_day);
  std::string time;
  TimeFormat().format({std::abs(micros % micros_per_day)}, time);
  out += fmt::format("INTERVAL '{}{}{}' DAY TO SECOND", micros < 0 ? "-" : "", days,
                     time.substr(time.find(' ')));
}

void put_nested(const Spelling& spelling, const Type& type, const Column& column, std::size_t row,
                std::string& out) {
  const bool record = type.kind == Kind::record;
  const std::size_t begin = record ? 0 : column.start(row);
  const std::size_t end = record ? type.children.size() : column.start(row + 1);
  out += type.kind == Kind::array ? '[' : '{';
  for (std::size_t at = begin; at < end; ++at) {
    if (at > begin) out += ", ";
    const std::size_t child = record ? at : 0;
    spelling.format(type.children[child], column.children[child], record ? row : at, out);
    if (type.kind != Kind::map) continue;
    spelling.format(type.children[1], column.children[1], at, out += " -> ");
  }
  out += type.kind == Kind::array ? ']' : '}';
}

template <class T>
bool add_found(Builder& out, const std::optional<T>& value) {
  if (value) out.add(*value);
  return value.has_value();
}

}  // namespace

std::optional<double> parse_real(std::string_view text) { return io::parse_real(trimmed(text)); }

std::optional<Int128> parse_decimal(std::string_view text, const Type& type) {
  const std::optional<Digits> number = parse_digits(text);
  if (!number) return std::nullopt;
  const std::int64_t count = std::ssize(number->digits);
  if (count == 0) return 0;
  const std::int64_t kept = count - number->scale + type.scale;
  if (kept > type.precision) return std::nullopt;
  Int128 value = 0;
  for (std::int64_t at = 0; at < kept; ++at) {
    value = value * 10 + (at < count ? number->digits[at] - '0' : 0);
  }
  if (kept >= 0 && kept < count && number->digits[kept] >= '5') {
    Int128 limit = 1;
    for (int digit = 0; digit < type.precision; ++digit) limit *= 10;
    if (++value == limit) return std::nullopt;
  }
  return number->negative ? -value : value;
}

std::optional<Type> decimal_type_of(std::string_view text) {
  const std::optional<Digits> number = parse_digits(text);
  if (!number || number->scale < 0) return std::nullopt;
  const auto precision = std::max<std::int64_t>({std::ssize(number->digits), number->scale, 1});
  if (precision > max_decimal_digits) return std::nullopt;
  return Type{.kind = Kind::decimal,
              .precision = static_cast<int>(precision),
              .scale = static_cast<int>(number->scale)};
}

bool Spelling::parse(std::string_view text, const Type& type, Builder& out) const {
  if (holds_bytes(type.kind)) return out.add_bytes(text), true;
  if (is_integer(type.kind)) {
    const std::optional<std::int64_t> value = parse_integer(text);
    return value && out.add_integer(*value);
  }
  switch (type.kind) {
    case Kind::null:
      return out.add_null(), true;
    case Kind::boolean:
      return add_found(out, parse_boolean(text));
    case Kind::decimal:
      return add_found(out, parse_decimal(text, type));
    case Kind::float32:
      return add_found<float>(out, parse_real(text));
    case Kind::float64:
      return add_found(out, parse_real(text));
    case Kind::date:
      return add_found<std::int32_t>(out, date.parse_day(text));
    case Kind::timestamp: {
      const std::optional<Moment> time = timestamp.parse(text);
      if (!time) return false;
      return out.add_integer(time->offset ? time->clock - *time->offset * micros_per_second
                                          : zone.instant_of(time->clock));
    }
    case Kind::timestamp_ntz: {
      const std::optional<Moment> time = timestamp_ntz.parse(text);
      return time && !time->offset && out.add_integer(time->clock);
    }
    default:
      return false;
  }
}

void Spelling::format(const Type& type, const Column& column, std::size_t row,
                      std::string& out) const {
  static const TimeFormat plain_date("yyyy-MM-dd");
  if (column.is_null(row)) {
    out += "NULL";
  } else if (is_integer(type.kind)) {
    char digits[24];
    out.append(digits, std::to_chars(digits, std::end(digits), column.integer(row)).ptr);
  } else if (type.kind == Kind::text) {
    out += column.text(row);
  } else if (type.kind == Kind::float64) {
    io::append_real(out, column.value<double>(row));
  } else if (type.kind == Kind::float32) {
    io::append_real(out, column.value<float>(row));
  } else if (type.kind == Kind::boolean) {
    out += column.boolean(row) ? "true" : "false";
  } else if (type.kind == Kind::decimal) {
    out += io::format_value(io::Decimal{column.value<Int128>(row), type.scale});
  } else if (type.kind == Kind::date) {
    constexpr std::int64_t max_day = std::numeric_limits<std::int64_t>::max() / micros_per_day;
    const std::int64_t day = std::clamp(column.integer(row), -max_day, max_day);
    (date.has_pattern() ? date : plain_date).format({day * micros_per_day}, out);
  } else if (type.kind == Kind::timestamp) {
    const std::int64_t instant = column.integer(row);
    timestamp.format({zone.clock_at(instant), zone.offset_at(instant)}, out);
  } else if (type.kind == Kind::timestamp_ntz) {
    timestamp_ntz.format({column.integer(row)}, out);
  } else if (type.kind == Kind::interval) {
    put_interval(out, column.integer(row));
  } else if (type.kind == Kind::binary) {
    out += '[';
    for (const unsigned char byte : column.text(row)) out += fmt::format("{:02X} ", byte);
    if (out.back() == ' ') out.pop_back();
    out += ']';
  } else {
    put_nested(*this, type, column, row, out);
  }
}

}  // namespace relight::columns
