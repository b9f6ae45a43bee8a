#include "executor/catalogue.hpp"

#include <algorithm>
#include <tuple>

#include "relight/core/error.hpp"

namespace relight::executor {

bool Catalogue::put(const wire::BlockInfoT& block, Content content, const wire::NodeT* node,
                    const Needed& needed, std::vector<BlockId>& removed, Effects& effects) {
  const auto kind = node == nullptr ? NodeKind::shuffle : static_cast<NodeKind>(node->kind);
  if (const wire::BlockInfoT* earlier = find(block.id)) {
    // Tasks that cache one random partition side by side would otherwise roll each other back.
    if (kind == NodeKind::data && earlier->digest != block.digest) return false;
    drop_block(block.id, effects);
    if (kind != NodeKind::result) removed.push_back(block.id);
  }
  if (!content) return false;
  if (block.bytes > budget_ - bytes_ &&
      !make_room(block.bytes, victims(kind == NodeKind::data, needed()), removed, effects)) {
    return false;
  }
  Shelf& shelf = shelves_[block.id.node_key()];
  if (node != nullptr) describe(shelf, *node);
  shelf.irreplaceable |= block.pinned;
  shelf.last_use = ++uses_;
  shelf.blocks.emplace(block.id.partition, block);
  resize(shelf, shelf.bytes + block.bytes);
  ++blocks_;
  effects.blocks.push_back({block.id, block.digest, std::move(content)});
  return true;
}

const wire::BlockInfoT* Catalogue::find(const BlockId& id) const {
  const auto shelf = shelves_.find(id.node_key());
  if (shelf == shelves_.end()) return nullptr;
  const auto block = shelf->second.blocks.find(id.partition);
  return block == shelf->second.blocks.end() ? nullptr : &block->second;
}

void Catalogue::touch(const TaskSet& set) {
  for (const wire::NodeT& node : set.plan.nodes) {
    const auto shelf = shelves_.find({set.stage.app, node.id});
    if (shelf == shelves_.end()) continue;
    describe(shelf->second, node);
    shelf->second.last_use = ++uses_;
  }
}

void Catalogue::describe(Shelf& shelf, const wire::NodeT& node) {
  const std::uint64_t bytes = shelf.bytes;
  resize(shelf, 0);
  shelf.kind = static_cast<NodeKind>(node.kind);
  shelf.irreplaceable |= node.pinned;
  resize(shelf, bytes);
}

void Catalogue::resize(Shelf& shelf, std::uint64_t bytes) {
  bytes_ += bytes - shelf.bytes;
  if (shelf.kind == NodeKind::data) cached_bytes_ += bytes - shelf.bytes;
  shelf.bytes = bytes;
}

std::vector<NodeKey> Catalogue::victims(bool for_cache, const std::set<NodeKey>& needed) const {
  std::vector<std::tuple<bool, std::uint64_t, NodeKey>> ranked;
  for (const auto& [key, shelf] : shelves_) {
    if (shelf.irreplaceable || shelf.kind == NodeKind::result) continue;
    // A stage can do without its cache, but not without its shuffles. A cache that made room for
    // itself would be computed anew by every scan.
    const bool in_use = needed.contains(key);
    if (in_use && (for_cache || shelf.kind == NodeKind::shuffle)) continue;
    ranked.emplace_back(in_use, shelf.last_use, key);
  }
  std::ranges::sort(ranked);
  std::vector<NodeKey> keys;
  keys.reserve(ranked.size());
  for (const auto& rank : ranked) keys.push_back(std::get<NodeKey>(rank));
  return keys;
}

bool Catalogue::make_room(std::uint64_t bytes, const std::vector<NodeKey>& victims,
                          std::vector<BlockId>& removed, Effects& effects) {
  std::uint64_t possible = budget_ - bytes_;
  for (const NodeKey& key : victims) possible += shelves_.at(key).bytes;
  if (possible < bytes) return false;
  for (const NodeKey& key : victims) {
    while (bytes > budget_ - bytes_ && shelves_.contains(key)) {
      removed.push_back(shelves_.at(key).blocks.begin()->second.id);
      drop_block(removed.back(), effects);
      ++evictions_;
    }
  }
  return true;
}

void Catalogue::drop_block(const BlockId& id, Effects& effects) {
  Shelf& shelf = shelves_.at(id.node_key());
  resize(shelf, shelf.bytes - shelf.blocks.at(id.partition).bytes);
  --blocks_;
  effects.blocks.push_back({.id = id});
  shelf.blocks.erase(id.partition);
  if (shelf.blocks.empty()) shelves_.erase(id.node_key());
}

void Catalogue::drop_node(const NodeKey& key, Effects& effects) {
  const auto shelf = shelves_.find(key);
  if (shelf == shelves_.end()) return;
  for (const auto& [partition, block] : shelf->second.blocks) {
    effects.blocks.push_back({.id = block.id});
  }
  resize(shelf->second, 0);
  blocks_ -= shelf->second.blocks.size();
  shelves_.erase(shelf);
}

void Catalogue::drop_results(const NodeKey& key, Effects& effects) {
  const auto shelf = shelves_.find(key);
  if (shelf != shelves_.end() && shelf->second.kind == NodeKind::result) drop_node(key, effects);
}

void Catalogue::drop_app(AppId app, Effects& effects) {
  for (auto shelf = shelves_.lower_bound({app, 0});
       shelf != shelves_.end() && shelf->first.app == app;) {
    drop_node((shelf++)->first, effects);
  }
}

void Catalogue::for_each_listed(const std::function<void(const wire::BlockInfoT&)>& visit) const {
  for (const auto& [key, shelf] : shelves_) {
    if (shelf.kind == NodeKind::result) continue;
    for (const auto& [partition, block] : shelf.blocks) visit(block);
  }
}

void Catalogue::add_apps_to(std::set<AppId>& apps) const {
  for (const auto& [key, shelf] : shelves_) apps.insert(key.app);
}

void Catalogue::count_into(Counters& counters) const {
  counters.blocks = blocks_;
  counters.block_bytes = bytes_;
  counters.cached_bytes = cached_bytes_;
  counters.blocks_evicted = evictions_;
}

void Catalogue::validate() const {
  Counters sum;
  for (const auto& [key, shelf] : shelves_) {
    std::uint64_t bytes = 0;
    for (const auto& [partition, block] : shelf.blocks) {
      RELIGHT_CHECK((block.id == BlockId{key.app, key.node, partition}));
      bytes += block.bytes;
    }
    RELIGHT_CHECK(!shelf.blocks.empty() && bytes == shelf.bytes);
    sum.blocks += shelf.blocks.size();
    sum.block_bytes += bytes;
    if (shelf.kind == NodeKind::data) sum.cached_bytes += bytes;
  }
  RELIGHT_CHECK(sum.blocks == blocks_ && sum.cached_bytes == cached_bytes_);
  RELIGHT_CHECK(sum.block_bytes == bytes_ && bytes_ <= budget_);
}

}  // namespace relight::executor
