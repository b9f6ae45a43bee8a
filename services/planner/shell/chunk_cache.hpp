#pragma once

#include <cstdint>
#include <list>
#include <map>

#include "relight/bus/session.hpp"
#include "relight/core/ids.hpp"

namespace relight::planner {

struct ChunkKey {
  AppId app = 0;
  BlobId blob;
  std::uint64_t offset = 0;
  std::uint32_t length = 0;

  auto operator<=>(const ChunkKey&) const = default;
};

/// The chunks of blobs that were read last, so that a driver sends each once for many executors.
class ChunkCache {
 public:
  explicit ChunkCache(std::uint64_t budget_bytes) : budget_bytes_(budget_bytes) {}

  /// Null if it is not there. Valid until the next call.
  const bus::Payload* find(const ChunkKey& key);
  void insert(const ChunkKey& key, bus::Payload data);
  void erase(AppId app);
  void clear() { *this = ChunkCache{budget_bytes_}; }

  std::uint64_t bytes() const { return bytes_; }

 private:
  using Entries = std::list<std::pair<ChunkKey, bus::Payload>>;
  using Index = std::map<ChunkKey, Entries::iterator>;

  Index::iterator erase(Index::iterator place);

  std::uint64_t budget_bytes_;
  std::uint64_t bytes_ = 0;
  /// The least recently used first.
  Entries entries_;
  Index index_;
};

}  // namespace relight::planner
