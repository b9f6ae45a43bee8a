#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "file_reader.hpp"
#include "relight/io/row_filter.hpp"

namespace relight::parquet {

/// A Filter as it applies to one file: it skips row groups, and tests rows.
class RowFilter {
 public:
  /// Selects the columns that `filter` names. Throws a FatalError if one cannot be compared with
  /// its constant.
  RowFilter(io::Filter filter, FileReader& file);

  bool may_keep_rows(int row_group) const;
  bool keeps_all_rows(int row_group) const;

  /// Those of the `rows` of the file's batch that pass.
  std::vector<std::uint32_t> kept_rows(std::size_t rows);

 private:
  /// Every column is compared as numbers or text: a bool as 0 or 1, and a time in ticks.
  struct Tested {
    Shape shape;
    ColumnBuilder builder;
  };

  void prepare(io::Filter& filter);
  io::BoundsOfColumn bounds_in(int row_group) const;

  FileReader& file_;
  io::Filter filter_;
  std::map<std::string, Tested> columns_;
  /// Of each comparison in `filter_` that has tested a batch.
  std::map<const io::Filter*, io::SortedConstants> constants_;
};

}  // namespace relight::parquet

/// A record type cannot hold itself, so a tree travels as bytes.
template <>
struct relight::Codec<relight::io::Filter> {
  static std::string encode(const io::Filter& filter);
  static io::Filter decode(std::string_view bytes);
};
