#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "relight/io/readers.hpp"

namespace relight::io {

inline constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// What a reader expects in its files, which decides what is decompressed and what is refused.
enum class Content : std::uint8_t {
  /// The bytes as they are stored.
  stored,
  /// Any bytes, even a compression's signature. They are decompressed only if the name suggests it.
  records,
  /// A format that its reader verifies. Compression is detected whatever the name.
  objects,
  /// Also refuses known binary formats.
  text_with_nulls,
  /// Also refuses UTF-16 and UTF-32.
  text,
};

/// A buffer that slides over the pieces of a split, one after another, and shows their decompressed
/// bytes. RecordReader::padding readable bytes follow whatever it shows.
class Window {
 public:
  Window(Split split, Content content) : split_(std::move(split)), content_(content) {}

  /// Moves to the start of the next piece, or `look_back` bytes before it. False if there is none.
  /// A compressed file is read whole with its first piece, and its other pieces are skipped.
  bool next_piece(std::uint64_t look_back = 0);

  const Piece& piece() const { return split_.at(next_piece_ - 1); }
  /// The offset at which the piece ends, or the largest number if it runs to the file's end.
  std::uint64_t end() const { return end_; }

  /// What has been read and not consumed, and where in the file that starts.
  std::string_view bytes() const { return {buffer_.get() + start_, size_}; }
  std::uint64_t offset() const { return offset_; }
  std::uint64_t offset_of(const char* byte) const { return offset_ + (byte - bytes().data()); }

  /// For RecordReader::offset_of().
  std::uint64_t record_offset(std::string_view record) const {
    const std::uint64_t offset = offset_of(record.data());
    return has_mark_ && offset == byte_order_mark.size() ? 0 : offset;
  }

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
  void switch_to(std::unique_ptr<ByteSource> source, std::uint64_t offset);
  /// Checks the format of the file, at whose start the window is. True if it is compressed.
  bool check_file_start();
  void make_room();

  Split split_;
  Content content_;
  std::size_t next_piece_ = 0;
  bool compressed_ = false;
  bool has_mark_ = false;
  std::unique_ptr<ByteSource> source_;
  std::unique_ptr<char[]> buffer_;
  std::size_t capacity_ = 0;
  std::size_t start_ = 0;
  std::size_t size_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace relight::io
