#include "chunk_cache.hpp"

#include <algorithm>

#include "relight/core/units.hpp"

namespace relight::planner {
namespace {

/// A small payload keeps the whole buffer that it was received in.
std::uint64_t cost_of(const ChunkKey& key) { return std::max<std::uint64_t>(key.length, 16 * KiB); }

}  // namespace

const bus::Payload* ChunkCache::find(const ChunkKey& key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  entries_.splice(entries_.end(), entries_, found->second);
  return &found->second->second;
}

void ChunkCache::insert(const ChunkKey& key, bus::Payload data) {
  if (index_.contains(key)) return;
  index_.emplace(key, entries_.emplace(entries_.end(), key, std::move(data)));
  bytes_ += cost_of(key);
  while (bytes_ > budget_bytes_) erase(index_.find(entries_.front().first));
}

void ChunkCache::erase(AppId app) {
  auto place = index_.lower_bound({.app = app});
  while (place != index_.end() && place->first.app == app) place = erase(place);
}

ChunkCache::Index::iterator ChunkCache::erase(Index::iterator place) {
  bytes_ -= cost_of(place->first);
  entries_.erase(place->second);
  return index_.erase(place);
}

}  // namespace relight::planner
