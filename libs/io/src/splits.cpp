#include "relight/io/splits.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "paths.hpp"
#include "relight/core/error.hpp"
#include "relight/core/partition_limit.hpp"
#include "signatures.hpp"

namespace relight::io {
namespace {

constexpr std::uint64_t max_split_bytes = 128 * MiB;
/// A task waits a round trip for its first bytes, which must be a small part of its time.
constexpr std::uint64_t max_s3_split_bytes = 256 * MiB;
/// Less than this is not worth a task of its own.
constexpr std::uint64_t min_split_bytes = 256 * KiB;
constexpr std::uint64_t hadoop_block_bytes = 32 * MiB;

std::uint64_t divide_up(std::uint64_t value, std::uint64_t by) { return (value + by - 1) / by; }

std::uint64_t scale(std::uint64_t value, std::uint64_t times, std::uint64_t by) {
  return static_cast<std::uint64_t>(static_cast<__uint128_t>(value) * times / by);
}

/// The driver opens no file, so it may cut a compressed one whose name does not say so. Window then
/// reads all of that file with its first piece.
bool can_cut(const FileInfo& file) { return !has_compression_extension(file.path); }

/// The work of reading a file, in bytes of plain text.
std::uint64_t reading_cost(const FileInfo& file) {
  const std::uint64_t opening = is_s3_path(file.path) ? 1 * MiB : 8 * KiB;
  return opening + file.size * (can_cut(file) ? 1 : 4);
}

std::uint64_t total_size(std::span<const FileInfo> files) {
  std::uint64_t total = 0;
  for (const FileInfo& file : files) total += file.size;
  return total;
}

std::uint64_t hadoop_split_bytes(std::uint64_t goal, std::uint64_t min_bytes) {
  return std::max<std::uint64_t>({std::min(goal, hadoop_block_bytes), min_bytes, 1});
}

/// Makes one split of each piece. A file's last piece may be a tenth longer than the others.
std::vector<Split> cut_like_hadoop(std::span<const FileInfo> files, std::uint64_t size) {
  check_partition_limit(total_size(files) / size, "the input");
  std::vector<Split> splits;
  for (const FileInfo& file : files) {
    std::uint64_t begin = 0;
    for (; can_cut(file) && file.size - begin > size + size / 10; begin += size) {
      splits.push_back({{file, begin, begin + size}});
    }
    splits.push_back({{file, begin, file.size}});
  }
  return splits;
}

/// Adds whole files to a split until it has at least `size` bytes. Zero means no bound.
std::vector<Split> pack_like_hadoop(std::span<const FileInfo> files, std::uint64_t size) {
  std::vector<Split> splits;
  std::uint64_t held = 0;
  for (const FileInfo& file : files) {
    if (splits.empty() || (size > 0 && held >= size)) {
      splits.emplace_back();
      held = 0;
    }
    splits.back().push_back({file, 0, file.size});
    held += file.size;
  }
  return splits;
}

void put_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

std::uint64_t take_varint(std::string_view& in) {
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    RELIGHT_CHECK(!in.empty() && shift < 64);
    const std::uint64_t byte = static_cast<unsigned char>(in.front());
    in.remove_prefix(1);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
}

/// Writes `text` without the prefix that it shares with `before`, the previous piece's value.
void put_after(std::string& out, std::string_view text, std::string_view before) {
  const std::size_t shared = std::ranges::mismatch(text, before).in1 - text.begin();
  put_varint(out, shared);
  put_varint(out, text.size() - shared);
  out += text.substr(shared);
}

void take_after(std::string_view& in, std::string& text) {
  text.resize(take_varint(in));
  const std::uint64_t size = take_varint(in);
  text += in.substr(0, size);
  in = in.substr(size);
}

}  // namespace

std::uint64_t split_bytes(const Split& split) {
  std::uint64_t bytes = 0;
  for (const Piece& piece : split) bytes += piece.end - piece.begin;
  return bytes;
}

std::vector<Split> plan_splits(std::span<const FileInfo> files, const SplitOptions& options) {
  std::uint64_t total = 0;
  for (const FileInfo& file : files) total += reading_cost(file);
  // The count is a multiple of the slots, so that none is idle in the last round of tasks.
  const std::uint64_t slots = std::max(options.slots, 1U);
  const bool on_s3 = !files.empty() && is_s3_path(files.front().path);
  const std::uint64_t rounds =
      divide_up(total, slots * (on_s3 ? max_s3_split_bytes : max_split_bytes));
  const auto count = std::max<std::uint64_t>(
      {std::min(rounds * slots, total / min_split_bytes), options.min_partitions, 1});
  check_partition_limit(count, "the input");

  // The files lie end to end on a line of length `total`, of which each split gets an even share.
  std::vector<Split> splits(count);
  std::uint64_t start = 0;
  for (const FileInfo& file : files) {
    const std::uint64_t cost = reading_cost(file);
    const bool small =
        file.size < (options.min_partitions > 1 ? 1 : min_split_bytes) || cost < total / count / 8;
    if (small || !options.cut_files || !can_cut(file)) {
      splits[scale(start + cost / 2, count, total)].push_back({file, 0, file.size});
    } else {
      for (std::uint64_t index = scale(start, count, total), begin = 0; begin < file.size;
           ++index) {
        const std::uint64_t share = std::min(scale(total, index + 1, count) - start, cost);
        const std::uint64_t end = scale(file.size, share, cost);
        if (end > begin) splits[index].push_back({file, std::exchange(begin, end), end});
      }
    }
    start += cost;
  }
  std::erase_if(splits, [](const Split& split) { return split.empty(); });
  if (splits.empty()) splits.emplace_back();
  return splits;
}

std::vector<Split> plan_hadoop_text(std::span<const FileInfo> files, Partition min_partitions,
                                    SplitBounds bounds) {
  const std::uint64_t goal = total_size(files) / std::max(min_partitions, 1U);
  return cut_like_hadoop(files, hadoop_split_bytes(goal, bounds.min_bytes));
}

std::vector<Split> plan_hadoop_whole_text(std::span<const FileInfo> files,
                                          Partition min_partitions) {
  return pack_like_hadoop(files, divide_up(total_size(files), std::max(min_partitions, 1U)));
}

std::vector<Split> plan_hadoop_binary(std::span<const FileInfo> files, Partition parallelism) {
  constexpr std::uint64_t opening = 4 * MiB;
  const auto each = (total_size(files) + files.size() * opening) / std::max(parallelism, 1U);
  return pack_like_hadoop(files, std::clamp(each, opening, 128 * MiB));
}

std::vector<Split> plan_hadoop_records(std::span<const FileInfo> files, std::uint64_t record_bytes,
                                       SplitBounds bounds) {
  if (record_bytes == 0) throw Error("the length of a record must be at least 1");
  const std::uint64_t size = hadoop_split_bytes(bounds.max_bytes, bounds.min_bytes);
  return cut_like_hadoop(files, std::max(size / record_bytes, 1UL) * record_bytes);
}

// The count of splits, where each starts and the last ends (all as 64-bit words), and the splits.
std::string encode_splits(std::span<const Split> splits) {
  std::vector<std::uint64_t> index{splits.size(), 0};
  std::string body;
  const FileInfo none;
  for (const Split& split : splits) {
    const FileInfo* before = &none;
    for (const Piece& piece : split) {
      put_after(body, piece.file.path, before->path);
      put_after(body, piece.file.version, before->version);
      for (const auto number : {piece.file.size, piece.begin, piece.end}) put_varint(body, number);
      put_varint(body, (piece.file.skip.missing ? 1 : 0) | (piece.file.skip.corrupt ? 2 : 0));
      before = &piece.file;
    }
    index.push_back(body.size());
  }
  return body.insert(0, reinterpret_cast<const char*>(index.data()),
                     index.size() * sizeof index[0]);
}

Split decode_split(std::string_view encoded, Partition partition) {
  const auto word = [&](std::uint64_t index) {
    std::uint64_t value = 0;
    encoded.copy(reinterpret_cast<char*>(&value), sizeof value, index * sizeof value);
    return value;
  };
  RELIGHT_CHECK(partition < word(0));
  const std::string_view body = encoded.substr((word(0) + 2) * sizeof(std::uint64_t));
  std::string_view in = body.substr(0, word(partition + 2)).substr(word(partition + 1));
  Split split;
  for (Piece piece; !in.empty(); split.push_back(piece)) {
    take_after(in, piece.file.path);
    take_after(in, piece.file.version);
    for (auto* number : {&piece.file.size, &piece.begin, &piece.end}) *number = take_varint(in);
    const std::uint64_t skip = take_varint(in);
    piece.file.skip = {(skip & 1) != 0, (skip & 2) != 0};
  }
  read_ahead(split, FirstBytes::start);
  return split;
}

}  // namespace relight::io
