#include "s3_ranges.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "parallel.hpp"
#include "paths.hpp"
#include "relight/core/activity.hpp"
#include "relight/core/error.hpp"
#include "relight/core/units.hpp"
#include "relight/io/splits.hpp"
#include "s3_api.hpp"

namespace relight::io {
namespace {

/// The most that one request asks for. A reader holds `parallel_calls` of them.
constexpr std::uint64_t request_bytes = 2 * MiB;
/// It is quicker to fetch a gap of this size than to send another request.
constexpr std::uint64_t max_gap_bytes = 64 * KiB;

std::string fetch_range(const FileInfo& file, ByteRange range) {
  const s3::Call call{"GET",
                      file.path,
                      {},
                      {{"if-match", fmt::format("\"{}\"", file.version)},
                       {"range", fmt::format("bytes={}-{}", range.begin, range.end - 1)}}};
  HttpResponse response = s3::attempt(call);
  if (response.status == 404) throw MissingFile(file.path + " has gone since it was listed");
  if (response.status == 412 || response.status == 416 ||
      (response.ok() && s3::version_of(response.headers["etag"]) != file.version)) {
    throw_changed(file);
  }
  if (!response.ok()) s3::throw_failure(call, response);
  if (response.body.size() != range.end - range.begin) {
    throw Error(fmt::format("cannot read {}: the server sent {} bytes for a range of {}", file.path,
                            response.body.size(), range.end - range.begin));
  }
  return std::move(response.body);
}

}  // namespace

/// A range of an object, and its bytes once they have been asked for.
struct RangeRequest {
  ByteRange range;
  std::shared_future<std::string> bytes = {};

  bool covers(std::uint64_t offset) const { return range.begin <= offset && offset < range.end; }
  /// Waits for the bytes from `offset` on, fills the start of `buffer`, and says how much.
  std::size_t copy(std::uint64_t offset, std::span<char> buffer) const {
    return bytes.get().copy(buffer.data(), buffer.size(), offset - range.begin);
  }
};

/// The pieces of one split, and the requests that were sent for them before they were opened.
class ComingPieces {
 public:
  ComingPieces(Split split, FirstBytes first) : split_(std::move(split)), first_(first) {}

  /// What was sent for this piece, which is one run of bytes. Those before it are dropped.
  std::vector<RangeRequest> open(std::size_t piece) {
    const std::scoped_lock lock(mutex_);
    sent_.erase(sent_.begin(), sent_.lower_bound(piece));
    const auto found = sent_.find(piece);
    return found == sent_.end() ? std::vector<RangeRequest>{} : found->second;
  }

  void fetch_after(std::size_t piece) {
    const std::scoped_lock lock(mutex_);
    std::uint64_t room = max_ahead_bytes;
    const std::size_t end = std::min(split_.size(), piece + 1 + parallel_calls);
    for (std::size_t index = piece + 1; index < end && room > 0; ++index) {
      const FileInfo& file = split_[index].file;
      ByteRange range = first_range(split_[index]);
      // A piece is begun only once, so a large one waits until there is room for a good part.
      if (range.end - range.begin > room && room < max_ahead_bytes / 2) return;
      range.end = std::min(range.end, range.begin + room);
      room -= range.end - range.begin;
      const auto [requests, is_new] = sent_.try_emplace(index);
      for (std::uint64_t at = range.begin; is_new && at < range.end; at += request_bytes) {
        const ByteRange part{at, std::min(at + request_bytes, range.end)};
        requests->second.push_back({part, std::async(std::launch::async, fetch_range, file, part)});
      }
    }
  }

 private:
  static constexpr std::uint64_t max_ahead_bytes = 16 * MiB;
  /// As much as Arrow reads to find a footer, and as a reader of records takes past a piece's end.
  static constexpr std::uint64_t edge_bytes = 64 * KiB;

  ByteRange first_range(const Piece& piece) const {
    const std::uint64_t size = piece.file.size;
    if (!is_s3_path(piece.file.path)) return {};
    if (first_ == FirstBytes::footer) return {size - std::min(size, edge_bytes), size};
    return {0, std::min(size, (piece.begin == 0 ? piece.end : 0) + edge_bytes)};
  }

  const Split split_;
  const FirstBytes first_;
  std::mutex mutex_;
  std::map<std::size_t, std::vector<RangeRequest>> sent_;
};

/// A piece's place in its split.
class ReadAhead {
 public:
  std::shared_ptr<ComingPieces> pieces;
  std::size_t index = 0;
};

namespace {

class S3Ranges final : public RangeReader {
 public:
  explicit S3Ranges(FileInfo file) : file_(std::move(file)) {
    if (file_.ahead) early_ = file_.ahead->pieces->open(file_.ahead->index);
  }

  void read(std::uint64_t offset, std::span<char> buffer) override {
    require_within(file_, offset, buffer.size());
    const ActivityScope scope{Activity::reading};
    send_requests();
    while (!buffer.empty()) {
      const auto covers = [&](const RangeRequest& each) { return each.covers(offset); };
      if (const auto early = std::ranges::find_if(early_, covers); early != early_.end()) {
        const std::size_t count = early->copy(offset, buffer);
        offset += count;
        buffer = buffer.subspan(count);
        continue;
      }
      const auto request = find(offset);
      if (request == requests_.end()) return read_unannounced(offset, buffer);
      const std::size_t count = request->copy(offset, buffer);
      offset += count;
      buffer = buffer.subspan(count);
      request->unread -= std::min<std::uint64_t>(count, request->unread);
      if (request->unread > 0) continue;
      requests_.erase(request);
      send_requests();
    }
  }

  void will_read(std::span<const ByteRange> ranges) override {
    for (ByteRange range : ranges) {
      range = without_early({range.begin, std::min(range.end, file_.size)});
      while (range.begin < range.end) {
        if (!extends_last_request(range.begin)) requests_.push_back({{{range.begin, range.begin}}});
        Request& last = requests_.back();
        last.range.end = std::min(range.end, last.range.begin + request_bytes);
        last.unread += last.range.end - range.begin;
        range.begin = last.range.end;
      }
    }
    send_requests();
  }

 private:
  struct Request : RangeRequest {
    /// Of the announced bytes. It is dropped when none is left.
    std::uint64_t unread = 0;
  };

  /// The early bytes are at one end of the file, so they never lie in the middle of a range.
  ByteRange without_early(ByteRange range) const {
    if (early_.empty()) return range;
    const ByteRange early{early_.front().range.begin, early_.back().range.end};
    if (early.begin == 0) return {std::max(range.begin, early.end), range.end};
    return {range.begin, std::min(range.end, early.begin)};
  }

  bool extends_last_request(std::uint64_t offset) const {
    if (requests_.empty() || requests_.back().bytes.valid()) return false;
    const ByteRange last = requests_.back().range;
    return offset >= last.end && offset <= last.end + max_gap_bytes &&
           offset < last.begin + request_bytes;
  }

  void send_requests() {
    for (std::size_t index = 0; index < std::min(requests_.size(), parallel_calls); ++index) {
      Request& request = requests_[index];
      if (request.bytes.valid()) continue;
      request.bytes = std::async(std::launch::async, fetch_range, std::cref(file_), request.range);
    }
    if (file_.ahead && requests_.size() <= parallel_calls / 2 &&
        !std::exchange(fetched_on_, true)) {
      file_.ahead->pieces->fetch_after(file_.ahead->index);
    }
  }

  /// The request that covers `offset`. If that was not sent yet, the reader has skipped those
  /// before it, which are dropped.
  std::deque<Request>::iterator find(std::uint64_t offset) {
    const auto found = std::ranges::find_if(
        requests_, [&](const Request& request) { return request.covers(offset); });
    if (found == requests_.end() || found->bytes.valid()) return found;
    requests_.erase(requests_.begin(), found);
    send_requests();
    return requests_.begin();
  }

  void read_unannounced(std::uint64_t offset, std::span<char> buffer) const {
    in_parallel((buffer.size() + request_bytes - 1) / request_bytes, [&](std::size_t index) {
      const std::uint64_t at = index * request_bytes;
      const std::uint64_t size = std::min(request_bytes, buffer.size() - at);
      fetch_range(file_, {offset + at, offset + at + size}).copy(&buffer[at], size);
    });
  }

  const FileInfo file_;
  /// Sent before the file was opened.
  std::vector<RangeRequest> early_;
  /// Whether it has had the next pieces fetched.
  bool fetched_on_ = false;
  /// In the order of announcement. The first `parallel_calls` have been sent.
  std::deque<Request> requests_;
};

}  // namespace

void read_ahead(Split& split, FirstBytes first) {
  const auto on_s3 = [](const Piece& piece) { return is_s3_path(piece.file.path); };
  if (split.size() < 2 || std::ranges::none_of(split, on_s3)) return;
  // The copies must not lead back to their owner.
  for (Piece& piece : split) piece.file.ahead = nullptr;
  const auto pieces = std::make_shared<ComingPieces>(split, first);
  for (std::size_t index = 0; index < split.size(); ++index) {
    split[index].file.ahead = std::make_shared<ReadAhead>(ReadAhead{pieces, index});
  }
}

std::unique_ptr<RangeReader> open_s3_ranges(const FileInfo& file) {
  return std::make_unique<S3Ranges>(file);
}

}  // namespace relight::io
