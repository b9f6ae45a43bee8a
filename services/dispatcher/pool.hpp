#pragma once

#include <map>
#include <tuple>

#include "dispatcher/attempt.hpp"

namespace relight::dispatcher {

/// Stages that together get one share of the cluster, and run in FIFO order within it.
class Pool {
 public:
  /// The job's priority, then the stage. The lowest goes first.
  using Order = std::tuple<std::uint64_t, NodeId, AppId>;
  using Queue = std::map<Order, Stage*>;

  /// The pool with the lowest rank gets the next slot, as in Spark's FairSchedulingAlgorithm: first
  /// those below their minimum share, by load over that share; then the others, by load over
  /// weight. Of equals, the one that has waited longest goes first.
  auto rank() const {
    const bool has_minimum = load_ >= min_share_ * whole_slot;
    const double share = static_cast<double>(load_) / (has_minimum ? weight_ : min_share_);
    return std::tuple{has_minimum, share, last_served_};
  }
  /// Whether it has had no slot since before Pools::turn() was `turn`.
  bool idle_since_before(std::uint64_t turn) const { return load_ == 0 && last_served_ < turn; }
  /// The stages that may have a task to launch.
  const Queue& ready() const { return ready_; }
  Load load() const { return load_; }
  void add_load(Load change) { load_ += change; }

 private:
  friend class Pools;

  /// Applications share a named pool, so its key has no application.
  std::pair<AppId, std::string> key_;
  std::uint32_t weight_ = 1;
  std::uint32_t min_share_ = 0;
  Load load_ = 0;
  std::uint64_t last_served_ = 0;
  std::uint32_t stages_ = 0;
  Queue ready_;
};

/// All pools; Spark's root pool. A pool exists for as long as a stage is in it.
class Pools {
 public:
  /// Adds a stage with `load` to the pool that `policy` names, or else to the application's own.
  /// The pool takes on the policy's weight and minimum share.
  Pool& join(AppId app, const wire::PolicyT& policy, Load load);
  /// The stage must not be ready.
  void leave(Pool& pool, Load load);

  void mark_ready(Pool& pool, const Pool::Order& order, Stage* stage);
  void unmark_ready(Pool& pool, const Pool::Order& order);
  /// The pool has just had a slot, so it goes behind its equals.
  void mark_served(Pool& pool) { pool.last_served_ = ++turns_; }

  std::uint64_t turn() const { return turns_; }
  /// The sum over all pools.
  Load load() const;

  /// The pools that have a ready stage.
  const std::vector<Pool*>& ready() const { return ready_; }
  /// `expected` has the load and the number of stages of each pool.
  void validate(const std::map<const Pool*, std::pair<Load, std::uint32_t>>& expected) const;

 private:
  std::map<std::pair<AppId, std::string>, Pool> pools_;
  std::vector<Pool*> ready_;
  std::uint64_t turns_ = 0;
};

}  // namespace relight::dispatcher
