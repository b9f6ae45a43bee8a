#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>
#include <tuple>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "dispatcher/dispatcher.hpp"
#include "dispatcher/task_queue.hpp"

/// All that the dispatcher knows. steps.hpp lists the functions that change it.
namespace relight::dispatcher {

template <class Key, class Value>
using HashMap = boost::unordered_flat_map<Key, Value>;
template <class Key>
using HashSet = boost::unordered_flat_set<Key>;

/// A share of a slot. A long or unmeasured task takes a whole one. A short task takes one part in
/// its set's queue depth, so the same sums say who has room and which pool has had its share.
using Load = std::int64_t;
inline constexpr Load whole_slot = 1 << 20;

struct App;
struct Executor;
struct Stage;
struct TaskSet;

/// A task that is running or queued on an executor.
struct Attempt {
  wire::Task task;
  /// The set that launched it. If that is not the stage's present one, the attempt is adopted.
  TaskSetId set = 0;
  Stage* stage = nullptr;
  Executor* executor = nullptr;
  /// Which task of the stage's present set it works for.
  std::optional<TaskIndex> index;
  Load load = whole_slot;
  std::uint64_t serial = 0;
  Time launched;
  bool recalled = false;
  bool killed = false;
  /// Its executor was told to forget the stage, and so keeps no result of it.
  bool stopped = false;
  bool suspect = false;
};
using AttemptRef = std::list<Attempt>::iterator;

struct Executor {
  /// The most room first. Among equals, the last used, whose workers are warm.
  using Rank = std::pair<Load, std::uint64_t>;

  SessionId session = 0;
  wire::ExecutorInfoT info;
  HashMap<TaskId, AttemptRef> attempts;
  Load load = 0;
  /// How many of its attempts take less than a whole slot, and how many are suspects.
  std::uint32_t short_attempts = 0;
  std::uint32_t suspects = 0;
  /// Its keys in State::open and State::queueing, while it is listed there.
  std::optional<Rank> rank;
  std::optional<Time> quiet_since;
  /// The TakeInventory that it has yet to answer in full, or zero.
  std::uint32_t inventory_round = 0;
  bool reported_idle = false;
  Frames<wire::ToExecutor> outbox;
  /// Their ForgetSets is not worth a frame of its own, and goes ahead of the next message.
  std::vector<TaskSetId> retired_sets;

  Load room() const { return info.draining ? 0 : info.slots * whole_slot - load; }
};

/// A named pool is shared by all applications, and has no application in its key.
using PoolKey = std::pair<AppId, std::string>;

struct Pool {
  using Order = std::tuple<std::uint64_t, NodeId, AppId>;

  PoolKey key;
  std::uint32_t weight = 1;
  std::uint32_t min_share = 0;
  Load load = 0;
  /// When it last had a slot. Of two pools with equal shares, the one that waited longer is first.
  std::uint64_t last_served = 0;
  std::uint32_t stages = 0;
  /// The sets that may have something to launch.
  std::map<Order, TaskSet*> ready;
};

struct Task {
  Partition partition = 0;
  std::uint32_t next_attempt = 0;
  /// Its attempts that are under way and have not been killed.
  std::uint16_t running = 0;
  bool launched = false;
  bool done = false;
  bool copied = false;

  bool waits() const { return !done && running == 0; }
};

/// What has gone wrong with a partition since it last succeeded, in whichever set.
struct Trouble {
  struct Place {
    ExecutorId executor = 0;
    std::string host;
  };

  std::vector<Place> failed_on;
  /// The start of its last error.
  std::string error;
  /// How many executors were lost while they had it, and how many of those losses are charged.
  std::uint32_t losses = 0;
  std::uint32_t charged_losses = 0;

  std::uint32_t failures() const { return failed_on.size() + charged_losses; }
  bool suspect() const { return losses >= 2; }
};

/// A task that cannot go just anywhere: it has had trouble, or is to be copied.
struct Retry {
  TaskIndex index = 0;
  /// For a speculative copy, where the original runs.
  std::optional<Trouble::Place> original;
  /// When it first passed over a free slot.
  std::optional<Time> declined_at;
};

/// The failures of a set's tasks on one executor since their last success there.
struct Strikes {
  std::uint32_t count = 0;
  Time last;
  std::string host;
};

struct TaskSet {
  TaskSetId id = 0;
  Stage* stage = nullptr;
  Pool::Order order;
  std::string plan;
  wire::PolicyT policy;
  Time submitted;
  std::uint32_t first_attempt = 0;
  /// In rising order of partition.
  std::vector<Task> tasks;
  std::uint32_t waiting = 0;
  std::uint32_t done = 0;
  TaskQueue queue;
  std::deque<Retry> retries;
  /// The sessions that have the plan.
  HashSet<SessionId> planned;

  /// A moving average; empty until a task has succeeded.
  std::optional<Duration> task_time;
  /// Of every success, if the set speculates; and how many there were when the median was sought.
  std::vector<Duration> task_times;
  std::size_t median_of = 0;

  /// What running where the input is saves a task, and when a free slot was first passed over.
  Duration locality_wait{};
  std::optional<Time> declined_at;
  HashMap<ExecutorId, Strikes> strikes;
  std::vector<ExecutorId> isolated;

  // Worked out once in each turn that looks at the set.
  std::uint64_t turn = 0;
  std::vector<Executor*> local_candidates;
  HashSet<ExecutorId> barred;
  std::set<std::string> barred_hosts;

  std::optional<TaskIndex> find(Partition partition) const;
};

/// It lasts as long as any of its fields matters, which may be longer than its sets.
struct Stage {
  NodeKey key;
  App* app = nullptr;
  /// Null if it has only zombies.
  std::unique_ptr<TaskSet> set;
  std::list<Attempt> attempts;
  /// The pool of its latest set, which its attempts count against, and their load.
  Pool* pool = nullptr;
  Load load = 0;
  /// Above every attempt number so far, and whether the planner's count of sets falls short of it.
  std::uint32_t next_attempt = 0;
  bool retried = false;
  /// Whether the present planner has submitted it and has yet to stop it.
  bool claimed = false;
  HashMap<Partition, Trouble> troubles;
  /// The executors that keep results of it.
  HashSet<SessionId> keepers;
  /// Since when it has had tasks that the present planner has not asked for.
  std::optional<Time> unclaimed_since;
};

struct App {
  /// Empty until this planner has started it.
  std::optional<std::string> program;
  std::map<NodeId, Stage> stages;
  /// The executors that have anything of it, and whether each has had its StartApp.
  HashMap<SessionId, bool> executors;

  bool unused() const { return !program && stages.empty() && executors.empty(); }
};

/// The successes in a TasksEnded that the planner may not have seen yet.
struct Report {
  std::uint64_t number = 0;
  NodeKey stage;
  std::vector<Partition> succeeded;
};

struct State {
  Settings settings;
  Time now;
  std::uint64_t turn = 0;
  /// Rises with every use; it orders attempts, executors and pools, and makes task ids.
  std::uint64_t serial = 0;
  std::uint64_t first_task_id = 0;

  /// Sessions that have not said hello.
  HashSet<SessionId> new_planners;
  HashSet<SessionId> new_executors;

  /// Zero while there is none.
  SessionId planner = 0;
  Epoch planner_epoch = 0;
  std::string planner_bulk_address;
  Frames<wire::FromDispatcher> to_planner;
  std::uint32_t inventory_round = 0;
  std::uint64_t reports_sent = 0;
  std::deque<Report> reports;
  std::size_t reported_successes = 0;

  HashMap<SessionId, std::unique_ptr<Executor>> executors;
  HashMap<ExecutorId, Executor*> executors_by_id;
  /// Those with room, and those with short attempts by when they were last heard from.
  std::map<Executor::Rank, Executor*, std::greater<>> open;
  std::set<std::pair<Time, SessionId>> queueing;
  /// Those with something in their outbox.
  std::vector<SessionId> addressed;
  /// Of the executors that are not draining; and of the last one to join.
  std::uint64_t slots = 0;
  std::uint32_t typical_slots = 1;
  std::uint32_t short_attempts = 0;

  std::map<AppId, App> apps;
  /// Stage::next_attempt of the latest stages that had retries and are gone, and their order.
  HashMap<NodeKey, std::uint32_t> next_attempts;
  std::deque<NodeKey> retried_stages;
  std::map<PoolKey, Pool> pools;
  /// The pools that have ready sets, and some that had.
  std::set<PoolKey> ready_pools;
  /// Stages to look at for stragglers, and when.
  std::set<NodeKey> speculating;
  Time next_speculation;
  std::deque<std::pair<Time, NodeKey>> unclaimed;

  Counters totals;
  Effects effects;
};

}  // namespace relight::dispatcher
