#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "relight/core/ids.hpp"
#include "relight/io/file_system.hpp"

/// Plans input on the driver: which files there are, and which task reads what.
namespace relight::io {

/// Which names in a directory are not input.
enum class HiddenNames : std::uint8_t {
  /// Those that start with "." or "_", as for Spark's RDDs.
  dot_and_underscore,
  /// The same, but a partition such as "_day=3" is input, as for Spark's tables.
  except_partitions,
};

/// The files that `paths` names: a comma-separated list of files, directories and globs (`*`, `?`,
/// `[a-z]`, `{a,b}`). Directories are read at any depth, in order of name. Each item of the list
/// gives a file once, however many links lead to it. Throws if an item matches nothing, or if a
/// job is replacing the files that it matches.
std::vector<FileInfo> list_inputs(const std::string& paths,
                                  HiddenNames rule = HiddenNames::except_partitions);
std::vector<FileInfo> list_inputs(std::span<const std::string> paths,
                                  HiddenNames rule = HiddenNames::except_partitions);

/// A range of a file's bytes. A record that straddles two pieces is read with one of them.
struct Piece {
  FileInfo file;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  bool operator==(const Piece&) const = default;
};

/// What one task reads.
using Split = std::vector<Piece>;

/// The stored bytes that a split covers.
std::uint64_t split_bytes(const Split& split);

/// The split itself or, if its files may be skipped, one for each piece: a reader that has thrown
/// cannot go on.
std::vector<Split> separate_skippable(Split split);

/// What a format reads first of each file.
enum class FirstBytes : std::uint8_t { start, footer };

/// From now on, whichever reader opens one of these pieces on S3 also fetches the first bytes of
/// the next ones, into a bounded amount of memory. So each piece may have a reader of its own.
void read_ahead(Split& split, FirstBytes first);

void set_skip_rules(std::span<FileInfo> files, SkipRules rules);

struct SplitOptions {
  /// How many tasks the cluster runs at once.
  std::uint32_t slots = 1;
  /// At least this many splits, if the files can be cut so finely.
  Partition min_partitions = 0;
  /// If false, each file stays whole, as one that is named as compressed always does.
  bool cut_files = true;
};

/// Splits of even size, in the files' order: large files are cut and small ones packed. There is
/// always at least one.
std::vector<Split> plan_splits(std::span<const FileInfo> files, const SplitOptions& options);

/// Hadoop's `split.minsize` and `split.maxsize`. Where they conflict, the minimum wins.
struct SplitBounds {
  std::uint64_t min_bytes = 1;
  std::uint64_t max_bytes = std::numeric_limits<std::uint64_t>::max();
};

/// The splits that Spark gets from Hadoop for textFile and pickleFile, wholeTextFiles, binaryFiles
/// and binaryRecords. `parallelism` is the greater of minPartitions and the default parallelism.
/// As in Spark, text has no `max_bytes`, and whole files have no bounds.
std::vector<Split> plan_hadoop_text(std::span<const FileInfo> files, Partition min_partitions,
                                    SplitBounds bounds = {});
std::vector<Split> plan_hadoop_whole_text(std::span<const FileInfo> files,
                                          Partition min_partitions);
std::vector<Split> plan_hadoop_binary(std::span<const FileInfo> files, Partition parallelism);
std::vector<Split> plan_hadoop_records(std::span<const FileInfo> files, std::uint64_t record_bytes,
                                       SplitBounds bounds = {});

/// Serializes splits for tasks. Equal splits give equal bytes, and a task decodes only its own,
/// which is then read ahead from the files' starts.
std::string encode_splits(std::span<const Split> splits);
Split decode_split(std::string_view encoded, Partition partition);

}  // namespace relight::io
