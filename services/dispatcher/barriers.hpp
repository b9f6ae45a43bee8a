#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "dispatcher/attempt.hpp"

namespace relight::dispatcher {

/// Which tasks of a stage's gangs wait at a barrier; Spark's BarrierCoordinator. It needs no task
/// set, so a gang goes on while there is no planner. A new dispatcher learns it all from the
/// executors, which repeat the BarrierReached of each task that waits.
class Barriers {
 public:
  /// Other tasks have yet to arrive.
  struct Waiting {};
  /// Only some tasks heard of the last barrier before the dispatcher changed.
  struct OutOfStep {};
  /// One task has ended while another waits at a barrier, which it would do for ever.
  struct Mismatch {
    Partition ended = 0;
    std::string error;
  };
  using Verdict = std::variant<Waiting, wire::BarrierPassedT, OutOfStep, Mismatch>;

  /// The attempt must be of a gang that has its partition.
  Verdict reach(const Attempt& attempt, wire::BarrierReachedT arrival);
  /// Whether all tasks of the gang were told that they may succeed.
  bool has_finished(GangId gang) const;
  void forget(GangId gang) { gangs_.erase(gang); }
  void clear() { gangs_.clear(); }

 private:
  struct Gang {
    /// By partition. All are of one round, and agree on whether it is the last.
    std::map<Partition, wire::BarrierReachedT> arrivals;
    bool finished = false;
  };

  std::map<GangId, Gang> gangs_;
};

}  // namespace relight::dispatcher
