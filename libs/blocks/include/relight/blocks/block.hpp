#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "relight/blocks/spool.hpp"
#include "relight/core/error.hpp"
#include "relight/core/ids.hpp"

/// A block is its chunks as they were written, an index of them in order of section, and the number
/// of index entries. It lives no longer than its executor, so it has no format version.
namespace relight::blocks {

class Corrupt : public Error {
 public:
  using Error::Error;
};

struct Chunk {
  /// The partition of the block that it is from.
  Partition partition = 0;
  Partition section = 0;
  std::uint32_t checksum = 0;
  std::string_view bytes;

  bool intact() const;
};

struct IndexEntry {
  std::uint64_t offset;
  Partition section;
  std::uint32_t length;
  std::uint32_t checksum;
  /// Of the other fields and the entry's place, so that no lookup has to check the whole index.
  std::uint32_t guard;
};

class BlockWriter {
 public:
  explicit BlockWriter(Spool& spool) : spool_(spool) {}

  /// Empty chunks are left out.
  void write(Partition section, std::string_view chunk);
  /// Calls Spool::finish(), and returns the digest of the content and of `reads`.
  Digest finish(std::span<const Read> reads, bool as_file = false);

  /// The bit width of the size of each section, all of which are below `sections`.
  std::vector<std::uint8_t> section_sizes(Partition sections) const;

 private:
  Spool& spool_;
  std::vector<IndexEntry> index_;
  Digest digest_ = 0;
};

/// Adds the chunks of some sections of a block, given in rising order, to `chunks`, without
/// checking their content. `block` may be any bytes: damage that could hide or misplace a chunk
/// throws Corrupt.
void find_sections(std::string_view block, Partition partition, std::span<const Partition> sections,
                   std::vector<Chunk>& chunks);

inline void find_section(std::string_view block, Partition partition, Partition section,
                         std::vector<Chunk>& chunks) {
  find_sections(block, partition, {&section, 1}, chunks);
}

}  // namespace relight::blocks
