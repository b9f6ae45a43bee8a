#include "window.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include <fmt/core.h>

#include "compression.hpp"
#include "relight/core/activity.hpp"
#include "relight/core/error.hpp"
#include "relight/core/limits.hpp"
#include "signatures.hpp"

namespace relight::io {
namespace {

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
/// So that short inputs cross the window's edge.
constexpr std::size_t window_bytes = 32;
#else
/// Small enough to be parsed while it is still in the processor's cache.
constexpr std::size_t window_bytes = 128 * KiB;
#endif
/// Room for the largest record, with its framing.
constexpr std::size_t max_window_bytes = limits::record_bytes + window_bytes;

}  // namespace

bool Window::next_piece(std::uint64_t look_back) {
  while (next_piece_ < split_.size()) {
    source_.reset();
    const Piece& next = split_[next_piece_++];
    FileSystem& files = file_system(next.file.path);
    const std::uint64_t begin = next.begin - std::min(next.begin, look_back);
    // Every piece checks its file's start, so that no task hands out bytes of a refused file.
    switch_to(files.open(next.file, 0, next.begin == 0 ? next.end : 0), 0);
    auto from_begin = next.begin == 0 ? nullptr : files.open(next.file, begin, next.end);
    compressed_ = check_file_start();
    if (compressed_ && next.begin > 0) continue;
    has_mark_ = content_ >= Content::text_with_nulls && bytes().starts_with(byte_order_mark);
    if (from_begin) switch_to(std::move(from_begin), begin);
    end_ = compressed_ || next.end == next.file.size ? std::numeric_limits<std::uint64_t>::max()
                                                     : next.end;
    return true;
  }
  source_.reset();
  size_ = 0;
  return false;
}

void Window::switch_to(std::unique_ptr<ByteSource> source, std::uint64_t offset) {
  source_ = std::move(source);
  offset_ = offset;
  size_ = 0;
}

bool Window::check_file_start() {
  const std::string& path = piece().file.path;
  const auto head = [&] {
    require(head_bytes);
    return bytes().substr(0, head_bytes);
  };
  if (content_ == Content::stored || (content_ == Content::records && !may_be_compressed(path)))
    return false;
  const Compression compression = detect_compression(path, head());
  if (compression != Compression::none) {
    source_ = decompress(bytes(), std::move(source_), compression, path);
    size_ = 0;
  }
  if (content_ >= Content::text_with_nulls) refuse_binary_format(path, head());
  if (content_ == Content::text) refuse_wide_text(path, head());
  return compression != Compression::none;
}

void Window::reserve(std::uint64_t count) {
  if (count < capacity_) return;
  capacity_ = std::min<std::uint64_t>(count + window_bytes, max_window_bytes);
  auto wider = std::make_unique_for_overwrite<char[]>(capacity_ + RecordReader::padding);
  bytes().copy(wider.get(), size_);
  buffer_ = std::move(wider);
  start_ = 0;
}

void Window::make_room() {
  if (size_ == max_window_bytes) {
    throw FatalError(fmt::format("{}: the record at byte {} is longer than the limit of {}",
                                 piece().file.path, offset_, format_bytes(limits::record_bytes)));
  }
  if (size_ == capacity_) return reserve(2 * size_);
  std::memmove(buffer_.get(), bytes().data(), size_);
  start_ = 0;
}

bool Window::fill() {
  if (!source_) return false;
  const ActivityScope scope{Activity::reading};
  make_room();
  const std::size_t held = size_;
  do {
    const std::size_t count = source_->read({buffer_.get() + size_, capacity_ - size_});
    if (count == 0) source_.reset();
    size_ += count;
  } while (source_ && size_ < std::min(2 * held, capacity_));
  std::memset(buffer_.get() + size_, 0, RecordReader::padding);
  return size_ > held;
}

bool Window::require(std::uint64_t count) {
  while (size_ < count) {
    if (!fill()) return false;
  }
  return true;
}

}  // namespace relight::io
