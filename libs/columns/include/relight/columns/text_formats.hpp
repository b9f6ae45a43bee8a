#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "relight/columns/scalars.hpp"
#include "relight/io/readers.hpp"

/// CSV, JSON and text as Spark's DataFrames have them. The options keep Spark's meanings.
namespace relight::columns {

enum class TextFormat : std::uint8_t { text, csv, json };

/// What becomes of a malformed record.
enum class ParseMode : std::uint8_t {
  /// It is a row, with nulls for what could not be read.
  permissive,
  drop_malformed,
  /// It is a FatalError that names the file, the line, the column and the cause.
  fail_fast,
};

struct CsvOptions {
  std::string delimiter = ",";
  /// Zero for none.
  char quote = '"';
  char escape = '\\';
  char comment = 0;
  bool header = false;
  /// A line to skip wherever it is, if it is not empty.
  std::string header_line = {};
  bool trim_start = false;
  bool trim_end = false;
  std::string null_value = {};
  std::string empty_value = {};
  std::string nan_value = "NaN";
  std::string positive_infinity = "Inf";
  std::string negative_infinity = "-Inf";
  bool infer_dates = true;
  bool quote_all = false;
  bool escape_quotes = true;
};

struct JsonOptions {
  bool comments = false;
  bool unquoted_names = false;
  bool single_quotes = true;
  bool leading_zeros = false;
  bool any_escape = false;
  bool control_characters = false;
  bool non_numbers = true;
  bool primitives_as_text = false;
  bool prefer_decimals = false;
  bool infer_timestamps = false;
  bool omit_nulls = true;
};

struct TextOptions {
  TextFormat format = TextFormat::text;
  /// If empty, any line break is read and "\n" is written.
  std::string line_separator = {};
  /// Files must then not be cut. A CSV field may span lines, and otherwise a file is one record.
  bool multi_line = false;
  /// For an encoding of one byte for each character: the UTF-8 of those from 128 up.
  std::vector<std::string> upper_characters = {};
  ParseMode mode = ParseMode::permissive;
  /// Whether a reader warns of its first malformed record, unless the corrupt column shows that.
  bool warn_of_malformed = false;
  /// The column that gets the text of a malformed record, if there is one of this name.
  std::string corrupt_column = {};
  Spelling spelling = {};
  CsvOptions csv = {};
  JsonOptions json = {};
};

/// The lines of a piece of a file, or of an RDD, in UTF-8.
class Lines {
 public:
  Lines(const io::Piece& piece, const TextOptions& options);
  explicit Lines(std::unique_ptr<io::RecordReader> records) : records_(std::move(records)) {}

  /// Valid until the next call.
  std::optional<std::string_view> next();
  bool start_their_file() const { return piece_ && piece_->begin == 0; }
  std::string name() const { return piece_ ? piece_->file.path : "the RDD"; }
  /// Where the last one is, as "PATH:LINE". It may read the file up to there.
  std::string place() const;

 private:
  std::unique_ptr<io::RecordReader> records_;
  std::span<const std::string_view> batch_;
  std::optional<io::Piece> piece_;
  std::string separator_;
  bool whole_ = false;
  std::vector<std::string> upper_characters_;
  std::string converted_;
  std::uint64_t count_ = 0;
};

class BatchReader {
 public:
  virtual ~BatchReader() = default;
  /// The next rows, or nothing at the end.
  virtual std::optional<Column> next() = 0;
};

/// Fields of `row` that are of kind null are not converted.
std::unique_ptr<BatchReader> read_text(Lines lines, Type row, const TextOptions& options);

/// A record of the narrowest types that hold every value, which widen() can combine with those of
/// other lines. The fields of CSV are named by their position, in ten digits.
Type infer_csv(Lines lines, const TextOptions& options);
Type infer_json(Lines lines, const TextOptions& options);

struct CsvRecord {
  std::string line;
  std::vector<std::string> fields;
};

/// Up to `count` records from the top, with the header.
std::vector<CsvRecord> first_csv_records(Lines lines, const TextOptions& options,
                                         std::size_t count);

/// Appends a line for each row.
void write_text(const Type& row, const Column& batch, const TextOptions& options, std::string& out);

}  // namespace relight::columns
