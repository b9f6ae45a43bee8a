#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "relight/api/condition.hpp"
#include "relight/api/shared.hpp"
#include "relight/io/output.hpp"

/// The options of the operations that read and write files. docs/files.md is the guide.
namespace relight {

/// A file, a directory or a glob, local or s3://; or several, as a list or between commas.
class Paths {
 public:
  template <class Text>
    requires std::is_constructible_v<std::string, const Text&>
  Paths(const Text& text) : Paths(std::initializer_list<std::string>{std::string(text)}) {}
  Paths(std::vector<std::string> items) : items_(std::move(items)) {}
  Paths(std::initializer_list<std::string> items);

  const std::vector<std::string>& items() const { return items_; }

 private:
  std::vector<std::string> items_;
};

struct TextOptions {
  /// What ends a record: any bytes. By default "\n", "\r\n" or "\r".
  std::string delimiter = {};
  std::int64_t min_partitions = 0;
};

struct CsvOptions {
  /// Zero: whichever of comma, semicolon, tab and bar the first file uses.
  char delimiter = 0;
  /// Whether each file's first row names the columns.
  bool header = true;
  /// The columns to read, by name and in this order. By default, all.
  std::vector<std::string> columns = {};
  /// Rows to pass over at the top of each file, not counting empty ones.
  std::uint32_t skip_rows = 0;
  /// Whether a row of nothing but delimiters is a record.
  bool keep_empty_rows = false;
  /// Whether numbers are written as 1,5 and never as 1.5.
  bool decimal_comma = false;
  std::int64_t min_partitions = 0;
  /// If given, a bad record is skipped and counted here, instead of failing the job.
  std::optional<Accumulator<std::int64_t>> bad_records = {};
};

struct JsonOptions {
  std::int64_t min_partitions = 0;
  /// If given, a bad record is skipped and counted here, instead of failing the job.
  std::optional<Accumulator<std::int64_t>> bad_records = {};
};

struct ParquetOptions {
  /// Only the rows that satisfy it are read. Folders and row groups that have none are skipped.
  Condition where = {};
  /// Whether a column that only some files have is null in the others, and not an error.
  bool merge_schema = false;
  /// The folder below which `key=value` names are columns. By default each of the paths.
  std::string base_path = {};
  /// If given, only files whose names match this glob are read.
  std::string name_pattern = {};
  std::int64_t min_partitions = 0;
};

using io::Compression;
using SaveOptions = io::OutputOptions;

struct SaveCsvOptions {
  bool overwrite = false;
  Compression compression = Compression::none;
  char delimiter = ',';
};

/// What saving a table does if its directory exists; see docs/partition-folders.md.
enum class SaveMode : std::uint8_t {
  error_if_exists,
  ignore,
  overwrite,
  append,
  overwrite_partitions
};

struct SaveFilesOptions {
  bool overwrite = false;
};

enum class ParquetCompression : std::uint8_t { none, snappy, gzip, zstd, lz4, brotli };

struct SaveParquetOptions {
  /// The columns that become `key=value` folders.
  std::vector<std::string> partition_by = {};
  SaveMode mode = SaveMode::error_if_exists;
  ParquetCompression compression = ParquetCompression::snappy;
  /// The columns whose strings are any bytes. All others must be UTF-8.
  std::vector<std::string> binary_columns = {};
};

}  // namespace relight
