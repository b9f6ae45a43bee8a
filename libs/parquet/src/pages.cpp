#include "pages.hpp"

#include <algorithm>

#include <arrow/buffer.h>
#include <parquet/exception.h>

#include "snappy.hpp"

namespace relight::parquet {

std::shared_ptr<pq::Page> Pages::NextPage() {
  std::shared_ptr<pq::Page> page = stored_->NextPage();
  if (page && is_snappy_) page = decompress(std::move(page));
  if (page && page->type() != pq::PageType::DICTIONARY_PAGE) {
    encoding_ = static_cast<const pq::DataPage&>(*page).encoding();
    size_ = page->size();
  }
  return page;
}

std::shared_ptr<pq::Page> Pages::decompress(std::shared_ptr<pq::Page> page) {
  if (page->type() == pq::PageType::DICTIONARY_PAGE) {
    const auto& old = static_cast<const pq::DictionaryPage&>(*page);
    return std::make_shared<pq::DictionaryPage>(decompress_after(old, 0), old.num_values(),
                                                old.encoding(), old.is_sorted());
  }
  const std::int64_t size = static_cast<const pq::DataPage&>(*page).uncompressed_size();
  if (page->type() == pq::PageType::DATA_PAGE) {
    const auto& old = static_cast<const pq::DataPageV1&>(*page);
    page = std::make_shared<pq::DataPageV1>(decompress_after(old, 0), old.num_values(),
                                            old.encoding(), old.definition_level_encoding(),
                                            old.repetition_level_encoding(), size);
  } else {
    const auto& old = static_cast<const pq::DataPageV2&>(*page);
    if (!old.is_compressed()) return page;
    const std::int32_t definitions = old.definition_levels_byte_length();
    const std::int32_t repetitions = old.repetition_levels_byte_length();
    page = std::make_shared<pq::DataPageV2>(
        decompress_after(old, std::int64_t{definitions} + repetitions), old.num_values(),
        old.num_nulls(), old.num_rows(), old.encoding(), definitions, repetitions, size);
  }
  if (page->size() != size) throw pq::ParquetException("a page has another size than it says");
  return page;
}

std::shared_ptr<::arrow::Buffer> Pages::decompress_after(const pq::Page& page,
                                                         std::int64_t plain_bytes) {
  if (plain_bytes == page.size()) return page.buffer();
  if (plain_bytes < 0 || plain_bytes > page.size()) {
    throw pq::ParquetException("a page's levels are larger than the page");
  }
  std::span block(page.data() + plain_bytes, page.data() + page.size());
  const std::optional<std::size_t> size = take_snappy_size(block);
  if (size && plain_bytes + *size <= INT32_MAX) {
    buffer_.resize(std::max(buffer_.size(), plain_bytes + *size + snappy_slack));
    std::uint8_t* const rest = std::copy_n(page.data(), plain_bytes, buffer_.data());
    if (decompress_snappy(block, {rest, *size})) {
      return std::make_shared<::arrow::Buffer>(buffer_.data(), plain_bytes + *size);
    }
  }
  throw pq::ParquetException("a page's snappy data is damaged");
}

}  // namespace relight::parquet
