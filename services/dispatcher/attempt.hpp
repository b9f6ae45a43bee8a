#pragma once

#include <list>
#include <memory>
#include <optional>

#include "relight/core/units.hpp"
#include "relight/wire/executor.hpp"

namespace relight::dispatcher {

class Executor;
class Stage;

/// A share of a slot. A long or unmeasured task takes a whole slot. A *short* task waits in a queue
/// on its executor, and takes a slot divided by that queue's depth. So the same sums tell which
/// executor has room and which pool has had its share.
using Load = std::int64_t;
inline constexpr Load whole_slot = 1 << 20;

/// Null for a task that needs no more than a slot.
using GrantPtr = std::shared_ptr<const wire::GrantT>;
/// Names one launch of all the tasks of a barrier stage. Zero names none.
using GangId = std::uint64_t;

/// A task's position in its set.
using TaskIndex = std::uint32_t;

/// Where an attempt runs or ran.
struct Location {
  ExecutorId executor = 0;
  std::string host;
};

/// A task attempt that is running or queued on an executor; Spark's TaskInfo. Its Stage owns it,
/// until the executor reports its outcome or is lost.
struct Attempt {
  enum class State : std::uint8_t {
    active,
    recalled,  ///< The executor was asked to return it, if it has not started.
    killed,    ///< The executor was asked to kill it. A failure is no longer charged.
    stopped,   ///< Killed with its whole stage, so the executor keeps no result of it.
  };

  /// The state only moves down the list above. Returns whether it moved.
  bool advance_to(State next) { return next > std::exchange(state, std::max(state, next)); }
  bool is_killed() const { return state >= State::killed; }
  bool is_short() const { return load < whole_slot; }
  GangId gang() const { return grant ? grant->gang : 0; }
  std::uint32_t cpus() const { return grant ? grant->cpus : 1; }

  wire::Task task;
  /// The set that launched it. A later set of the stage may have adopted it since.
  TaskSetId set = 0;
  Stage* stage = nullptr;
  Executor* executor = nullptr;
  /// The task of the stage's present set that it works for. Empty if it works for none.
  std::optional<TaskIndex> index;
  Load load = whole_slot;
  Time launched;
  /// Orders the attempts of an executor by age.
  std::uint64_t serial = 0;
  /// See TaskFailures::suspect().
  bool suspect = false;
  State state = State::active;
  GrantPtr grant;
};
using AttemptRef = std::list<Attempt>::iterator;

}  // namespace relight::dispatcher
