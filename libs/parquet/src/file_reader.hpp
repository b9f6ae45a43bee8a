#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include "input_file.hpp"
#include "leaf.hpp"
#include "relight/io/partitions.hpp"

namespace relight::parquet {

using detail::Column;

/// Puts a Column together from the levels of a leaf below it.
struct ColumnBuilder {
  /// Null if the file does not have the column: it is missing, from a folder, or a flattened
  /// struct.
  const Leaf* leaf = nullptr;
  /// The definition levels from which on it has a place in its list, and is not null.
  int slot_level = 0;
  int defined_level = 0;
  /// How many lists it is in.
  int depth = 0;
  bool is_list = false;
  bool is_missing = false;
  std::string name;
  std::vector<ColumnBuilder> parts;

  /// For a partition column: its value, and a batch of that as a Column holds it.
  const io::Value* folder_value = nullptr;
  std::vector<std::byte> constants;

  std::vector<std::uint8_t> present;
  std::vector<std::uint32_t> offsets;
  std::vector<Column> built_parts;

  /// For the rows that the leaves have taken last, which give it `slots` values.
  Column build(std::size_t slots);

 private:
  bool find_slots(std::size_t slots);
};

/// Reads the columns of one file, by name. Nothing is taken from another file's schema.
///
/// Its errors do not name the file. A FatalError is a column that does not fit, and any exception
/// of Arrow's is damage.
class FileReader {
 public:
  /// With `merge_schema`, a column that the file lacks is null.
  FileReader(std::shared_ptr<InputFile> input, const std::string& path,
             std::span<const io::PartitionColumn> partitions, bool merge_schema);

  const pq::FileMetaData& metadata() const { return *metadata_; }

  /// Has `shape`, which name_columns() has named, read from now on. The fields of structs that have
  /// no names yet get the file's, in order.
  ColumnBuilder select(Shape& shape);
  /// The field that holds the values of a column exactly; its kind is `unread` if it is nested,
  /// missing or always null.
  Shape::Type natural_type(const std::string& column) const;
  /// The columns and fields that select() has not found.
  const std::vector<std::string>& missing() const { return missing_; }

  /// The statistics of a column that is selected as `type`, as `min` and `max` in `values`.
  struct Statistics {
    alignas(io::Int128) std::byte values[32] = {};
    bool has_range = false;
    bool may_have_nulls = true;
    bool may_have_values = true;
    std::shared_ptr<void> owner;
  };
  Statistics statistics(const ColumnBuilder& column, const Shape::Type& type, int row_group) const;

  /// Where a row group is in the file.
  io::ByteRange range_of(int row_group) const;
  /// The row groups must then be started in the same order.
  void will_read(int row_group);
  void start(int row_group);
  /// Moves to the row group's next batch, and returns its size: zero at the end.
  std::size_t next_batch();

  /// The column that Arrow is reading, if any.
  const Leaf* busy_leaf() const { return busy_leaf_; }

 private:
  using Field = pq::arrow::SchemaField;
  struct Levels {
    int slot = 0;
    int defined = 0;
    int depth = 0;
  };

  const io::Value* find_partition(std::string_view name) const;
  const Field* find_path(const std::vector<Field>& fields, std::string_view name,
                         Levels& levels) const;
  ColumnBuilder select_partition(const Shape& shape, const io::Value& value);
  ColumnBuilder select_missing(const std::string& name, const std::vector<Field>& fields);
  ColumnBuilder select_field(Shape& shape, const Field& field, Levels levels,
                             const std::string& name);
  void select_parts(Shape& shape, const Field& field, Levels levels, ColumnBuilder& builder);
  const Leaf& add_leaf(const Field& field, Levels levels, std::optional<Conversion> conversion);

  std::shared_ptr<InputFile> input_;
  std::span<const io::PartitionColumn> partitions_;
  std::vector<io::Value> partition_values_;
  bool merge_schema_;
  std::unique_ptr<pq::ParquetFileReader> reader_;
  std::shared_ptr<pq::FileMetaData> metadata_;
  pq::arrow::SchemaManifest manifest_;
  JulianTimes julian_;

  std::deque<Leaf> leaves_;
  std::vector<std::string> missing_;
  const Leaf* busy_leaf_ = nullptr;
  std::uint64_t rows_left_ = 0;
};

}  // namespace relight::parquet
