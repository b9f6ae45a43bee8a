#include "relight/io/output.hpp"

#include <utility>

#include <fmt/core.h>

#include "compression.hpp"
#include "paths.hpp"
#include "relight/core/activity.hpp"
#include "relight/core/error.hpp"

namespace relight::io {
namespace {

/// A ticket is one byte, which holds the Compression and this flag, and then the staging folder.
constexpr int will_sync_flag = 0x40;

}  // namespace

OutputJob::OutputJob(std::string_view directory, SaveMode mode, Compression compression,
                     std::string_view extension)
    : extension_(fmt::format("{}{}", extension, extension_of(compression))) {
  const std::string path = resolve_path(directory);
  FileSystem& files = file_system(path);
  staging_ = files.stage(path, mode);
  const auto marker = files.create(join_path(staging_->folder(), open_marker));
  marker->write("open");  // Every task checks it, and on S3 an empty object costs a second request.
  marker->finish();
  const int flags = static_cast<int>(compression) | (staging_->will_sync() ? will_sync_flag : 0);
  ticket_ = static_cast<char>(flags) + staging_->folder();
}

OutputJob::OutputJob(std::string_view directory, const OutputOptions& options,
                     std::string_view extension)
    : OutputJob(directory, options.overwrite ? SaveMode::overwrite : SaveMode::error_if_exists,
                options.compression, extension) {}

void OutputJob::publish(std::span<const std::string> staged_names) {
  std::vector<Staging::Move> moves;
  moves.reserve(staged_names.size());
  for (const std::string& name : staged_names) {
    moves.push_back({name, fmt::format("part-{:05}{}", moves.size(), extension_)});
  }
  publish_as(moves);
}

void OutputJob::publish_as(std::span<const Staging::Move> moves) {
  RELIGHT_CHECK(staging_ != nullptr);
  std::exchange(staging_, nullptr)->publish(moves);
}

PartWriter::PartWriter(std::string_view ticket, TaskId task, std::uint32_t number)
    : folder_(ticket.substr(1)),
      name_(number == 0 ? to_hex(task) : fmt::format("{}-{}", to_hex(task), number)),
      buffer_(std::make_unique_for_overwrite<char[]>(buffer_bytes)) {
  if (number == 0) require_open_job();  // Later files follow the check in finish().
  std::unique_ptr<ByteSink> file = file_system(folder_).create(join_path(folder_, name_));
  if ((ticket.front() & will_sync_flag) != 0) file->expect_sync();
  sink_ = compress(std::move(file), static_cast<Compression>(ticket.front() & ~will_sync_flag));
}

void PartWriter::require_open_job() const {
  FileSystem& files = file_system(folder_);
  if (files.stat(join_path(folder_, open_marker))) return;
  files.remove_all(join_path(folder_, name_));
  throw Error(fmt::format(
      "cannot write to {}: the job is over, or this executor does not share that file system",
      folder_));
}

void PartWriter::flush() {
  const ActivityScope scope{Activity::writing};
  sink_->write({buffer_.get(), std::exchange(used_, 0)});
}

void PartWriter::write_past_buffer(std::string_view bytes) {
  const ActivityScope scope{Activity::writing};
  // Only whole buffers are written, since the page cache takes aligned writes in half the time.
  bytes.remove_prefix(bytes.copy(buffer_.get() + used_, buffer_bytes - used_));
  used_ = buffer_bytes;
  flush();
  const std::size_t whole_buffers = bytes.size() / buffer_bytes * buffer_bytes;
  if (whole_buffers > 0) sink_->write(bytes.substr(0, whole_buffers));
  bytes.remove_prefix(whole_buffers);
  used_ = bytes.copy(buffer_.get(), bytes.size());
}

std::string PartWriter::finish() {
  const ActivityScope scope{Activity::writing};
  flush();
  sink_->finish();
  // If the driver has already cleared the folder, nobody else will remove this file.
  require_open_job();
  return name_;
}

}  // namespace relight::io
