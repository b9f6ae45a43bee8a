#pragma once

#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <span>

#include <arrow/io/interfaces.h>

#include "relight/io/file_system.hpp"

namespace relight::parquet {

/// One of Relight's files, for Arrow to read.
///
/// The readers of a row group's columns advance side by side, but a RangeReader wants to be read in
/// the order that was announced. So column chunks are cut into pieces, which are announced and read
/// in the order in which their rows come, and held until their column has used them.
class InputFile final : public ::arrow::io::RandomAccessFile {
 public:
  explicit InputFile(const io::FileInfo& file);

  /// Announces the chunks of a row group. One that two readers want is named twice.
  void plan(std::span<const io::ByteRange> chunks);

  /// Throws what has made a read fail, if anything has. Arrow would hide its type.
  void rethrow_failure() const;

  ::arrow::Result<std::int64_t> Read(std::int64_t size, void* out) override;
  ::arrow::Result<std::shared_ptr<::arrow::Buffer>> Read(std::int64_t size) override;
  ::arrow::Status Seek(std::int64_t position) override;
  ::arrow::Result<std::int64_t> Tell() const override { return position_; }
  ::arrow::Result<std::int64_t> GetSize() override { return size_; }
  ::arrow::Status Close() override { return ::arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  struct Piece {
    std::uint64_t begin = 0;
    /// By all its readers together.
    std::uint64_t unread = 0;
    /// Null until it is read.
    std::unique_ptr<char[]> bytes = {};
  };

  /// Fills the start of `buffer`, and says how much.
  std::size_t read_some(std::span<char> buffer);

  std::unique_ptr<io::RangeReader> ranges_;
  std::uint64_t size_;
  std::uint64_t position_ = 0;
  /// By their ends.
  std::map<std::uint64_t, Piece> pieces_;
  /// The ends of those that are not read yet, in the announced order.
  std::deque<std::uint64_t> waiting_;
  std::exception_ptr failure_;
};

}  // namespace relight::parquet
