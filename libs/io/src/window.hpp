#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "relight/io/readers.hpp"

namespace relight::io {

/// Slides over the pieces of a split, one after another, showing their decompressed bytes.
/// RecordReader::padding readable bytes follow whatever it shows.
class Window {
 public:
  explicit Window(Split split, bool decompressed = true)
      : split_(std::move(split)), decompressed_(decompressed) {}

  /// Moves to the start of the next piece, if there is one.
  bool next_piece();

  const Piece& piece() const { return split_.at(next_piece_ - 1); }
  /// Where the piece ends; never, for a file's last piece, which may be compressed.
  std::uint64_t end() const { return end_; }

  /// What has been read and not consumed, and where in the file that starts.
  std::string_view bytes() const { return {buffer_.get() + start_, size_}; }
  std::uint64_t offset() const { return offset_; }
  std::uint64_t offset_of(const char* byte) const { return offset_ + (byte - bytes().data()); }

  /// Views of what is consumed stay valid until the next fill.
  void consume(std::size_t count) {
    start_ += count;
    size_ -= count;
    offset_ += count;
  }

  /// Reads on, if need be past the piece's end; false at the end of the file. It adds as much as it
  /// holds or has room for, so scanning again from the start after each call takes linear time.
  bool fill();
  /// Fills until there are `count` bytes; false if the file ends first.
  bool require(std::uint64_t count);
  /// Makes room for `count` bytes in one step, instead of by doubling.
  void reserve(std::uint64_t count);
  /// Whether fill() has found the end of the file.
  bool exhausted() const { return !source_; }

 private:
  void make_room();

  Split split_;
  bool decompressed_;
  std::size_t next_piece_ = 0;
  std::unique_ptr<ByteSource> source_;
  std::unique_ptr<char[]> buffer_;
  std::size_t capacity_ = 0;
  std::size_t start_ = 0;
  std::size_t size_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace relight::io
