#include "input_file.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include <arrow/buffer.h>
#include <arrow/memory_pool.h>
#include <parquet/properties.h>

#include "relight/core/units.hpp"

namespace relight::parquet {

InputFile::InputFile(const io::FileInfo& file)
    : ranges_(io::file_system(file.path).open_ranges(file)), size_(file.size) {}

void InputFile::plan(std::span<const io::ByteRange> chunks) {
  // Each column holds about one piece.
  const std::uint64_t piece_bytes =
      std::clamp<std::uint64_t>(16 * MiB / (chunks.size() + 1), 64 * KiB, 1 * MiB);
  std::vector<std::pair<double, io::ByteRange>> by_progress;
  for (const io::ByteRange chunk : chunks) {
    for (std::uint64_t begin = chunk.begin; begin < std::min(chunk.end, size_);
         begin += piece_bytes) {
      const std::uint64_t end = std::min({begin + piece_bytes, chunk.end, size_});
      const auto [piece, is_new] = pieces_.try_emplace(end, Piece{begin});
      piece->second.unread += end - begin;
      const double progress =
          static_cast<double>(begin - chunk.begin) / static_cast<double>(chunk.end - chunk.begin);
      if (is_new) by_progress.push_back({progress, {begin, end}});
    }
  }
  std::ranges::sort(by_progress, {},
                    [](const auto& each) { return std::pair(each.first, each.second.begin); });
  std::vector<io::ByteRange> ranges;
  for (const auto& [progress, range] : by_progress) {
    ranges.push_back(range);
    waiting_.push_back(range.end);
  }
  ranges_->will_read(ranges);
}

std::size_t InputFile::read_some(std::span<char> buffer) {
  const auto found = pieces_.upper_bound(position_);
  if (found == pieces_.end() || found->second.begin > position_) {
    ranges_->read(position_, buffer);
    return buffer.size();
  }
  auto& [end, piece] = *found;
  for (; !piece.bytes; waiting_.pop_front()) {
    Piece& next = pieces_.at(waiting_.front());
    const std::size_t size = waiting_.front() - next.begin;
    auto bytes = std::make_unique_for_overwrite<char[]>(size);
    ranges_->read(next.begin, {bytes.get(), size});
    next.bytes = std::move(bytes);
  }
  const std::uint64_t count = std::min<std::uint64_t>(buffer.size(), end - position_);
  std::memcpy(buffer.data(), &piece.bytes[position_ - piece.begin], count);
  piece.unread -= std::min(count, piece.unread);
  if (piece.unread == 0) pieces_.erase(found);
  return count;
}

void InputFile::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

::arrow::Result<std::int64_t> InputFile::Read(std::int64_t size, void* out) try {
  const std::uint64_t wanted = std::min<std::uint64_t>(size, size_ - position_);
  for (std::span rest(static_cast<char*>(out), wanted); !rest.empty();) {
    const std::size_t count = read_some(rest);
    position_ += count;
    rest = rest.subspan(count);
  }
  return wanted;
} catch (const std::exception& error) {
  failure_ = std::current_exception();
  return ::arrow::Status::IOError(error.what());
}

::arrow::Result<std::shared_ptr<::arrow::Buffer>> InputFile::Read(std::int64_t size) {
  size = static_cast<std::int64_t>(std::min<std::uint64_t>(size, size_ - position_));
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<::arrow::Buffer> buffer,
                        ::arrow::AllocateBuffer(size, ::arrow::system_memory_pool()));
  ARROW_RETURN_NOT_OK(Read(size, buffer->mutable_data()));
  return buffer;
}

::arrow::Status InputFile::Seek(std::int64_t position) {
  position_ = std::min<std::uint64_t>(position, size_);
  return ::arrow::Status::OK();
}

}  // namespace relight::parquet
