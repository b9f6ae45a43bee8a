#include "window.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include <fmt/core.h>

#include "compression.hpp"
#include "relight/core/error.hpp"
#include "relight/core/limits.hpp"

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
constexpr std::size_t widest_window = limits::record_bytes + window_bytes;

}  // namespace

bool Window::next_piece() {
  source_.reset();
  size_ = 0;
  if (next_piece_ == split_.size()) return false;
  const Piece& next = split_[next_piece_++];
  offset_ = next.begin;
  end_ = next.end;
  source_ = file_system(next.file.path).open(next.file, next.begin, next.end);
  if (decompressed_) source_ = decompress(std::move(source_), next.file.path);
  if (next.end == next.file.size) end_ = std::numeric_limits<std::uint64_t>::max();
  return true;
}

void Window::reserve(std::uint64_t count) {
  if (count < capacity_) return;
  capacity_ = std::min<std::uint64_t>(count + window_bytes, widest_window);
  auto wider = std::make_unique_for_overwrite<char[]>(capacity_ + RecordReader::padding);
  bytes().copy(wider.get(), size_);
  buffer_ = std::move(wider);
  start_ = 0;
}

void Window::make_room() {
  if (size_ == widest_window) {
    throw FatalError(fmt::format("{}: the record at byte {} is longer than the limit of {}",
                                 piece().file.path, offset_, format_bytes(limits::record_bytes)));
  }
  if (size_ == capacity_) return reserve(2 * size_);
  std::memmove(buffer_.get(), bytes().data(), size_);
  start_ = 0;
}

bool Window::fill() {
  if (!source_) return false;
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
