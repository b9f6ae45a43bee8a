#include "executor/block_manager.hpp"

#include <algorithm>
#include <tuple>

#include "relight/core/error.hpp"

namespace relight::executor {

Eviction eviction_of(NodeKind kind, bool pinned, bool in_use, NodeKind newcomer) {
  if (pinned || kind == NodeKind::result) return Eviction::never;
  if (!in_use) return Eviction::first;
  // A running stage can do without its cache, but not without its shuffles. Nor does one cached
  // partition displace another in use: each scan would then compute all of them again.
  return kind == NodeKind::data && newcomer != NodeKind::data ? Eviction::last : Eviction::never;
}

bool BlockManager::put(const wire::BlockInfoT& block, Content content, const wire::NodeT* node,
                       const NodesInUse& in_use) {
  const auto kind = node == nullptr ? NodeKind::shuffle : static_cast<NodeKind>(node->kind);
  if (const wire::BlockInfoT* earlier = find(block.id)) {
    // Tasks that cache one random partition side by side would otherwise roll each other back.
    // A gang, though, replaces all of a dataset, unless that is a local checkpoint.
    const bool replaces = kind != NodeKind::data || (block.gang != 0 && !earlier->pinned);
    if (!replaces && earlier->digest != block.digest) return false;
    erase(block.id);
    if (kind != NodeKind::result) gone_.push_back(block.id);
  }
  if (!content) return false;
  std::uint64_t limit = budget_ - std::min(taken_, budget_);
  if (kind == NodeKind::data) limit = std::min(limit, cache_limit_);
  if (block.bytes > limit) return false;
  if (bytes_ > limit - block.bytes &&
      !evict_from(victims(kind, in_use()), bytes_ - (limit - block.bytes), 0)) {
    return false;
  }
  NodeBlocks& held = nodes_[block.id.node_key()];
  if (node != nullptr) describe(block.id.node_key(), *node);
  if (block.pinned) pin(block.id.node_key());
  held.last_use = ++uses_;
  wire::BlockInfoT& stored = held.blocks.emplace(block.id.partition, block).first->second;
  stored.pinned = held.pinned;
  stored.number = kind == NodeKind::result ? 0 : number_of(block.id);
  resize(held, held.bytes + block.bytes);
  ++blocks_;
  changes_.push_back({block.id, stored.number, block.digest, std::move(content)});
  return true;
}

std::uint32_t BlockManager::number_of(const BlockId& id) {
  auto& [first, numbers] =
      numberings_.try_emplace(id.node_key(), Numbering{numbers_given_}).first->second;
  const auto [entry, added] = numbers.try_emplace(id.partition, first + numbers.size());
  if (added) ++numbers_given_;
  return entry->second;
}

const wire::BlockInfoT* BlockManager::find(const BlockId& id) const {
  const auto held = nodes_.find(id.node_key());
  if (held == nodes_.end()) return nullptr;
  const auto block = held->second.blocks.find(id.partition);
  return block == held->second.blocks.end() ? nullptr : &block->second;
}

void BlockManager::touch(const TaskSet& set) {
  for (const wire::NodeT& node : set.plan.nodes) {
    const auto held = nodes_.find({set.stage.app, node.id});
    if (held == nodes_.end()) continue;
    describe(held->first, node);
    held->second.last_use = ++uses_;
  }
}

bool BlockManager::end_copy(const wire::BlockInfoT& block, Content content,
                            const NodesInUse& in_use) {
  const bool wanted = copying_.erase(block.id) > 0;
  // A block that a task has made here meanwhile is newer than the copy.
  if (const wire::BlockInfoT* own = find(block.id)) return own->digest == block.digest;
  return wanted && put(block, std::move(content), nullptr, in_use);
}

void BlockManager::pin(const NodeKey& key) {
  const auto held = nodes_.find(key);
  if (held == nodes_.end() || std::exchange(held->second.pinned, true)) return;
  for (auto& [partition, block] : held->second.blocks) block.pinned = true;
}

void BlockManager::describe(const NodeKey& key, const wire::NodeT& node) {
  NodeBlocks& held = nodes_.at(key);
  const std::uint64_t bytes = held.bytes;
  resize(held, 0);
  held.kind = static_cast<NodeKind>(node.kind);
  resize(held, bytes);
  if (node.pinned) pin(key);
}

void BlockManager::resize(NodeBlocks& held, std::uint64_t bytes) {
  bytes_ += bytes - held.bytes;
  if (held.kind == NodeKind::data) cached_bytes_ += bytes - held.bytes;
  held.bytes = bytes;
}

std::vector<NodeKey> BlockManager::victims(NodeKind newcomer,
                                           const std::set<NodeKey>& in_use) const {
  std::vector<std::tuple<Eviction, std::uint64_t, NodeKey>> ranked;
  for (const auto& [key, held] : nodes_) {
    const Eviction eviction = eviction_of(held.kind, held.pinned, in_use.contains(key), newcomer);
    if (eviction != Eviction::never) ranked.emplace_back(eviction, held.last_use, key);
  }
  std::ranges::sort(ranked);
  std::vector<NodeKey> keys;
  keys.reserve(ranked.size());
  for (const auto& rank : ranked) keys.push_back(std::get<NodeKey>(rank));
  return keys;
}

bool BlockManager::evict(std::uint64_t required, std::uint64_t wanted,
                         const std::set<NodeKey>& in_use) {
  const auto bytes_in_use = [&] {
    std::uint64_t bytes = 0;
    for (const auto& [key, held] : nodes_) bytes += in_use.contains(key) ? held.bytes : 0;
    return bytes;
  };
  const std::uint64_t before = bytes_in_use();
  if (!evict_from(victims(NodeKind::shuffle, in_use), required, wanted)) return false;
  if (bytes_in_use() < before) cache_limit_ = bytes_;
  return true;
}

bool BlockManager::evict_from(const std::vector<NodeKey>& victims, std::uint64_t required,
                              std::uint64_t wanted) {
  std::uint64_t possible = 0;
  for (const NodeKey& key : victims) possible += nodes_.at(key).bytes;
  if (possible < required) return false;
  const std::uint64_t goal = bytes_ - std::clamp(wanted, required, possible);
  for (const NodeKey& key : victims) {
    for (; bytes_ > goal && nodes_.contains(key); ++evictions_) {
      drop_block({key.app, key.node, nodes_.at(key).blocks.begin()->first});
    }
  }
  return true;
}

void BlockManager::erase(const BlockId& id) {
  NodeBlocks& held = nodes_.at(id.node_key());
  resize(held, held.bytes - held.blocks.extract(id.partition).mapped().bytes);
  --blocks_;
  changes_.push_back({.id = id});
  if (held.blocks.empty()) nodes_.erase(id.node_key());
}

void BlockManager::drop_block(const BlockId& id) {
  if (find(id) == nullptr) return;
  erase(id);
  gone_.push_back(id);
}

void BlockManager::drop_node(const NodeKey& key) {
  copying_.erase(copying_.lower_bound({key.app, key.node, 0}),
                 copying_.upper_bound({key.app, key.node, ~Partition{0}}));
  numberings_.erase(key);
  const auto entry = nodes_.extract(key);
  if (!entry) return;
  NodeBlocks& held = entry.mapped();
  for (const auto& [partition, block] : held.blocks) changes_.push_back({.id = block.id});
  resize(held, 0);
  blocks_ -= held.blocks.size();
}

void BlockManager::drop_results(const NodeKey& key) {
  const auto held = nodes_.find(key);
  if (held != nodes_.end() && held->second.kind == NodeKind::result) drop_node(key);
}

void BlockManager::drop_app(AppId app) {
  std::erase_if(copying_, [&](const BlockId& id) { return id.app == app; });
  numberings_.erase(numberings_.lower_bound({app, 0}), numberings_.upper_bound({app, ~NodeId{0}}));
  for (auto held = nodes_.lower_bound({app, 0}); held != nodes_.end() && held->first.app == app;) {
    drop_node((held++)->first);
  }
}

std::vector<BlockId> BlockManager::take_gone() {
  std::erase_if(gone_, [this](const BlockId& id) { return find(id) != nullptr; });
  return std::exchange(gone_, {});
}

void BlockManager::for_each_listed(
    const std::function<void(const wire::BlockInfoT&)>& visit) const {
  for (const auto& [key, held] : nodes_) {
    if (held.kind == NodeKind::result) continue;
    for (const auto& [partition, block] : held.blocks) visit(block);
  }
}

void BlockManager::add_apps_to(std::set<AppId>& apps) const {
  for (const auto& [key, held] : nodes_) apps.insert(key.app);
  for (const auto& [key, numbering] : numberings_) apps.insert(key.app);
  for (const BlockId& block : copying_) apps.insert(block.app);
}

void BlockManager::count_into(Counters& counters) const {
  counters.blocks = blocks_;
  counters.block_bytes = bytes_;
  counters.cached_bytes = cached_bytes_;
  counters.blocks_evicted = evictions_;
}

void BlockManager::validate() const {
  Counters sum;
  for (const auto& [key, held] : nodes_) {
    std::uint64_t bytes = 0;
    for (const auto& [partition, block] : held.blocks) {
      RELIGHT_CHECK((block.id == BlockId{key.app, key.node, partition}));
      RELIGHT_CHECK(held.kind == NodeKind::result ||
                    numberings_.at(key).numbers.at(partition) == block.number);
      bytes += block.bytes;
    }
    RELIGHT_CHECK(!held.blocks.empty() && bytes == held.bytes);
    sum.blocks += held.blocks.size();
    sum.block_bytes += bytes;
    if (held.kind == NodeKind::data) sum.cached_bytes += bytes;
  }
  RELIGHT_CHECK(sum.blocks == blocks_ && sum.cached_bytes == cached_bytes_);
  RELIGHT_CHECK(sum.block_bytes == bytes_ && bytes_ <= budget_);
}

}  // namespace relight::executor
