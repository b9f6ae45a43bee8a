#pragma once

#include <vector>

#include "dispatcher/stage.hpp"

namespace relight::dispatcher {

/// What each task of a stage's present set asks of an executor. It is made anew for each offer.
class Demand {
 public:
  Demand(const Stage& stage, const ExecutorTable& executors);

  /// Whether a task needs no more than a share of any slot.
  bool plain() const { return plain_; }
  /// Whether it may need more than that for another reason than memory.
  bool wide() const { return needs_.cpus > 1 || !needs_.resources.empty(); }
  const wire::NeedsT& needs() const { return needs_; }
  /// The load of a task that takes one slot.
  Load least_load() const { return whole_slot / queue_depth_; }
  /// The same for a task that must not wait in a queue.
  Demand unqueued() const;

  /// Whether the application's limit on cores allows so many more tasks, beside the cores that
  /// are `saved` for its other stages.
  bool within_limit(std::uint64_t tasks, std::uint64_t saved = 0) const {
    return max_cores_ == 0 || stage_.app().cpus + saved + cores(tasks) <= max_cores_;
  }
  std::uint64_t cores(std::uint64_t tasks) const { return tasks * wire::cpus_of(needs_); }
  /// How many tasks the executor would run at once if it were idle.
  std::uint64_t capacity_of(const Executor& executor) const;
  /// How many more it takes now.
  std::uint64_t room_on(const Executor& executor) const;
  bool fits(const Executor& executor) const {
    return plain_ ? executor.room() >= least_load() : room_on(executor) > 0;
  }
  /// These three are for an executor that has some capacity. A grant needs room too.
  Load load_on(const Executor& executor) const { return plain_ ? least_load() : load_of(executor); }
  std::uint32_t queue_depth_on(const Executor& executor) const {
    return load_on(executor) < whole_slot ? queue_depth_ : 1;
  }
  wire::GrantT grant_on(const Executor& executor) const;

  /// Keeps others from taking the room that `tasks` at once will need on some of `candidates`, or
  /// small tasks would take each slot as it comes free. It holds nothing while attempts that were
  /// there before the stage began to wait are in its way: those may run for hours, and others can
  /// use the room meanwhile. The same goes for those that were there when it first held room, so
  /// until they have ended the room may be lent. So a stage waits for three generations of tasks at
  /// most. Returns whether it holds room; the caller must then call Stage::mark_holding().
  [[nodiscard]] bool hold_room(std::uint64_t tasks, std::vector<Executor*> candidates,
                               ExecutorTable& executors) const;

 private:
  Load load_of(const Executor& executor) const;
  /// How many tasks it would take if only its long attempts up to this serial number were left.
  std::uint64_t room_beside_attempts(const Executor& executor, std::uint64_t serial) const;

  const Stage& stage_;
  const wire::NeedsT& needs_;
  bool plain_;
  std::uint64_t max_task_memory_;
  /// Zero if the cluster has no more anyway.
  std::uint32_t max_cores_;
  std::uint32_t queue_depth_;
};

}  // namespace relight::dispatcher
