#include <algorithm>

#include <fmt/core.h>

#include "lines.hpp"
#include "relight/core/error.hpp"
#include "relight/core/limits.hpp"

namespace relight::io {
namespace {

class FixedRecordReader final : public RecordReader {
 public:
  FixedRecordReader(Split split, std::uint64_t size)
      : window_(std::move(split), Content::records), size_(size) {}

  std::span<const std::string_view> next() override {
    while (window_.offset() >= window_.end() || !window_.require(size_)) {
      if (window_.offset() < window_.end() && !window_.bytes().empty()) {
        throw CorruptFile(fmt::format("{} ends {} bytes into a record of {} that starts at byte {}",
                                      file().path, window_.bytes().size(), size_,
                                      window_.offset()));
      }
      if (!window_.next_piece()) return {};
      const std::uint64_t rest = (size_ - window_.offset() % size_) % size_;
      window_.require(rest);
      window_.consume(std::min<std::uint64_t>(rest, window_.bytes().size()));
    }
    const std::string_view bytes = window_.bytes();
    const std::uint64_t size = size_;
    const std::uint64_t starting_in_piece = (window_.end() - window_.offset() - 1) / size + 1;
    const std::size_t count = std::min({records_.size(), bytes.size() / size, starting_in_piece});
    for (std::size_t i = 0; i < count; ++i) records_[i] = {bytes.data() + i * size, size};
    window_.consume(count * size);
    return {records_.data(), count};
  }

  const FileInfo& file() const override { return window_.piece().file; }
  std::uint64_t offset_of(std::string_view record) const override {
    return window_.record_offset(record);
  }

 private:
  Window window_;
  std::uint64_t size_;
  std::array<std::string_view, batch_records> records_;
};

class WholeFileReader final : public RecordReader {
 public:
  WholeFileReader(Split split, Content content) : window_(std::move(split), content) {}

  std::span<const std::string_view> next() override {
    if (!window_.next_piece()) return {};
    if (file().size > limits::record_bytes) {
      throw FatalError(fmt::format("{} is too large to be one record: the limit is {}", file().path,
                                   format_bytes(limits::record_bytes)));
    }
    window_.reserve(file().size);
    while (window_.fill()) {
    }
    content_ = window_.bytes();
    return {&content_, 1};
  }

  const FileInfo& file() const override { return window_.piece().file; }
  std::uint64_t offset_of(std::string_view record) const override {
    return window_.record_offset(record);
  }

 private:
  Window window_;
  std::string_view content_;
};

}  // namespace

std::unique_ptr<RecordReader> read_fixed_records(Split split, std::uint64_t record_bytes) {
  if (record_bytes == 0 || record_bytes > limits::record_bytes) {
    throw FatalError(fmt::format("the length of a record must be from 1 byte to {}, not {}",
                                 format_bytes(limits::record_bytes), record_bytes));
  }
  return skipping(std::move(split), [=](Split part) {
    return std::make_unique<FixedRecordReader>(std::move(part), record_bytes);
  });
}

std::unique_ptr<RecordReader> read_whole_files(Split split) {
  return skipping(std::move(split), [](Split part) {
    return std::make_unique<WholeFileReader>(std::move(part), Content::text);
  });
}

std::unique_ptr<RecordReader> read_stored_files(Split split) {
  return skipping(std::move(split), [](Split part) {
    return std::make_unique<WholeFileReader>(std::move(part), Content::stored);
  });
}

}  // namespace relight::io
