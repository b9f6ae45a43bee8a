#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <parquet/column_page.h>
#include <parquet/column_reader.h>

namespace relight::parquet {

namespace pq = ::parquet;

/// The pages of one column chunk, on their way from Arrow's page reader to its column reader.
class Pages final : public pq::PageReader {
 public:
  /// With `is_snappy`, `stored` gives the pages as they are in the file, and this decompresses
  /// them into `buffer`, which outlasts the chunk so that it is allocated once.
  Pages(std::unique_ptr<pq::PageReader> stored, bool is_snappy, std::vector<std::uint8_t>& buffer)
      : stored_(std::move(stored)), is_snappy_(is_snappy), buffer_(buffer) {}

  std::shared_ptr<pq::Page> NextPage() override;
  void set_max_page_header_size(std::uint32_t size) override {
    stored_->set_max_page_header_size(size);
  }

  /// Whether the values of the last page are those of the chunk's dictionary.
  bool uses_dictionary() const {
    return encoding_ == pq::Encoding::RLE_DICTIONARY || encoding_ == pq::Encoding::PLAIN_DICTIONARY;
  }
  /// The most memory that decoding one value of the last page may take. It is zero unless the
  /// page's values share their prefixes, since all others are used where they lie.
  std::size_t max_copied_bytes() const {
    return encoding_ == pq::Encoding::DELTA_BYTE_ARRAY ? size_ : 0;
  }

 private:
  std::shared_ptr<pq::Page> decompress(std::shared_ptr<pq::Page> page);
  /// The first `plain_bytes` of the page are not compressed.
  std::shared_ptr<::arrow::Buffer> decompress_after(const pq::Page& page, std::int64_t plain_bytes);

  std::unique_ptr<pq::PageReader> stored_;
  bool is_snappy_;
  std::vector<std::uint8_t>& buffer_;
  /// Of the last page of values.
  pq::Encoding::type encoding_ = pq::Encoding::PLAIN;
  std::size_t size_ = 0;
};

}  // namespace relight::parquet
