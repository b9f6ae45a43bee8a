#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>

#include <fmt/format.h>

#include "relight/api/file_input.hpp"
#include "relight/core/text.hpp"
#include "relight/io/values.hpp"

namespace relight::detail {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return io::same_column(word, text); });
}

/// Sends rows that are vectors of views, and reuses the vectors for each batch.
template <class Row, class Fill>
void send_rows(Step& step, engine::Reader& values, const void* sink, Fill fill) {
  std::vector<Row> rows;
  std::size_t count = 0;
  scan_table(
      step, values,
      [&](io::Row cells, CellRules) {
        if (count == rows.size()) rows.emplace_back();
        fill(rows[count++], cells);
      },
      [&] { (*static_cast<const Sink<Row>*>(sink))({rows.data(), std::exchange(count, 0)}); });
}

io::CsvLayout layout_of_csv(std::span<const io::FileInfo> files, const CsvOptions& options) {
  return io::detect_csv_layout(
      files, {options.delimiter, options.header, options.skip_rows, options.keep_empty_rows});
}

/// Finds a column by its exact name, or else ignoring case and surrounding blanks.
std::uint32_t find_column(Call call, const std::vector<std::string>& header,
                          const std::string& name) {
  for (const bool exact : {true, false}) {
    const auto matches = [&](const std::string& column) {
      return exact ? column == name : is_one_of(trimmed(column), {name});
    };
    const auto count = std::ranges::count_if(header, matches);
    if (count == 1) return std::ranges::find_if(header, matches) - header.begin();
    if (count > 1)
      throw Error(fmt::format("{}: {} columns are named {:?}", describe(call), count, name));
  }
  throw Error(
      fmt::format("{}: no column is named {:?}; the header, which `skip_rows` can move, is: {}",
                  describe(call), name, fmt::join(header, ", ")));
}

std::unique_ptr<io::RowReader> open_csv(const Step& step, io::Split split, bool skip_bad,
                                        engine::Reader& values) {
  auto layout = engine::decode<io::CsvLayout>(values);
  const char start = engine::decode<std::string_view>(values).at(step.partition);
  return io::read_csv(std::move(split), std::move(layout), start, skip_bad);
}

void run_survey(Step& step, engine::Reader& values, const void* sink) {
  const io::Split split = take_split(step, values);
  send_one(*static_cast<const Sink<std::string>*>(sink),
           io::survey_csv(split, engine::decode<char>(values)));
}

std::string find_csv_starts(const ApplicationPtr& application, Call call,
                            const std::vector<io::Split>& splits, char delimiter) {
  if (!io::cuts_files(splits)) return std::string(splits.size(), '\0');
  const LineagePtr surveys = define_input(application, call, splits, &run_survey, delimiter);
  return io::chain_csv_surveys(run<std::string>(action<std::string>(*surveys, call, AllRecords{})));
}

void scan_rows(io::RowReader& reader, const TableFormat& format,
               const std::optional<Accumulator<std::int64_t>>& bad_records,
               engine::FunctionRef<void(io::Row, CellRules)> add,
               engine::FunctionRef<void()> flush) {
  std::vector<std::string_view> picked(format.picked.size());
  std::uint64_t counted = 0;
  for (bool more = true; more;) {
    const std::span<const io::Row> rows = reader.next();
    for (std::size_t index = 0; index < rows.size(); ++index) {
      for (std::size_t at = 0; at < picked.size(); ++at)
        picked[at] = rows[index][format.picked[at]];
      const io::Row row = picked.empty() ? rows[index] : picked;
      try {
        add(row, format.rules);
      } catch (const BadCell& bad) {
        const std::string_view cell = row[bad.cell];
        const std::string found =
            cell.data() == nullptr ? "null or missing" : fmt::format("{:?}", cell.substr(0, 200));
        reader.reject(
            index, fmt::format("{} is {}, not {}", format.names.at(bad.cell), found, bad.expected));
      }
    }
    // Count before the flush, which does not return if the action, such as take(), is satisfied.
    if (reader.skipped() > counted) {
      bad_records->add(static_cast<std::int64_t>(reader.skipped() - counted));
      counted = reader.skipped();
    }
    more = !rows.empty();
    if (more) flush();
  }
}

}  // namespace

std::string_view bare_number(std::string_view cell, bool whole) {
  cell = trimmed(cell);
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  // Exactly ".0", since "1.000" may be a thousand.
  if (whole && cell.ends_with(".0")) cell.remove_suffix(2);
  return cell;
}

std::string with_decimal_point(std::string_view cell) {
  std::string text(cell);
  for (char& letter : text) {
    if (letter == ',' || letter == '.') letter = letter == ',' ? '.' : ',';
  }
  return text;
}

std::optional<double> beyond_double(std::string_view cell) {
  double number = 0;
  const auto [stop, problem] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  if (problem != std::errc::result_out_of_range || stop != cell.data() + cell.size())
    return std::nullopt;
  // std::from_chars does not say on which side the range was left; a stream gives the nearest
  // value.
  std::istringstream text{std::string(cell)};
  text.imbue(std::locale::classic());
  text >> number;
  return std::abs(number) > 1 ? number * std::numeric_limits<double>::infinity() : number;
}

std::optional<bool> parse_bool(std::string_view cell) {
  if (is_one_of(trimmed(cell), {"true", "1", "yes"})) return true;
  if (is_one_of(trimmed(cell), {"false", "0", "no"})) return false;
  return std::nullopt;
}

bool means_missing(std::string_view cell) {
  cell = trimmed(cell);
  return cell.empty() || is_one_of(cell, {"NA", "N/A", "#N/A", "NULL", "None", "\\N"});
}

void scan_table(Step& step, engine::Reader& values,
                engine::FunctionRef<void(io::Row, CellRules)> add,
                engine::FunctionRef<void()> flush) {
  io::Split split = take_split(step, values);
  const auto format = engine::decode<TableFormat>(values);
  const auto bad_records = engine::decode<std::optional<Accumulator<std::int64_t>>>(values);
  for (const io::Split& part : io::separate_skippable(std::move(split))) {
    engine::Reader format_values = values;
    try {
      scan_rows(*format.open(step, part, bad_records.has_value(), format_values), format,
                bad_records, add, flush);
    } catch (const Error&) {
      if (part.empty()) throw;
      io::skip_or_rethrow(part[0].file);
    }
  }
}

void run_csv_rows(Step& step, engine::Reader& values, const void* sink) {
  send_rows<CsvRow>(step, values, sink,
                    [](CsvRow& row, io::Row cells) { row.assign(cells.begin(), cells.end()); });
}

void run_json_rows(Step& step, engine::Reader& values, const void* sink) {
  send_rows<JsonRow>(step, values, sink, [](JsonRow& row, io::Row cells) {
    row.clear();
    for (std::size_t name = 0; name < cells.size(); name += 2) {
      const std::string_view value = cells[name + 1];
      row.emplace_back(cells[name], value.data() == nullptr ? std::nullopt : std::optional(value));
    }
  });
}

std::vector<std::string> csv_header(const ApplicationPtr& application, const Paths& paths,
                                    const CsvOptions& options) {
  return layout_of_csv(list_files(*application, paths), options).header;
}

LineagePtr csv_source(const ApplicationPtr& application, Call call, const Paths& paths,
                      const CsvOptions& options, RowType type) {
  if (!options.header && !options.columns.empty()) {
    throw Error(describe(call) + " needs a header to find columns by name");
  }
  const std::vector<io::FileInfo> files = list_files(*application, paths);
  const io::CsvLayout layout = layout_of_csv(files, options);
  TableFormat format{.open = &open_csv, .rules = {true, options.decimal_comma}};
  if (layout.width > 0) {
    for (const std::string& name : options.columns)
      format.picked.push_back(find_column(call, layout.header, name));
    const std::size_t width = format.picked.empty() ? layout.width : format.picked.size();
    if (type.cells > 0 && type.cells != width) {
      throw Error(fmt::format(
          "{} reads {} columns into a record of {} fields; `columns` picks them by name",
          describe(call), width, type.cells));
    }
  }
  for (std::size_t cell = 0; layout.width > 0 && cell < type.cells; ++cell) {
    const std::size_t column = format.picked.empty() ? cell : format.picked[cell];
    format.names.push_back(options.header ? fmt::format("column {:?}", layout.header[column])
                                          : fmt::format("column {}", column + 1));
  }
  const auto splits = plan_files(*application, call, files, options.min_partitions);
  return define_input(application, call, splits, type.run, format, options.bad_records, layout,
                      find_csv_starts(application, call, splits, layout.dialect.delimiter));
}

}  // namespace relight::detail
