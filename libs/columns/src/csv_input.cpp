#include <algorithm>
#include <limits>
#include <utility>

#include <fmt/core.h>

#include "relight/core/error.hpp"
#include "relight/core/limits.hpp"
#include "relight/core/log.hpp"
#include "text_input.hpp"

namespace relight::columns {
namespace {

bool is_blank(char letter) { return static_cast<unsigned char>(letter) <= ' '; }

/// Cuts lines into fields in Spark's dialect. Unlike RFC 4180, that has an escape character,
/// delimiters of any length, and a reading for every misplaced quote.
class CsvRecords {
 public:
  /// With `skip_header`, the header is not among the records.
  CsvRecords(Lines& lines, const TextOptions& options, bool skip_header)
      : lines_(lines),
        csv_(options.csv),
        multi_line_(options.multi_line),
        at_header_(skip_header && csv_.header && lines.start_their_file()) {}

  /// False at the end.
  bool next() {
    while (const std::optional<std::string_view> line = lines_.next()) {
      text_ = *line;
      if (std::ranges::all_of(text_, is_blank)) continue;
      if (csv_.comment != 0 && text_[0] == csv_.comment) continue;
      closed_ = split(text_);
      if (!closed_ && multi_line_) read_until_closed();
      if (!std::exchange(at_header_, false) && text_ != csv_.header_line) return true;
    }
    return false;
  }

  std::string_view text() const { return text_; }
  bool has_open_quote() const { return !closed_; }
  /// One that is empty and has no quotes has no data().
  const std::vector<std::string_view>& fields() const { return fields_; }

  bool is_null(std::string_view field) const {
    return field.data() == nullptr || field == csv_.null_value;
  }

  std::optional<double> special_real(std::string_view field) const {
    if (field == csv_.nan_value) return std::numeric_limits<double>::quiet_NaN();
    if (field == csv_.positive_infinity) return std::numeric_limits<double>::infinity();
    if (field == csv_.negative_infinity) return -std::numeric_limits<double>::infinity();
    return std::nullopt;
  }

 private:
  void read_until_closed() {
    joined_ = text_;
    while (const std::optional<std::string_view> line = lines_.next()) {
      (joined_ += '\n') += *line;
      if (joined_.size() > limits::record_bytes) {
        throw FatalError(fmt::format("{}: a quote above is never closed", lines_.place()));
      }
      if (split(csv_.quote + std::string(*line))) break;
    }
    closed_ = split(text_ = joined_);
  }

  bool is_delimiter(std::string_view rest) const {
    return rest[0] == csv_.delimiter[0] &&
           (csv_.delimiter.size() == 1 || rest.starts_with(csv_.delimiter));
  }

  /// Takes the text up to the next delimiter.
  std::string_view take_plain(std::string_view& rest) const {
    std::size_t size = 0;
    while (size < rest.size() && !is_delimiter({rest.data() + size, rest.size() - size})) ++size;
    std::string_view field(rest.data(), size);
    rest.remove_prefix(size);
    while (csv_.trim_end && !field.empty() && is_blank(field.back())) field.remove_suffix(1);
    return field;
  }

  std::string_view after_blanks(std::string_view rest) const {
    while (!rest.empty() && is_blank(rest[0]) && !is_delimiter(rest)) rest.remove_prefix(1);
    return rest;
  }

  /// Appends what follows an opening quote to the scratch. False if the quote is never closed.
  bool take_quoted(std::string_view& rest) {
    const std::size_t start = scratch_.size();
    const auto is_mark = [&](char letter) { return letter == csv_.quote || letter == csv_.escape; };
    while (true) {
      const std::size_t plain = std::ranges::find_if(rest, is_mark) - rest.begin();
      scratch_ += rest.substr(0, plain);
      if (plain == rest.size()) return rest = {}, false;
      const char mark = rest[plain];
      rest.remove_prefix(plain + 1);
      if (mark == csv_.escape && !rest.empty() && is_mark(rest[0])) {
        scratch_ += std::exchange(rest, rest.substr(1))[0];
        continue;
      }
      const std::string_view after = after_blanks(rest);
      if (mark == csv_.quote && (after.empty() || is_delimiter(after))) return rest = after, true;
      scratch_ += mark;
      if (mark != csv_.quote || rest[0] == csv_.quote) continue;
      // Text follows a quote. The field keeps its quotes, and ends at the next delimiter.
      scratch_.insert(start, 1, csv_.quote) += take_plain(rest);
      return true;
    }
  }

  /// False if the last field's quote is never closed.
  bool split(std::string_view rest) {
    fields_.clear();
    scratch_.clear();
    scratch_.reserve(rest.size());  // So views of it never move.
    for (bool closed = true;; rest.remove_prefix(csv_.delimiter.size())) {
      if (csv_.trim_start) rest = after_blanks(rest);
      if (csv_.quote != 0 && rest.starts_with(csv_.quote)) {
        const std::size_t start = scratch_.size();
        rest.remove_prefix(1);
        closed = take_quoted(rest);
        const std::string_view field = std::string_view(scratch_).substr(start);
        fields_.push_back(field.empty() ? csv_.empty_value : field);
      } else {
        const std::string_view field = take_plain(rest);
        fields_.push_back(field.empty() ? std::string_view() : field);
      }
      if (rest.empty()) return closed;
    }
  }

  Lines& lines_;
  const CsvOptions& csv_;
  bool multi_line_;
  bool at_header_;
  bool closed_ = true;
  std::string_view text_;
  std::string joined_;
  std::string scratch_;
  std::vector<std::string_view> fields_;
};

class CsvReader final : public TextReader {
 public:
  CsvReader(Lines lines, Type row, const TextOptions& options)
      : TextReader(std::move(lines), std::move(row), options), records_(lines_, options_, true) {}

 private:
  std::optional<std::size_t> read_record() override {
    if (!records_.next()) return std::nullopt;
    if (records_.has_open_quote() && !std::exchange(warned_, true)) {
      log::warn("{}: a quote is never closed in {:?}{}", lines_.name(),
                records_.text().substr(0, 80),
                options_.multi_line ? "" : "; if fields span lines, set multiLine=True");
    }
    const std::vector<std::string_view>& fields = records_.fields();
    const std::size_t width = row_.children.size() - std::size_t{corrupt_ < row_.children.size()};
    if (fields.size() != width) {
      note_problem(!wants_reason()
                       ? ""
                       : fmt::format("the row has {} {:?}-separated fields for {} columns",
                                     fields.size(), options_.csv.delimiter, width));
    }
    for (std::size_t index = 0; index < width; ++index) {
      const std::size_t column = index + std::size_t{index >= corrupt_};
      add_field(index < fields.size() ? fields[index] : std::string_view(), row_.children[column],
                rows_.child(column));
    }
    end_row(records_.text());
    return records_.text().size();
  }

  void add_field(std::string_view field, const Type& type, Builder& out) {
    if (records_.is_null(field)) return out.add_null();
    if (type.kind == Kind::float64 || type.kind == Kind::float32) {
      if (const std::optional<double> special = records_.special_real(field)) {
        return type.kind == Kind::float64 ? out.add(*special) : out.add<float>(*special);
      }
    }
    if (options_.spelling.parse(field, type, out)) return;
    out.add_null();
    note_misfit(type, type, field);
  }

  CsvRecords records_;
  bool warned_ = false;
};

/// `known` is what the column's earlier values need.
Type csv_field_type(std::string_view field, Kind known, const CsvRecords& records,
                    const TextOptions& options) {
  if (known == Kind::null || is_number(known)) {
    if (const std::optional<std::int64_t> number = parse_integer(field)) {
      return {*number == static_cast<std::int32_t>(*number) ? Kind::int32 : Kind::int64};
    }
    if (known != Kind::float64 && field.find_first_of(".eE,") == std::string_view::npos) {
      if (std::optional<Type> decimal = decimal_type_of(field)) return *decimal;
    }
    if (parse_real(field) || records.special_real(field)) return {Kind::float64};
    if (known != Kind::null) return {Kind::text};
  }
  static const TimeFormat iso_date("yyyy-MM-dd");
  const Spelling& spelling = options.spelling;
  const TimeFormat& date = spelling.date.has_pattern() ? spelling.date : iso_date;
  if (options.csv.infer_dates && known != Kind::timestamp && date.parse(field)) return {Kind::date};
  if (spelling.timestamp.parse(field)) return {Kind::timestamp};
  return {parse_boolean(field) ? Kind::boolean : Kind::text};
}

}  // namespace

std::unique_ptr<BatchReader> read_csv_rows(Lines lines, Type row, const TextOptions& options) {
  return std::make_unique<CsvReader>(std::move(lines), std::move(row), options);
}

Type infer_csv(Lines lines, const TextOptions& options) {
  Type row{Kind::record};
  for (CsvRecords records(lines, options, true); records.next();) {
    for (std::size_t index = 0; index < records.fields().size(); ++index) {
      if (index == row.children.size())
        row.children.push_back({.name = fmt::format("{:010}", index)});
      Type& known = row.children[index];
      const std::string_view field = records.fields()[index];
      if (known.kind == Kind::text || records.is_null(field)) continue;
      const Type found = csv_field_type(field, known.kind, records, options);
      if (found.kind != known.kind || found.kind == Kind::decimal) widen(known, found);
    }
  }
  return row;
}

std::vector<CsvRecord> first_csv_records(Lines lines, const TextOptions& options,
                                         std::size_t count) {
  std::vector<CsvRecord> first;
  for (CsvRecords records(lines, options, false); first.size() < count && records.next();) {
    first.push_back(
        {std::string(records.text()), {records.fields().begin(), records.fields().end()}});
  }
  return first;
}

}  // namespace relight::columns
