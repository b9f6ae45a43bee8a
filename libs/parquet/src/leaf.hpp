#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <parquet/column_reader.h>

#include "conversion.hpp"
#include "pages.hpp"
#include "relight/api/dictionary.hpp"
#include "relight/engine/buffer.hpp"

namespace relight::parquet {

/// The most rows in a batch.
inline constexpr std::size_t batch_rows = 2048;

/// Some whole rows of a leaf.
struct LeafRows {
  /// Parquet's levels. Each is empty if the leaf's maximum is zero.
  std::span<const std::int16_t> definition;
  std::span<const std::int16_t> repetition;
  /// Whether every definition level is known to be the maximum.
  bool all_defined = true;
  /// One for each row or, in a list, each element, be it null or not.
  const void* values = nullptr;
};

/// Reads one of a file's columns of single values. Text is not copied: it points into the page or
/// the dictionary, unless a row goes on in the next page.
class Leaf {
 public:
  /// `slot_level` is the definition level from which on a value or a null stands in its list.
  /// Without a `conversion`, only the levels are read.
  Leaf(const pq::ColumnDescriptor& column, int index, int slot_level,
       std::optional<Conversion> conversion);

  int index() const { return index_; }
  std::string name() const { return column_.path()->ToDotString(); }

  /// Begins a row group.
  void start(std::unique_ptr<pq::PageReader> stored);

  /// How many rows take() can give now; at least one. If that needs a read, earlier rows go.
  std::size_t ready_rows();
  void take(std::size_t rows);
  /// What the last take() gave.
  const LeafRows& rows() const { return taken_; }

 private:
  void keep_unfinished_row();
  void announce_dictionary();
  void read_more();
  std::int64_t read_batch(std::int64_t levels, std::int64_t& values);
  void spread_values(std::size_t levels, std::size_t values);
  std::size_t count_slots(std::size_t begin, std::size_t end) const;
  std::byte* slot(std::size_t index) { return values_.data() + index * width_; }

  const pq::ColumnDescriptor& column_;
  const int index_;
  const int slot_level_;
  const std::optional<Conversion> conversion_;
  const std::size_t width_;
  const bool is_text_;

  std::shared_ptr<pq::ColumnReader> reader_;
  /// The reader owns them.
  const Pages* pages_ = nullptr;
  /// The reader's dictionary of text, from the first page that uses it.
  std::optional<detail::Dictionary> dictionary_;
  std::uint64_t levels_read_ = 0;
  /// Values of the physical type.
  std::vector<std::byte> raw_;

  std::vector<std::int16_t> definition_;
  std::vector<std::int16_t> repetition_;
  std::vector<std::byte> values_;
  /// How much of those is filled, and how much of that is taken.
  std::size_t levels_ = 0;
  std::size_t slots_ = 0;
  std::size_t levels_taken_ = 0;
  std::size_t slots_taken_ = 0;
  std::size_t ready_rows_ = 0;
  bool all_defined_ = true;

  /// The text of the first `slots_copied_` slots.
  engine::Arena copies_;
  std::size_t slots_copied_ = 0;
  LeafRows taken_;
};

}  // namespace relight::parquet
