#include "leaf.hpp"

#include <algorithm>
#include <cstring>

#include <arrow/memory_pool.h>
#include <parquet/exception.h>

#include "relight/core/units.hpp"

namespace relight::parquet {
namespace {

/// The most memory that Arrow may take for the text of one column's batch.
constexpr std::size_t max_batch_bytes = 64 * MiB;

}  // namespace

Leaf::Leaf(const pq::ColumnDescriptor& column, int index, int slot_level,
           std::optional<Conversion> conversion)
    : column_(column),
      index_(index),
      slot_level_(slot_level),
      conversion_(std::move(conversion)),
      width_(conversion_ ? conversion_->width() : 0),
      is_text_(conversion_ && StoredType::of(column, {}).type.kind == Shape::Kind::text),
      raw_(batch_rows * sizeof(pq::ByteArray)) {}

void Leaf::start(std::unique_ptr<pq::PageReader> stored) {
  auto pages = std::make_unique<Pages>(std::move(stored));
  pages_ = pages.get();
  dictionary_.reset();
  reader_ = pq::ColumnReader::Make(&column_, std::move(pages), ::arrow::system_memory_pool());
  levels_read_ = levels_ = slots_ = levels_taken_ = slots_taken_ = ready_rows_ = slots_copied_ = 0;
  copies_.clear();
}

std::size_t Leaf::ready_rows() {
  while (ready_rows_ == 0) {
    keep_unfinished_row();
    if (reader_->HasNext()) {
      read_more();
    } else if (levels_ > 0) {
      ready_rows_ = 1;
    } else {
      throw pq::ParquetException("it has fewer rows than its row group");
    }
  }
  return ready_rows_;
}

void Leaf::take(std::size_t rows) {
  const std::size_t begin = levels_taken_;
  const bool repeated = column_.max_repetition_level() > 0;
  levels_taken_ += repeated ? 0 : rows;
  for (std::size_t left = repeated ? rows : 0; left > 0; --left) {
    do ++levels_taken_;
    while (levels_taken_ < levels_ && repetition_[levels_taken_] != 0);
  }
  const auto part = [&](const std::vector<std::int16_t>& levels) {
    return levels.empty() ? std::span(levels)
                          : std::span(levels).subspan(begin, levels_taken_ - begin);
  };
  taken_ = {part(definition_), part(repetition_), all_defined_, slot(slots_taken_)};
  slots_taken_ += count_slots(begin, levels_taken_);
  ready_rows_ -= rows;
}

/// Moves it to the front, and copies its text out of the page that is about to be replaced.
void Leaf::keep_unfinished_row() {
  if (levels_taken_ > 0) {
    // A row has ended since the last copies were made, so they are all taken.
    if (std::exchange(slots_copied_, 0) > 0) copies_.clear();
    levels_ -= levels_taken_;
    slots_ -= slots_taken_;
    if (levels_ > 0) {
      std::memmove(definition_.data(), &definition_[levels_taken_], levels_ * sizeof(std::int16_t));
      std::memmove(repetition_.data(), &repetition_[levels_taken_], levels_ * sizeof(std::int16_t));
      if (conversion_) std::memmove(slot(0), slot(slots_taken_), slots_ * width_);
    }
    levels_taken_ = slots_taken_ = 0;
  }
  for (; is_text_ && slots_copied_ < slots_; ++slots_copied_) {
    auto& text = *reinterpret_cast<std::string_view*>(slot(slots_copied_));
    text = copies_.copy(text);
  }
}

void Leaf::announce_dictionary() {
  const pq::ByteArray* texts = nullptr;
  std::int32_t count = 0;
  std::int64_t none = 0;
  static_cast<pq::ByteArrayReader&>(*reader_).ReadBatchWithDictionary(0, nullptr, nullptr, nullptr,
                                                                      &none, &texts, &count);
  const std::uint8_t* const begin = count > 0 ? texts[0].ptr : nullptr;
  // Arrow lays the texts end to end. Nothing can be promised about memory between them.
  std::size_t size = 0;
  for (std::int32_t at = 0; at < count && texts[at].ptr == begin + size; ++at) {
    size += texts[at].len;
  }
  dictionary_.emplace(std::string_view(reinterpret_cast<const char*>(begin), size));
}

void Leaf::read_more() {
  if (is_text_ && !dictionary_ && pages_->uses_dictionary() &&
      column_.physical_type() == pq::Type::BYTE_ARRAY) {
    announce_dictionary();
  }
  if (column_.max_definition_level() > 0 && definition_.size() < levels_ + batch_rows) {
    definition_.resize(levels_ + batch_rows);
    if (column_.max_repetition_level() > 0) repetition_.resize(levels_ + batch_rows);
  }
  values_.resize(std::max(values_.size(), (slots_ + batch_rows) * width_));

  // After a page's end, this brings the batches of all columns into step again.
  const std::size_t to_step = batch_rows - levels_read_ % batch_rows;
  const std::size_t fitting = 1 + max_batch_bytes / (1 + pages_->max_copied_bytes());
  std::int64_t values = 0;
  const std::size_t levels = read_batch(std::min(to_step, fitting), values);
  if (levels == 0) throw pq::ParquetException("a page has fewer values than it says");
  all_defined_ = (levels_ == 0 || all_defined_) && std::cmp_equal(values, levels);
  if (conversion_) conversion_->convert(raw_.data(), values, slot(slots_));
  spread_values(levels, values);

  if (repetition_.empty()) {
    ready_rows_ = levels;
  } else {
    if (repetition_[0] != 0) throw pq::ParquetException("it starts within a row");
    const std::int16_t* first = repetition_.data();
    ready_rows_ =
        std::count(first + std::max<std::size_t>(levels_, 1), first + levels_ + levels, 0);
  }
  levels_ += levels;
  levels_read_ += levels;
}

std::int64_t Leaf::read_batch(std::int64_t levels, std::int64_t& values) {
  const auto read = [&]<class Type>(Type) {
    const auto free_part = [&](std::vector<std::int16_t>& all) {
      return all.empty() ? nullptr : &all[levels_];
    };
    return static_cast<pq::TypedColumnReader<Type>&>(*reader_).ReadBatch(
        levels, free_part(definition_), free_part(repetition_),
        reinterpret_cast<typename Type::c_type*>(raw_.data()), &values);
  };
  return visit_physical_type(column_.physical_type(), read);
}

/// Makes a slot of zeros for each null among the new `levels`.
void Leaf::spread_values(std::size_t levels, std::size_t values) {
  const std::int16_t defined = column_.max_definition_level();
  const std::int16_t* first = definition_.data() + (defined > 0 ? levels_ : 0);
  if (values != levels &&
      (defined == 0 || std::cmp_not_equal(std::count(first, first + levels, defined), values))) {
    throw pq::ParquetException("a page has fewer values than it says");
  }
  const std::size_t slots = values == levels ? levels : count_slots(levels_, levels_ + levels);
  const auto spread = [&]<std::size_t width>() {
    std::byte* const start = slot(slots_);
    for (std::size_t to = slots, from = values, level = levels; to > from;) {
      if (first[--level] == defined) {
        std::memcpy(start + --to * width, start + --from * width, width);
      } else if (first[level] >= slot_level_) {
        std::memset(start + --to * width, 0, width);
      }
    }
  };
  if (width_ == 8) spread.operator()<8>();
  if (width_ == 16) spread.operator()<16>();
  slots_ += slots;
}

std::size_t Leaf::count_slots(std::size_t begin, std::size_t end) const {
  if (slot_level_ == 0) return end - begin;
  return std::count_if(definition_.data() + begin, definition_.data() + end,
                       [&](std::int16_t level) { return level >= slot_level_; });
}

}  // namespace relight::parquet
