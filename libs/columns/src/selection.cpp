#include "relight/columns/selection.hpp"

#include <algorithm>
#include <cmath>

#include <boost/unordered/unordered_flat_map.hpp>
#include <fmt/core.h>

#include "relight/core/error.hpp"
#include "relight/io/row_filter.hpp"

namespace relight::columns {
namespace {

io::Value value_at(const Type& type, const Column& column, std::size_t row) {
  if (holds_bytes(type.kind)) return std::string(column.text(row));
  switch (type.kind) {
    case Kind::boolean:
      return column.boolean(row);
    case Kind::decimal:
      return io::Decimal{column.value<Int128>(row), type.scale};
    case Kind::float32:
    case Kind::float64:
      return column.real(row);
    case Kind::date:
      return io::Date(std::chrono::days(column.integer(row)));
    case Kind::timestamp:
    case Kind::timestamp_ntz:
      return io::Timestamp(std::chrono::microseconds(column.integer(row)));
    default:
      return column.integer(row);
  }
}

/// As io::compare_rows() takes it.
struct ComparedColumn {
  const Type& type;
  const Column& column;

  bool is_null(std::size_t row) const { return column.is_null(row); }
  bool has_integers() const { return is_integer(type.kind); }
  bool has_texts() const { return holds_bytes(type.kind); }
  std::int64_t integer(std::size_t row) const { return column.integer(row); }
  std::string_view text(std::size_t row) const { return column.text(row); }
  io::Value value(std::size_t row) const { return value_at(type, column, row); }
};

/// The rows that are not `open` become null.
Column parsed(const Column& texts, const Type& type, std::span<const std::uint8_t> open,
              const Spelling& spelling) {
  Builder values(type);
  for (std::size_t row = 0; row < texts.size; ++row) {
    if (open[row] == 0 || texts.is_null(row)) {
      values.add_null();
      continue;
    }
    std::string_view text = texts.text(row);
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    if (spelling.parse(text.substr(0, text.find_last_not_of(' ') + 1), type, values)) continue;
    throw FatalError(fmt::format("column {:?} is compared with a {}, but holds {:?}", type.name,
                                 type_name(type), texts.text(row).substr(0, 80)));
  }
  return values.finish();
}

}  // namespace

Column column_at(const Column& batch, const Path& path) {
  Column column = batch.children.at(path.at(0));
  for (const std::size_t index : std::span(path).subspan(1)) {
    if (column.kind == Kind::null) break;
    Column child = column.children.at(index);
    if (column.validity != nullptr) {
      std::vector<std::int32_t> rows(column.size);
      for (std::int32_t row = 0; row < std::ssize(rows); ++row) {
        rows[row] = column.is_null(row) ? no_row : row;
      }
      child = take(child, rows);
    }
    column = std::move(child);
  }
  return column;
}

std::vector<std::int32_t> rows_where(const Column& batch, const io::Filter& filter,
                                     const std::map<std::string, Operand>& operands,
                                     const Spelling& spelling) {
  const auto test = [&](const io::Filter& comparison, std::span<const std::uint8_t> open) {
    const Operand& operand = operands.at(comparison.column);
    Column column = column_at(batch, operand.path);
    if (column.kind == Kind::text && operand.type.kind != Kind::text) {
      column = parsed(column, operand.type, open, spelling);
    }
    return io::compare_rows(comparison.op, io::SortedConstants(comparison),
                            ComparedColumn{operand.type, column}, batch.size);
  };
  const std::vector<std::uint32_t> rows = io::rows_where(filter, batch.size, test);
  return {rows.begin(), rows.end()};
}

/// Appends bytes that are equal for equal values of this column, and for no others.
static void append_key(const Column& column, std::size_t row, std::string& key) {
  const auto append_length = [&] {
    const std::size_t length = column.start(row + 1) - column.start(row);
    key.append(reinterpret_cast<const char*>(&length), sizeof length);
  };
  key += static_cast<char>(column.is_null(row));
  if (column.is_null(row)) return;
  if (column.kind == Kind::boolean) {
    key += static_cast<char>(column.boolean(row));
  } else if (holds_bytes(column.kind)) {
    append_length();
    key += column.text(row);
  } else if (column.kind == Kind::record) {
    for (const Column& field : column.children) append_key(field, row, key);
  } else if (!column.children.empty()) {
    append_length();
    for (std::size_t item = column.start(row); item < column.start(row + 1); ++item) {
      for (const Column& child : column.children) append_key(child, item, key);
    }
  } else if (const std::size_t width = width_of(column.kind); width > 0) {
    key.append(column.values + (column.offset + row) * width, width);
  }
}

std::vector<std::vector<std::int32_t>> group_rows(std::span<const Column> keys, std::size_t size) {
  std::vector<std::vector<std::int32_t>> groups;
  boost::unordered_flat_map<std::string, std::size_t> group_of_key;
  std::string key;
  for (std::size_t row = 0; row < size; ++row) {
    key.clear();
    for (const Column& column : keys) append_key(column, row, key);
    const auto [place, added] = group_of_key.try_emplace(key, groups.size());
    if (added) groups.emplace_back();
    groups[place->second].push_back(static_cast<std::int32_t>(row));
  }
  return groups;
}

}  // namespace relight::columns
