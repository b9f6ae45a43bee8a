// The part of the BlockTracker that decides when the driver may cut a local checkpoint's lineage.

#include <algorithm>

#include "planner/block_tracker.hpp"

namespace relight::planner {

// Pins. An executor obeys in order, so its answer to PinNode follows its report of every block that
// it had evicted, or had been told to drop, by then.

void BlockTracker::order_pin(ExecutorId holder, NodeId id) {
  awaited_pins_.emplace(id, holder);
  env_.out.to_dispatcher(wire::PinNodeT{.executor = holder, .node = {app_.id, id}});
}

/// An accepted copy may yet go if it is not pinned, or if its report has crossed an order to drop
/// an equal one.
void BlockTracker::pin_copy(const NodeBlocks& entry, ExecutorId holder,
                            const wire::BlockInfoT& info) {
  if (entry.ordered_drops.contains({holder, info.id.partition, info.digest}) ||
      (!info.pinned && !awaited_pins_.contains({entry.node.id, holder}))) {
    order_pin(holder, entry.node.id);
  }
}

void BlockTracker::order_drop(ExecutorId executor, const BlockId& id, Digest digest) {
  NodeBlocks& entry = nodes_.at(id.node);
  if (entry.node.pinned && !entry.node.cut) {
    entry.ordered_drops.emplace(executor, id.partition, digest);
  }
  env_.out.drop_block(executor, id, digest);
}

void BlockTracker::node_pinned(ExecutorId holder, NodeId id) {
  const auto awaited = awaited_pins_.find({id, holder});
  if (awaited != awaited_pins_.end()) awaited_pins_.erase(awaited);
}

void BlockTracker::forget_pins(ExecutorId holder) {
  std::erase_if(awaited_pins_, [&](const auto& pin) { return pin.second == holder; });
}

// Permits.

void BlockTracker::permit_cut(NodeId id) {
  const NodeBlocks* entry = find(id);
  if (entry == nullptr || !entry->node.pinned || entry->node.cut || !entry->complete()) return;
  const auto awaited = awaited_pins_.lower_bound({id, 0});
  if (awaited != awaited_pins_.end() && awaited->first == id) return;
  if (!permits_[id].recalled) env_.out.to_driver(app_, wire::NodeCachedT{.node = id});
}

void BlockTracker::permit_cuts() {
  for (const auto& [id, entry] : nodes_) permit_cut(id);
}

void BlockTracker::recall_permit(NodeId id) {
  Permit* permit = lookup(permits_, id);
  if (permit == nullptr || std::exchange(permit->recalled, true)) return;
  env_.out.to_driver(app_, wire::RecallResultsT{.node = id});
}

bool BlockTracker::recall_permits() {
  for (const auto& [id, permit] : permits_) recall_permit(id);
  return !permits_.empty();
}

bool BlockTracker::awaits_permits() const {
  return std::ranges::any_of(permits_, [](const auto& entry) { return entry.second.recalled; });
}

void BlockTracker::permit_returned(NodeId id) {
  const auto permit = permits_.extract(id);
  if (!permit) return;
  for (const ExecutorId holder : permit.mapped().unreachable) {
    const std::string why = why_unreachable(holder);
    for (Partition p = 0; p < at(id).node.partitions; ++p) lose(holder, {app_.id, id, p}, why);
  }
}

void BlockTracker::driver_connected() {
  for (auto& [id, permit] : permits_) permit.recalled = true;
}

void BlockTracker::driver_reconciled() {
  while (!permits_.empty()) permit_returned(permits_.begin()->first);
}

}  // namespace relight::planner
