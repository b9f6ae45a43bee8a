#pragma once

#include <map>
#include <set>

#include <boost/unordered/unordered_flat_map.hpp>

#include "dispatcher/attempt.hpp"
#include "dispatcher/dispatcher.hpp"
#include "relight/wire/needs.hpp"

namespace relight::dispatcher {

/// The dispatcher's view of one executor's session; Spark's ExecutorData.
class Executor {
 public:
  Executor(SessionId session, wire::ExecutorInfoT info);

  SessionId session() const { return session_; }
  ExecutorId id() const { return info_.id; }
  const wire::ExecutorInfoT& info() const { return info_; }
  Location location() const { return {info_.id, info_.host}; }
  bool draining() const { return state_ != State::active; }
  /// How much more load it takes. It is negative while it has more tasks than fit.
  Load room() const { return draining() ? 0 : info_.slots * whole_slot - load_ - held_; }
  const wire::AddressLedger& addresses() const { return addresses_; }
  /// Whether its free addresses are kept for a stage that waits.
  bool addresses_held() const { return addresses_held_; }
  bool runs_suspect() const { return suspects_ > 0; }

  /// Notes what an attempt took from its launch to its report, beyond its own run time.
  void record_overhead(Duration overhead);
  /// The least overhead so far. Zero until more attempts have ended than could have had to wait
  /// for a worker to start.
  Duration round_trip() const { return overheads_ > info_.slots ? min_overhead_ : Duration{}; }

  /// Null if it has no such attempt.
  const AttemptRef* find_attempt(TaskId task) const;
  std::vector<AttemptRef> attempts_by_age() const;
  /// In any order.
  void for_each_attempt(const auto& visit) const {
    for (const auto& [id, attempt] : attempts_) visit(*attempt);
  }

  /// Whether the present planner has had all of its inventory.
  bool inventoried() const { return inventory_ == Inventory::complete; }
  /// Returns false if `part` does not answer the latest request for an inventory.
  bool accept_inventory(const wire::InventoryT& part);
  /// Returns true when a draining executor has finished its tasks and its inventory: once for each
  /// planner, which must be told.
  bool become_idle();

 private:
  friend class ExecutorTable;

  /// active -> draining -> idle. A request for an inventory takes it back from idle to draining.
  enum class State : std::uint8_t { active, draining, idle };
  /// How far the present planner is from knowing what the executor holds: due -> requested ->
  /// complete, and due again when the planner goes.
  enum class Inventory : std::uint8_t { due, requested, complete };
  /// Room, and then when it was last used: among equals, that one's workers are warm.
  using Rank = std::pair<Load, std::uint64_t>;

  SessionId session_;
  wire::ExecutorInfoT info_;
  State state_;
  Inventory inventory_ = Inventory::due;
  std::uint32_t inventory_round_ = 0;

  boost::unordered_flat_map<TaskId, AttemptRef> attempts_;
  Load load_ = 0;
  wire::AddressLedger addresses_{info_.resources};
  /// See ExecutorTable::hold().
  Load held_ = 0;
  bool addresses_held_ = false;
  std::uint32_t short_attempts_ = 0;
  std::uint32_t suspects_ = 0;
  std::uint64_t overheads_ = 0;
  Duration min_overhead_ = Duration::max();
  /// Its keys in the table's offers and watched queues, while it is listed there.
  std::optional<Rank> rank_;
  std::optional<Time> quiet_since_;

  Frames<wire::ToExecutor> outbox_;
  /// The payload of the outbox's first frame.
  std::shared_ptr<const std::string> outbox_plan_;
  std::vector<TaskSetId> sets_to_forget_;
};

void sort_roomiest_first(std::vector<Executor*>& executors);

/// The executors that have joined, their load, and the messages that wait for them; Spark's
/// CoarseGrainedSchedulerBackend.
class ExecutorTable {
 public:
  /// The executors that have room, the roomiest first.
  using Offers = std::map<Executor::Rank, Executor*, std::greater<>>;

  explicit ExecutorTable(TaskId first_task_id,
                         std::size_t max_copied_plan_bytes = Settings{}.max_copied_plan_bytes)
      : first_task_id_(first_task_id), max_copied_plan_bytes_(max_copied_plan_bytes) {}

  /// It is not on offer until update_offer().
  Executor& add(SessionId session, wire::ExecutorInfoT info);
  /// It is offered no more.
  void drain(Executor& executor);
  /// It must have no attempts left.
  void remove(Executor& executor);
  /// Both return null if there is no such executor.
  Executor* by_session(SessionId session) const;
  Executor* by_id(ExecutorId id) const;
  /// Whether an executor that is not draining passes `test`.
  bool any_active(const auto& test) const {
    return std::ranges::any_of(by_session_, [&](const auto& entry) {
      return !entry.second->draining() && test(*entry.second);
    });
  }
  std::vector<Executor*> all() const;

  void request_inventory(Executor& executor, const std::string& planner_bulk_address);
  void forget_inventories();

  /// An id that no attempt has had; it changes with each attach().
  TaskId next_task_id() const { return first_task_id_ + serial_; }
  /// These three change the load of the attempt's executor. Call update_offer() after a batch.
  void attach(AttemptRef attempt);
  void detach(const Attempt& attempt);
  void give_whole_slot(Attempt& attempt);
  void update_offer(Executor& executor);

  /// Room, and perhaps the free addresses, that are kept out of the offers.
  struct Hold {
    Executor* executor = nullptr;
    Load load = 0;
    bool addresses = false;
    /// Its stage cannot use it soon.
    bool lendable = false;
  };
  void hold(const Hold& hold);
  /// Releases the first lendable hold and all later ones, whose stages wait behind that one.
  /// Returns whether there were any.
  bool release_lendable_holds();
  void release_holds();
  /// Attempts that are launched from now on have a higher Attempt::serial.
  std::uint64_t serial() const { return serial_; }

  const Offers& offers() const { return offers_; }
  bool has_room_for(Load load) const;
  /// Of the executors that are not draining.
  std::uint64_t slots() const { return slots_; }
  std::uint64_t max_task_memory() const {
    return task_memories_.empty() ? 0 : *task_memories_.rbegin();
  }
  std::uint32_t short_attempts() const { return short_attempts_; }

  /// Starts to time the executor's silence, if it has short attempts and is not being timed.
  void watch_queue(Executor& executor, Time now);
  void unwatch_queue(Executor& executor);
  /// The watched executor that has been silent for longest, and since when.
  std::optional<std::pair<Time, Executor*>> quietest() const;

  void send(Executor& executor, wire::ToExecutor message);
  /// Does nothing if the session has ended.
  void send(SessionId session, wire::ToExecutor message);
  /// `plan` is null if the executor has it already.
  void send_launch(Executor& executor, wire::LaunchTasksT launch,
                   std::shared_ptr<const std::string> plan);
  /// Asks for the attempt back if it has not started, or, if it is killed, for its death.
  void send_recall(const Attempt& attempt);
  /// Sends a ForgetSets ahead of the session's next message, which saves it a frame of its own.
  void send_forget_later(SessionId session, TaskSetId set);
  /// Sends those that have waited for a message in vain. Returns when to call this again.
  std::optional<Time> send_overdue_forgets(Time now);
  /// The executor's last waiting message, if it launches tasks of `set`, for the caller to add to.
  wire::LaunchTasksT* open_launch(Executor& executor, TaskSetId set);
  std::vector<Effects::ToExecutor> take_messages();

  /// Fills in the executors, their slots and tasks, and how many would give `slots_needed`.
  void count_into(Counters& counters, double slots_needed) const;
  void validate() const;

 private:
  void count_load(const Attempt& attempt, int sign);
  void send_delayed_forgets(Executor& executor);
  /// Moves the executor's outbox to `frames_`.
  void close_frames(Executor& executor);

  boost::unordered_flat_map<SessionId, std::unique_ptr<Executor>> by_session_;
  boost::unordered_flat_map<ExecutorId, Executor*> by_id_;
  Offers offers_;
  std::set<std::pair<Time, SessionId>> watched_;
  std::vector<SessionId> with_messages_;
  /// The sessions that have sets to forget, and until when those may wait.
  std::set<SessionId> with_forgets_;
  std::optional<Time> forgets_due_;
  std::vector<Effects::ToExecutor> frames_;
  std::vector<Hold> holds_;
  /// Of the executors that are not draining.
  std::uint64_t slots_ = 0;
  std::multiset<std::uint64_t> task_memories_;
  /// The size of the last executor to join, assumed for new ones while none is active.
  std::uint32_t typical_slots_ = 1;
  std::uint32_t short_attempts_ = 0;
  std::uint32_t inventory_round_ = 0;
  TaskId first_task_id_;
  std::size_t max_copied_plan_bytes_;
  /// Rises with each attempt and each change of rank.
  std::uint64_t serial_ = 0;
};

}  // namespace relight::dispatcher
