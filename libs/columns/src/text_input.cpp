#include "text_input.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "relight/core/error.hpp"
#include "relight/core/log.hpp"

namespace relight::columns {
namespace {

class PlainTextReader final : public TextReader {
 public:
  PlainTextReader(Lines lines, Type row, const TextOptions& options)
      : TextReader(std::move(lines), std::move(row), options) {}

 private:
  std::optional<std::size_t> read_record() override {
    const std::optional<std::string_view> line = lines_.next();
    if (!line) return std::nullopt;
    options_.spelling.parse(*line, row_.children.at(0), rows_.child(0));
    rows_.close();
    return line->size();
  }
};

}  // namespace

Lines::Lines(const io::Piece& piece, const TextOptions& options)
    : piece_(piece),
      separator_(options.line_separator),
      whole_(options.multi_line && options.format != TextFormat::csv),
      upper_characters_(options.upper_characters) {
  records_ = whole_ ? io::read_whole_files({piece}) : io::read_delimited({piece}, separator_);
}

std::optional<std::string_view> Lines::next() {
  if (batch_.empty() && records_) batch_ = records_->next();
  if (batch_.empty()) {
    records_.reset();
    return std::nullopt;
  }
  ++count_;
  const std::string_view line = std::exchange(batch_, batch_.subspan(1)).front();
  if (upper_characters_.empty()) return line;
  converted_.clear();
  for (const char letter : line) {
    const auto byte = static_cast<unsigned char>(letter);
    byte < 128 ? converted_ += letter : converted_ += upper_characters_.at(byte - 128);
  }
  return converted_;
}

std::string Lines::place() const {
  if (!piece_) return fmt::format("record {} of the partition", count_);
  if (whole_) return piece_->file.path;
  std::uint64_t number = count_;
  if (piece_->begin > 0) {
    const auto earlier = io::read_delimited({{piece_->file, 0, piece_->begin}}, separator_);
    while (const std::size_t more = earlier->next().size()) number += more;
  }
  return fmt::format("{}:{}", piece_->file.path, number);
}

TextReader::TextReader(Lines lines, Type row, const TextOptions& options)
    : lines_(std::move(lines)),
      row_(std::move(row)),
      options_(options),
      rows_(row_),
      corrupt_(std::ranges::find(row_.children, options.corrupt_column, &Type::name) -
               row_.children.begin()),
      will_warn_(options.warn_of_malformed && corrupt_ == row_.children.size()) {}

std::optional<Column> TextReader::next() {
  for (std::size_t bytes = 0; rows_.size() < batch_rows;) {
    const std::optional<std::size_t> size = read_record();
    if (!size || ((bytes += *size) >= batch_bytes && rows_.size() > 0)) break;
  }
  return rows_.size() > 0 ? std::optional(rows_.finish()) : std::nullopt;
}

void TextReader::note_problem(std::string_view why) {
  malformed_ = true;
  if (std::exchange(will_warn_, false)) {
    // The number of a line in a later piece would cost a reading of the file up to there.
    log::warn(
        "{}: {}; as in Spark, what does not fit is null. mode='FAILFAST' makes that an error, and "
        "mode='PERMISSIVE' silences this",
        lines_.start_their_file() ? lines_.place() : lines_.name(), why);
  }
  if (options_.mode != ParseMode::fail_fast) return;
  throw FatalError(fmt::format("{}: {}, and the mode is FAILFAST", lines_.place(), why));
}

void TextReader::note_misfit(const Type& column, const Type& type, std::string_view text) {
  malformed_ = true;
  if (!wants_reason()) return;
  note_problem(fmt::format("column {:?} has {:?}, which does not fit the type {}", column.name,
                           text.substr(0, 80), type_name(type)));
}

void TextReader::end_row(std::string_view record) {
  const bool malformed = std::exchange(malformed_, false);
  if (malformed && options_.mode == ParseMode::drop_malformed) return rows_.truncate(rows_.size());
  if (corrupt_ < row_.children.size()) {
    Builder& column = rows_.child(corrupt_);
    malformed&& column.kind() == Kind::text ? column.add_bytes(record) : column.add_null();
  }
  rows_.close();
}

std::unique_ptr<BatchReader> read_text(Lines lines, Type row, const TextOptions& options) {
  if (options.format == TextFormat::text) {
    return std::make_unique<PlainTextReader>(std::move(lines), std::move(row), options);
  }
  const auto read = options.format == TextFormat::csv ? read_csv_rows : read_json_rows;
  return read(std::move(lines), std::move(row), options);
}

}  // namespace relight::columns
