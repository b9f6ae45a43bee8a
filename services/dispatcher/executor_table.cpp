#include "dispatcher/executor_table.hpp"

#include <cmath>

#include "relight/wire/size.hpp"

namespace relight::dispatcher {
namespace {

/// Until an executor forgets a set, it evicts none of the blocks that the set reads.
constexpr Duration forget_delay = std::chrono::milliseconds{10};

}  // namespace

Executor::Executor(SessionId session, wire::ExecutorInfoT info)
    : session_(session),
      info_(std::move(info)),
      state_(info_.draining ? State::draining : State::active) {}

const AttemptRef* Executor::find_attempt(TaskId task) const {
  const auto found = attempts_.find(task);
  return found == attempts_.end() ? nullptr : &found->second;
}

std::vector<AttemptRef> Executor::attempts_by_age() const {
  std::vector<AttemptRef> attempts;
  attempts.reserve(attempts_.size());
  for (const auto& [id, attempt] : attempts_) attempts.push_back(attempt);
  std::ranges::sort(attempts, {}, &Attempt::serial);
  return attempts;
}

void Executor::record_overhead(Duration overhead) {
  ++overheads_;
  min_overhead_ = std::min(min_overhead_, std::max(overhead, Duration{}));
}

bool Executor::accept_inventory(const wire::InventoryT& part) {
  if (inventory_ != Inventory::requested || part.round != inventory_round_) return false;
  if (part.last) inventory_ = Inventory::complete;
  return true;
}

bool Executor::become_idle() {
  if (state_ != State::draining || !attempts_.empty() || !inventoried()) return false;
  state_ = State::idle;
  return true;
}

void sort_roomiest_first(std::vector<Executor*>& executors) {
  std::ranges::sort(executors, {}, [](const Executor* executor) {
    return std::pair{-executor->room(), executor->id()};
  });
}

Executor& ExecutorTable::add(SessionId session, wire::ExecutorInfoT info) {
  Executor& added = *(by_session_[session] = std::make_unique<Executor>(session, std::move(info)));
  by_id_[added.id()] = &added;
  typical_slots_ = added.info_.slots;
  if (added.draining()) return added;
  slots_ += added.info_.slots;
  task_memories_.insert(added.info_.task_memory);
  return added;
}

void ExecutorTable::drain(Executor& executor) {
  if (executor.draining()) return;
  executor.state_ = Executor::State::draining;
  executor.info_.draining = true;
  slots_ -= executor.info_.slots;
  task_memories_.erase(task_memories_.find(executor.info_.task_memory));
  update_offer(executor);
}

void ExecutorTable::remove(Executor& executor) {
  RELIGHT_CHECK(executor.attempts_.empty());
  drain(executor);
  unwatch_queue(executor);
  with_forgets_.erase(executor.session());
  by_id_.erase(executor.id());
  by_session_.erase(executor.session());
}

Executor* ExecutorTable::by_session(SessionId session) const {
  const auto found = by_session_.find(session);
  return found == by_session_.end() ? nullptr : found->second.get();
}

Executor* ExecutorTable::by_id(ExecutorId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

std::vector<Executor*> ExecutorTable::all() const {
  std::vector<Executor*> executors;
  for (const auto& [session, executor] : by_session_) executors.push_back(executor.get());
  return executors;
}

void ExecutorTable::request_inventory(Executor& executor, const std::string& planner_bulk_address) {
  executor.inventory_ = Executor::Inventory::requested;
  executor.inventory_round_ = ++inventory_round_;
  if (executor.draining()) executor.state_ = Executor::State::draining;
  send(executor, wire::TakeInventoryT{.round = inventory_round_,
                                      .planner_bulk_address = planner_bulk_address});
}

void ExecutorTable::forget_inventories() {
  for (Executor* executor : all()) executor->inventory_ = Executor::Inventory::due;
}

void ExecutorTable::attach(AttemptRef attempt) {
  attempt->serial = ++serial_;
  attempt->executor->attempts_.emplace(attempt->task.id(), attempt);
  count_load(*attempt, 1);
}

void ExecutorTable::detach(const Attempt& attempt) {
  attempt.executor->attempts_.erase(attempt.task.id());
  count_load(attempt, -1);
}

void ExecutorTable::give_whole_slot(Attempt& attempt) {
  count_load(attempt, -1);
  attempt.load = whole_slot;
  count_load(attempt, 1);
}

void ExecutorTable::count_load(const Attempt& attempt, int sign) {
  Executor& executor = *attempt.executor;
  executor.load_ += sign * attempt.load;
  if (attempt.grant) executor.addresses_.count(attempt.grant->resources, sign);
  if (attempt.suspect) executor.suspects_ += sign;
  if (!attempt.is_short()) return;
  executor.short_attempts_ += sign;
  short_attempts_ += sign;
}

void ExecutorTable::update_offer(Executor& executor) {
  if (const auto rank = std::exchange(executor.rank_, std::nullopt)) offers_.erase(*rank);
  if (executor.room() <= 0) return;
  executor.rank_.emplace(executor.room(), ++serial_);
  offers_.emplace(*executor.rank_, &executor);
}

void ExecutorTable::hold(const Hold& hold) {
  hold.executor->held_ += hold.load;
  hold.executor->addresses_held_ |= hold.addresses;
  holds_.push_back(hold);
  update_offer(*hold.executor);
}

bool ExecutorTable::release_lendable_holds() {
  const auto first = std::ranges::find_if(holds_, &Hold::lendable);
  if (first == holds_.end()) return false;
  const std::vector<Hold> firm(holds_.begin(), first);
  release_holds();
  for (const Hold& one : firm) hold(one);
  return true;
}

void ExecutorTable::release_holds() {
  for (const Hold& one : holds_) {
    one.executor->held_ = 0;
    one.executor->addresses_held_ = false;
    update_offer(*one.executor);
  }
  holds_.clear();
}

bool ExecutorTable::has_room_for(Load load) const {
  return !offers_.empty() && offers_.begin()->second->room() >= load;
}

void ExecutorTable::watch_queue(Executor& executor, Time now) {
  if (executor.quiet_since_ || executor.short_attempts_ == 0) return;
  executor.quiet_since_ = now;
  watched_.emplace(now, executor.session());
}

void ExecutorTable::unwatch_queue(Executor& executor) {
  const auto since = std::exchange(executor.quiet_since_, std::nullopt);
  if (since) watched_.erase({*since, executor.session()});
}

std::optional<std::pair<Time, Executor*>> ExecutorTable::quietest() const {
  if (watched_.empty()) return std::nullopt;
  return std::pair{watched_.begin()->first, by_session(watched_.begin()->second)};
}

void ExecutorTable::send_delayed_forgets(Executor& executor) {
  if (executor.sets_to_forget_.empty()) return;
  with_forgets_.erase(executor.session());
  send(executor, wire::ForgetSetsT{.sets = std::exchange(executor.sets_to_forget_, {})});
}

void ExecutorTable::send(Executor& executor, wire::ToExecutor message) {
  send_delayed_forgets(executor);
  if (executor.outbox_.empty()) with_messages_.push_back(executor.session());
  const std::size_t bytes = wire::rough_size(message);
  executor.outbox_.add(std::move(message), bytes);
}

void ExecutorTable::send(SessionId session, wire::ToExecutor message) {
  if (Executor* executor = by_session(session)) send(*executor, std::move(message));
}

void ExecutorTable::send_launch(Executor& executor, wire::LaunchTasksT launch,
                                std::shared_ptr<const std::string> plan) {
  if (plan && plan->size() > max_copied_plan_bytes_) {
    send_delayed_forgets(executor);
    close_frames(executor);
    executor.outbox_plan_ = std::move(plan);
  } else if (plan) {
    launch.plan = *plan;
  }
  send(executor, std::move(launch));
}

void ExecutorTable::send_recall(const Attempt& attempt) {
  const bool kill = attempt.is_killed();
  auto* last = attempt.executor->outbox_.last<wire::RecallTasksT>();
  if (last != nullptr && last->kill == kill) return last->tasks.push_back(attempt.task.id());
  send(*attempt.executor, wire::RecallTasksT{.tasks = {attempt.task.id()}, .kill = kill});
}

void ExecutorTable::send_forget_later(SessionId session, TaskSetId set) {
  Executor* executor = by_session(session);
  if (executor == nullptr) return;
  executor->sets_to_forget_.push_back(set);
  with_forgets_.insert(session);
}

std::optional<Time> ExecutorTable::send_overdue_forgets(Time now) {
  if (!forgets_due_) forgets_due_ = now + forget_delay;
  while (now >= *forgets_due_ && !with_forgets_.empty()) {
    send_delayed_forgets(*by_session(*with_forgets_.begin()));
  }
  if (with_forgets_.empty()) forgets_due_.reset();
  return forgets_due_;
}

wire::LaunchTasksT* ExecutorTable::open_launch(Executor& executor, TaskSetId set) {
  auto* last = executor.outbox_.last<wire::LaunchTasksT>();
  return last != nullptr && last->set == set ? last : nullptr;
}

void ExecutorTable::close_frames(Executor& executor) {
  for (auto& frame : executor.outbox_.take()) {
    frames_.push_back(
        {executor.session(), std::move(frame), std::exchange(executor.outbox_plan_, nullptr)});
  }
}

std::vector<Effects::ToExecutor> ExecutorTable::take_messages() {
  std::erase_if(frames_, [&](const auto& frame) { return by_session(frame.session) == nullptr; });
  for (const SessionId session : with_messages_) {
    if (Executor* executor = by_session(session)) close_frames(*executor);
  }
  with_messages_.clear();
  return std::exchange(frames_, {});
}

void ExecutorTable::count_into(Counters& counters, double slots_needed) const {
  counters.executors = by_session_.size();
  for (const Executor* executor : all()) {
    const std::uint64_t attempts = executor->attempts_.size();
    counters.draining_executors += executor->draining() ? 1 : 0;
    counters.slots += executor->info_.slots;
    counters.busy_slots += std::min<std::uint64_t>(attempts, executor->info_.slots);
    counters.launched_tasks += attempts;
  }
  const std::uint64_t active = counters.executors - counters.draining_executors;
  const double slots_each = active == 0 ? typical_slots_ : 1.0 * slots_ / active;
  counters.executors_needed = static_cast<std::uint64_t>(std::ceil(slots_needed / slots_each));
}

void ExecutorTable::validate() const {
  std::uint64_t slots = 0;
  std::size_t offered = 0;
  for (const auto& [session, executor] : by_session_) {
    Load load = 0;
    std::uint32_t short_attempts = 0;
    std::uint32_t suspects = 0;
    wire::AddressLedger addresses{executor->info_.resources};
    for (const auto& [id, attempt] : executor->attempts_) {
      if (attempt->grant) addresses.count(attempt->grant->resources, 1);
      load += attempt->load;
      short_attempts += attempt->is_short() ? 1 : 0;
      suspects += attempt->suspect ? 1 : 0;
    }
    RELIGHT_CHECK(executor->load_ == load && executor->short_attempts_ == short_attempts);
    RELIGHT_CHECK(executor->addresses_ == addresses && executor->held_ == 0);
    RELIGHT_CHECK(executor->suspects_ == suspects && by_id(executor->id()) == executor.get());
    RELIGHT_CHECK(executor->rank_ ? executor->rank_->first == executor->room()
                                  : executor->room() <= 0);
    RELIGHT_CHECK(executor->sets_to_forget_.empty() != with_forgets_.contains(session));
    slots += executor->draining() ? 0 : executor->info_.slots;
    offered += executor->room() > 0 ? 1 : 0;
  }
  RELIGHT_CHECK(slots_ == slots && offers_.size() == offered);
  RELIGHT_CHECK(by_id_.size() == by_session_.size());
}

}  // namespace relight::dispatcher
