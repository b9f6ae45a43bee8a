#pragma once

#include <string>
#include <vector>

#include "lines.hpp"
#include "relight/core/error.hpp"
#include "relight/io/tables.hpp"

namespace relight::io {

/// Collects a batch of rows for a parser, and deals with bad ones.
class BatchedRows : public RowReader {
 public:
  explicit BatchedRows(bool skip_bad) : skip_bad_(skip_bad) {}

  std::span<const Row> next() final {
    cells_.clear();
    places_.clear();
    rows_.clear();
    while (places_.empty() && parse_more()) {
    }
    std::size_t first = 0;
    for (const Place& place : places_) {
      rows_.emplace_back(cells_.data() + first, place.cells_end - first);
      first = place.cells_end;
    }
    return rows_;
  }

  void reject(std::size_t row, std::string_view why) final { reject_at(places_[row].offset, why); }
  std::uint64_t skipped() const final { return skipped_; }

 protected:
  /// Adds any number of rows, of one file; false at the end of the split.
  virtual bool parse_more() = 0;
  virtual const FileInfo& file() const = 0;

  /// A row is built at the end of these, and then kept or dropped.
  std::vector<std::string_view>& cells() { return cells_; }
  std::size_t row_start() const { return places_.empty() ? 0 : places_.back().cells_end; }
  void keep_row(std::uint64_t offset) { places_.push_back({offset, cells_.size()}); }
  void drop_row() { cells_.resize(row_start()); }
  bool batch_full() const { return places_.size() >= batch_records; }

  void reject_at(std::uint64_t offset, std::string_view why) {
    if (!skip_bad_) throw FatalError(describe_line(file(), offset) + ": " + std::string(why));
    ++skipped_;
  }

 private:
  struct Place {
    std::uint64_t offset;
    std::size_t cells_end;
  };

  bool skip_bad_;
  std::uint64_t skipped_ = 0;
  std::vector<std::string_view> cells_;
  std::vector<Place> places_;
  std::vector<Row> rows_;
};

}  // namespace relight::io
