#pragma once

#include "relight/columns/text_formats.hpp"

namespace relight::columns {

/// Collects rows into batches for the parser of a format, and deals with malformed ones.
class TextReader : public BatchReader {
 public:
  std::optional<Column> next() final;

 protected:
  TextReader(Lines lines, Type row, const TextOptions& options);

  /// Parses one record, and gives its size; nothing at the end.
  virtual std::optional<std::size_t> read_record() = 0;

  /// Whether note_problem() would show its reason.
  bool wants_reason() const { return will_warn_ || options_.mode == ParseMode::fail_fast; }
  /// Both make the current row malformed.
  void note_problem(std::string_view why);
  void note_misfit(const Type& column, const Type& type, std::string_view text);
  /// Call it when each column but `corrupt_` has got a value.
  void end_row(std::string_view record);

  Lines lines_;
  Type row_;
  TextOptions options_;
  Builder rows_;
  /// The position of the corrupt column, or the number of columns.
  std::size_t corrupt_;

 private:
  bool will_warn_;
  bool malformed_ = false;
};

std::unique_ptr<BatchReader> read_csv_rows(Lines lines, Type row, const TextOptions& options);
std::unique_ptr<BatchReader> read_json_rows(Lines lines, Type row, const TextOptions& options);

}  // namespace relight::columns
