#pragma once

#include <cstdint>
#include <memory>

#include <parquet/column_page.h>
#include <parquet/column_reader.h>

namespace relight::parquet {

namespace pq = ::parquet;

/// The pages of one column chunk, on their way from Arrow's page reader to its column reader,
/// which does not tell how they are encoded.
class Pages final : public pq::PageReader {
 public:
  explicit Pages(std::unique_ptr<pq::PageReader> stored) : stored_(std::move(stored)) {}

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
  std::unique_ptr<pq::PageReader> stored_;
  /// Of the last page of values.
  pq::Encoding::type encoding_ = pq::Encoding::PLAIN;
  std::size_t size_ = 0;
};

}  // namespace relight::parquet
