#include "row_filter.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "relight/core/error.hpp"

namespace relight::parquet {
namespace {

using Op = io::Filter::Op;

/// The field in which a column of this type is tested.
Shape::Type tested_type(Shape::Type type) {
  if (type.kind == Shape::Kind::date || type.kind == Shape::Kind::timestamp) {
    return {.kind = Shape::Kind::timestamp,
            .ticks_per_second = std::max<std::int64_t>(type.ticks_per_second, 1'000'000)};
  }
  const bool fits_int64 = (type.is_signed || type.bytes < 8) && type.ticks_per_second <= 1'000'000;
  if (type.kind == Shape::Kind::integer && fits_int64) return {Shape::Kind::integer};
  if (type.kind != Shape::Kind::integer && type.kind != Shape::Kind::decimal) return {type.kind};
  const std::uint8_t scale = type.ticks_per_second > 0 ? 3 : type.scale;
  return {.kind = Shape::Kind::decimal, .precision = 38, .scale = scale};
}

io::Value value_at(const Column& column, std::size_t row, const Shape::Type& type) {
  if (type.kind == Shape::Kind::text) return std::string(column.at<std::string_view>(row));
  if (type.kind == Shape::Kind::real) return column.at<double>(row);
  if (type.kind == Shape::Kind::decimal) return io::Decimal{column.at<io::Int128>(row), type.scale};
  return column.at<std::int64_t>(row);
}

io::Value parse_constant(const std::string& text, Shape::Kind kind) {
  const auto parse = [&](io::ValueKind as) { return io::parse_value(text, as); };
  if (kind == Shape::Kind::boolean) return parse(io::ValueKind::boolean).value_or(text);
  if (kind == Shape::Kind::timestamp) return parse(io::ValueKind::timestamp).value_or(text);
  return parse(io::ValueKind::decimal).value_or(parse(io::ValueKind::real).value_or(text));
}

/// `constant` in the terms of value_at(), and if it can be of the same kind. Nothing if the two do
/// not compare.
std::optional<io::Value> adapt_constant(io::Value constant, const Shape::Type& type) {
  if (const auto* text = std::get_if<std::string>(&constant)) {
    if (type.kind == Shape::Kind::text) return constant;
    constant = parse_constant(*text, type.kind);
  }
  const io::ValueKind kind = io::kind_of(constant);
  if (type.kind == Shape::Kind::boolean) {
    if (kind != io::ValueKind::boolean) return std::nullopt;
    return std::int64_t{std::get<bool>(constant) ? 1 : 0};
  }
  if (type.kind == Shape::Kind::timestamp) {
    if (kind == io::ValueKind::date) constant = io::Timestamp(std::get<io::Date>(constant));
    const auto* time = std::get_if<io::Timestamp>(&constant);
    if (time == nullptr) return std::nullopt;
    constant = io::Decimal{io::Int128{time->time_since_epoch().count()} *
                           (type.ticks_per_second / 1'000'000)};
  } else if (type.kind == Shape::Kind::text || kind < io::ValueKind::integer ||
             kind > io::ValueKind::real) {
    return std::nullopt;
  }
  if (const auto* whole = std::get_if<std::int64_t>(&constant)) constant = io::Decimal{*whole};
  const auto* number = std::get_if<io::Decimal>(&constant);
  if (number == nullptr) return constant;
  if (type.kind == Shape::Kind::real) return io::to_double(*number);
  const std::optional<io::Int128> unscaled = io::rescale(*number, 38, type.scale);
  if (!unscaled) return constant;
  if (type.kind == Shape::Kind::decimal) return io::Decimal{*unscaled, type.scale};
  const auto whole = static_cast<std::int64_t>(*unscaled);
  return whole == *unscaled ? whole : constant;
}

/// As io::compare_rows() takes it.
struct ComparedColumn {
  const Shape::Type& type;
  Column column;

  bool is_null(std::size_t row) const { return column.is_null(row); }
  bool has_integers() const {
    return type.kind == Shape::Kind::boolean || type.kind == Shape::Kind::integer ||
           type.kind == Shape::Kind::timestamp;
  }
  bool has_texts() const { return type.kind == Shape::Kind::text; }
  std::int64_t integer(std::size_t row) const { return column.at<std::int64_t>(row); }
  std::string_view text(std::size_t row) const { return column.at<std::string_view>(row); }
  io::Value value(std::size_t row) const { return value_at(column, row, type); }
};

}  // namespace

RowFilter::RowFilter(io::Filter filter, FileReader& file)
    : file_(file), filter_(std::move(filter)) {
  prepare(filter_);
}

void RowFilter::prepare(io::Filter& filter) {
  for (io::Filter& operand : filter.operands) prepare(operand);
  if (filter.op <= Op::negation) return;
  const Shape::Type natural = file_.natural_type(filter.column);
  const auto [place, is_new] = columns_.try_emplace(filter.column);
  Tested& tested = place->second;
  if (is_new) {
    tested.shape = {.type = tested_type(natural), .name = filter.column};
    tested.builder = file_.select(tested.shape);
  }
  if (filter.op == Op::is_null) return;
  if (natural.kind == Shape::Kind::unread) {
    // Selecting it as text fails if it is nested, and otherwise it is always null.
    Shape single{.type = {Shape::Kind::text}, .name = filter.column};
    tested.builder = file_.select(single);
    return;
  }
  for (io::Value& constant : filter.constants) {
    std::optional<io::Value> adapted = adapt_constant(constant, tested.shape.type);
    if (!adapted) {
      throw FatalError(fmt::format("column \"{}\" holds {}, which does not compare with {}{}",
                                   filter.column, describe(natural),
                                   io::kind_of(constant) == io::ValueKind::text ? "the text " : "",
                                   io::format_value(constant)));
    }
    constant = std::move(*adapted);
  }
}

io::BoundsOfColumn RowFilter::bounds_in(int row_group) const {
  return [this, row_group](const std::string& name) {
    const Tested& tested = columns_.at(name);
    const Shape::Type& type = tested.shape.type;
    const FileReader::Statistics found = file_.statistics(tested.builder, type, row_group);
    io::ColumnBounds bounds{{}, {}, found.may_have_nulls, found.may_have_values};
    if (!found.has_range) return bounds;
    bounds.min = value_at({found.values}, 0, type);
    bounds.max = value_at({found.values}, 1, type);
    if (type.kind == Shape::Kind::real && tested.builder.folder_value == nullptr) {
      // Statistics leave out NaN, which is the greatest number, or else are spoilt by it.
      if (std::isnan(std::get<double>(bounds.min)) || std::isnan(std::get<double>(bounds.max))) {
        bounds.min = {};
      }
      bounds.max = {};
    }
    return bounds;
  };
}

bool RowFilter::may_keep_rows(int row_group) const {
  return io::may_keep_rows(filter_, bounds_in(row_group));
}

bool RowFilter::keeps_all_rows(int row_group) const {
  return io::keeps_all_rows(filter_, bounds_in(row_group));
}

std::vector<std::uint32_t> RowFilter::kept_rows(std::size_t rows) {
  return io::rows_where(filter_, rows, [&](const io::Filter& comparison, auto /*open*/) {
    Tested& tested = columns_.at(comparison.column);
    const ComparedColumn column{tested.shape.type, tested.builder.build(rows)};
    const auto& constants = constants_.try_emplace(&comparison, comparison).first->second;
    return io::compare_rows(comparison.op, constants, column, rows);
  });
}

}  // namespace relight::parquet

namespace relight {
namespace {

using PlainValue = std::variant<std::monostate, bool, std::int64_t, std::pair<Decimal<38, 0>, int>,
                                double, io::Date, io::Timestamp, std::string>;

struct PlainFilter {
  io::Filter::Op op;
  std::string column;
  std::vector<PlainValue> constants;
  std::vector<std::string> operands;
};

}  // namespace

std::string Codec<io::Filter>::encode(const io::Filter& filter) {
  PlainFilter plain{filter.op, filter.column};
  const auto to_plain = []<class Held>(const Held& held) -> PlainValue {
    if constexpr (std::is_same_v<Held, io::Decimal>) {
      return std::pair(Decimal<38, 0>{held.unscaled}, held.scale);
    } else {
      return held;
    }
  };
  for (const io::Value& each : filter.constants)
    plain.constants.push_back(std::visit(to_plain, each));
  for (const io::Filter& each : filter.operands) plain.operands.push_back(encode(each));
  return engine::to_bytes(plain);
}

io::Filter Codec<io::Filter>::decode(std::string_view bytes) {
  const auto plain = engine::from_bytes<PlainFilter>(bytes);
  io::Filter filter{plain.op, plain.column};
  const auto to_value = []<class Held>(const Held& held) -> io::Value {
    if constexpr (engine::is_a<Held, std::pair>) {
      return io::Decimal{held.first.unscaled, held.second};
    } else {
      return held;
    }
  };
  for (const PlainValue& each : plain.constants)
    filter.constants.push_back(std::visit(to_value, each));
  for (const std::string& each : plain.operands) filter.operands.push_back(decode(each));
  return filter;
}

}  // namespace relight
