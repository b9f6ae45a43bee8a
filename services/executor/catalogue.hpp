#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "executor/executor.hpp"

namespace relight::executor {

/// Which blocks the executor has, within its disk budget. Each change is added to `effects`.
class Catalogue {
 public:
  /// The nodes that running stages read or write. Only asked for when room is short.
  using Needed = std::function<std::set<NodeKey>()>;

  explicit Catalogue(std::uint64_t budget) : budget_(budget) {}

  /// Replaces any earlier block of that id, except a cached partition that differs; `node`
  /// describes its node, if that is known. Returns whether it is stored, which also needs `content`
  /// and room. Blocks that had to go are added to `removed`.
  bool put(const wire::BlockInfoT& block, Content content, const wire::NodeT* node,
           const Needed& needed, std::vector<BlockId>& removed, Effects& effects);
  const wire::BlockInfoT* find(const BlockId& id) const;

  /// The set's nodes count as just used, and as what its plan says they are.
  void touch(const TaskSet& set);

  void drop_block(const BlockId& id, Effects& effects);
  void drop_node(const NodeKey& key, Effects& effects);
  /// The same, but only if it is a result node.
  void drop_results(const NodeKey& key, Effects& effects);
  void drop_app(AppId app, Effects& effects);

  /// Map outputs and cached partitions, parents first.
  void for_each_listed(const std::function<void(const wire::BlockInfoT&)>& visit) const;
  void add_apps_to(std::set<AppId>& apps) const;
  void count_into(Counters& counters) const;
  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t cached_bytes() const { return cached_bytes_; }
  void validate() const;

 private:
  struct Shelf {
    /// A copied block counts as a map output until a plan says otherwise.
    NodeKind kind = NodeKind::shuffle;
    /// Nothing could compute its blocks again.
    bool irreplaceable = false;
    std::uint64_t last_use = 0;
    std::uint64_t bytes = 0;
    std::map<Partition, wire::BlockInfoT> blocks;
  };

  void describe(Shelf& shelf, const wire::NodeT& node);
  void resize(Shelf& shelf, std::uint64_t bytes);
  /// In the order in which they are to go.
  std::vector<NodeKey> victims(bool for_cache, const std::set<NodeKey>& needed) const;
  bool make_room(std::uint64_t bytes, const std::vector<NodeKey>& victims,
                 std::vector<BlockId>& removed, Effects& effects);

  std::map<NodeKey, Shelf> shelves_;
  std::uint64_t budget_;
  std::uint64_t bytes_ = 0;
  std::uint64_t cached_bytes_ = 0;
  std::uint64_t blocks_ = 0;
  std::uint64_t uses_ = 0;
  std::uint64_t evictions_ = 0;
};

}  // namespace relight::executor
