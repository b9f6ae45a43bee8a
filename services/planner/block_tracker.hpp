#pragma once

#include <span>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "planner/lineage.hpp"
#include "planner/membership.hpp"

namespace relight::planner {

/// A map output or a cached partition. It is *known* once its digest has been accepted, and
/// *stored* while an executor holds it. A lost block stays known, to be compared with its rerun.
struct Block {
  struct Details {
    std::vector<Read> reads;
    std::vector<wire::AccumulatorUpdateT> accumulator_updates;
    std::vector<std::uint8_t> segment_sizes;
    std::vector<wire::SegmentSize> large_segments;
  };

  bool known() const { return since != 0; }
  const Details& details() const;

  Digest digest = 0;
  std::uint64_t bytes = 0;
  /// Zero unless it is stored.
  ExecutorId holder = 0;
  /// The holder's BlockInfo.number.
  std::uint32_t number = 0;
  /// When it became known, or last got a holder.
  Tick since = 0;
  /// Null if all of it would be empty.
  std::unique_ptr<Details> optional_details;
};

/// When a node last lost a block or a result, and why.
struct Loss {
  Tick at = 0;
  std::string why;
};

/// Map outputs that one executor has numbered consecutively.
struct HeldRun {
  ExecutorId holder = 0;
  wire::MapRun maps;
};

/// The blocks of one node.
struct NodeBlocks {
  explicit NodeBlocks(const Node& node) : node(node) {}

  bool complete() const { return node.keeps_blocks() && stored == node.partitions; }
  /// Null unless the block is known.
  const Block* block(Partition p) const {
    return p < blocks.size() && blocks[p].known() ? &blocks[p] : nullptr;
  }
  ExecutorId holder(Partition p) const { return p < blocks.size() ? blocks[p].holder : 0; }
  /// Of a complete shuffle: all its outputs, by holder and then in rising order of number.
  const std::vector<HeldRun>& runs() const;
  /// Of a complete shuffle: the sum of the sizes that its maps have listed for each segment.
  const std::map<Partition, std::uint64_t>& large_segments() const;

  const Node& node;
  /// One for each partition, or none until the first is offered.
  std::vector<Block> blocks;
  Partition known = 0;
  Partition stored = 0;
  std::uint64_t stored_bytes = 0;
  /// The sum of shuffle_term() over the known blocks.
  Digest digest = 0;
  /// What runs() and large_segments() have worked out, since many small jobs may read one large
  /// shuffle. Both are emptied whenever a holder changes.
  mutable std::vector<HeldRun> known_runs;
  mutable std::optional<std::map<Partition, std::uint64_t>> known_large_segments;
  Loss last_loss;
  /// Of a shuffle: when a task was last found to have read another version of it.
  Tick misread_at = 0;
  /// The BlockInfo.gang of the stored blocks.
  std::uint64_t gang = 0;
  /// Of a result node: all that the results which the driver has were computed from.
  boost::unordered_flat_set<Read> result_reads;
  /// The nodes whose blocks or results read this one, and the nodes that this one's read.
  std::set<NodeId> readers;
  std::set<NodeId> sources;
  /// Of a pinned node that is not cut yet: the copies that executors have been told to drop.
  std::set<std::tuple<ExecutorId, Partition, Digest>> ordered_drops;
};

/// Where one application's blocks are, their digests, and what each block and result read: Spark's
/// MapOutputTracker and BlockManagerMaster.
///
/// Its invariant keeps a job from mixing two generations of its input: every read of a known block
/// or an accepted result matches what is known now. If a rerun changes a block, the tracker *rolls
/// back*: it forgets every block and result that read the old one, directly or not.
class BlockTracker {
 public:
  /// Called in the middle of a change, so a listener must not change the tracker.
  class Listener {
   public:
    virtual ~Listener() = default;
    /// The block has become known or unknown.
    virtual void block_changed(const BlockId& id) = 0;
    virtual void block_stored(const BlockId& id, ExecutorId holder) = 0;
    /// Executors now hold every block of the node.
    virtual void node_completed(const NodeBlocks& blocks) = 0;
    virtual void blocks_lost() = 0;
    /// The job's results read something that has changed.
    virtual void results_outdated(NodeId job, std::string_view why) = 0;
  };

  BlockTracker(Env& env, const AppInfo& app, const Membership& members, Listener& listener)
      : env_(env), app_(app), members_(members), listener_(listener) {}

  /// Follows every Lineage::define(). A node that is no longer cached loses its blocks.
  void node_defined(const Node& node, bool was_cached, bool was_pinned);
  /// Precedes every Lineage::release().
  void node_released(NodeId id);

  /// The one way in for a block: from a task, an inventory, a copy or, if `from` is zero, Redis.
  /// It is refused, and dropped on its executor, if it read something outdated or differs from a
  /// stored copy. If it differs from a lost one, it replaces that and causes a rollback.
  void offer(ExecutorId from, wire::BlockInfoT&& info);
  /// If `holder` is listed for the block, the block is lost. discard() also has it dropped there.
  void lose(ExecutorId holder, const BlockId& id, std::string_view why);
  void discard(ExecutorId holder, const BlockId& id, std::string_view why);
  void lose_executor(ExecutorId holder, std::string_view why);
  /// Discards all map outputs of a shuffle, if since then a task has read another version of it
  /// than the known one. Returns whether it did.
  bool discard_if_misread(NodeId id, Tick since);
  /// Precedes a new gang. An executor lets no gang replace a pinned block, so what an earlier one
  /// has left of an incomplete node would keep the new one from completing it.
  void clear_for_gang(NodeId id);
  /// Loses the blocks of an executor that a peer could not reach, except local checkpoints.
  void lose_unreachable(ExecutorId holder);

  /// A local checkpoint may have been cached before it was asked for. Its holders are then told to
  /// pin it, and no stage is planned until all have answered, since they may have evicted a part.
  bool awaits_pins() const { return !awaited_pins_.empty(); }
  void node_pinned(ExecutorId holder, NodeId id);
  /// The executor is lost, or is about to offer all its blocks again.
  void forget_pins(ExecutorId holder);

  /// If the node is pinned and wholly stored, gives the driver a *permit* to cut its lineage. The
  /// driver may use that at any time until it has returned it, so until then the planner must not
  /// give up a block of the node by its own choice.
  void permit_cut(NodeId id);
  void permit_cuts();
  bool has_permit(NodeId id) const { return permits_.contains(id); }
  /// Asks for all permits back. Returns whether any is still out.
  bool recall_permits();
  bool awaits_permits() const;
  void permit_returned(NodeId id);
  /// A driver's permits end with its session. It may have used some, which the planner knows once
  /// the driver has reconciled.
  void driver_connected();
  void driver_reconciled();
  /// Whether the block differs from the known one, so that offering it may cause a rollback.
  bool differs(const wire::BlockInfoT& info) const;

  bool are_current(NodeId reader, std::span<const Read> reads) const;
  /// Returns whether all that a result read is current, and if so remembers its reads.
  bool accept_result(NodeId job, ExecutorId from, std::span<const Read> reads);
  /// Takes the driver's word for what its results read. Call verify_results() before using them.
  void restore_results(NodeId job, std::span<const Read> reads);
  /// Reports the job's results as outdated unless all that they read is current.
  void verify_results(NodeId job, std::string_view why);

  /// Tells a new session of the driver the accumulator updates of the accepted blocks.
  void resend_to_driver() const;

  const NodeBlocks* find(NodeId id) const { return lookup(nodes_, id); }
  const NodeBlocks& at(NodeId id) const { return nodes_.at(id); }
  const std::unordered_map<NodeId, NodeBlocks>& nodes() const { return nodes_; }
  std::vector<BlockId> blocks_on(ExecutorId executor) const;
  std::size_t count_on(ExecutorId executor) const;
  /// What Redis keeps of a block; nothing unless it is known.
  std::optional<wire::BlockInfoT> record_of(const BlockId& id) const;
  /// What a peer needs in order to copy a block; nothing unless `holder` has it.
  std::optional<wire::BlockInfoT> copy_of(ExecutorId holder, const BlockId& id) const;

  /// `results_verified` is false while reads from restore_results() may be unchecked.
  void validate(bool results_verified) const;

 private:
  struct Permit {
    bool recalled = false;
    /// Holders that could not be reached. Their blocks are lost if the permit comes back unused.
    std::set<ExecutorId> unreachable;
  };

  // block_tracker.cpp
  void change_gang(NodeBlocks& entry, ExecutorId from, const wire::BlockInfoT& info);
  bool admit(NodeBlocks& entry, ExecutorId from, wire::BlockInfoT& info);
  void remember(NodeBlocks& entry, wire::BlockInfoT& info);
  void forget(NodeBlocks& entry, Partition partition, std::string_view why);
  void place(NodeBlocks& entry, ExecutorId executor, wire::BlockInfoT& info);
  void set_holder(NodeBlocks& entry, Partition partition, ExecutorId holder);
  std::string why_unreachable(ExecutorId holder) const;
  void note_loss(NodeBlocks& entry, std::string_view why);
  void send_updates(NodeId node, Partition partition,
                    const std::vector<wire::AccumulatorUpdateT>& updates) const;

  // local_checkpoints.cpp
  void order_pin(ExecutorId holder, NodeId id);
  void pin_copy(const NodeBlocks& entry, ExecutorId holder, const wire::BlockInfoT& info);
  void order_drop(ExecutorId executor, const BlockId& id, Digest digest);
  void recall_permit(NodeId id);

  // rollback.cpp
  /// The node that was read; null if it can never change again, being released or checkpointed.
  const NodeBlocks* changeable_source(const Read& read) const;
  bool is_current(NodeId reader, const Read& read) const;
  bool check_reads(NodeId reader, ExecutorId executor, std::span<const Read> reads);
  /// Links the reader to the sources of `reads` if all of those are current; returns whether so.
  template <class Reads>
  bool link_if_current(NodeBlocks& reader, const Reads& reads);
  void link(NodeBlocks& reader, const Read& read);
  void unlink(NodeBlocks& reader);
  void roll_back(const NodeBlocks& changed);

  Env& env_;
  const AppInfo& app_;
  const Membership& members_;
  Listener& listener_;
  std::unordered_map<NodeId, NodeBlocks> nodes_;
  /// The node and partition of each block that an executor holds.
  boost::unordered_flat_map<ExecutorId, boost::unordered_flat_set<std::pair<NodeId, Partition>>>
      by_holder_;
  /// One entry for each PinNode that has not been answered.
  std::multiset<std::pair<NodeId, ExecutorId>> awaited_pins_;
  /// The permits that the driver may have.
  std::map<NodeId, Permit> permits_;
};

}  // namespace relight::planner
