#include "dispatcher/stage.hpp"

#include <fmt/core.h>

namespace relight::dispatcher {

Verdict judge(wire::TaskStatus status, const Attempt& attempt,
              std::optional<TaskSetId> present_set) {
  // An adopted attempt ran an older plan, so its failed fetch says nothing about the present one.
  const bool of_present_set = attempt.index && attempt.set == present_set;
  switch (status) {
    case wire::TaskStatus::succeeded:
      return Verdict::succeeded;
    case wire::TaskStatus::failed:
    case wire::TaskStatus::fatal:
      return attempt.is_killed() ? Verdict::no_charge : Verdict::failed;
    case wire::TaskStatus::fetch_failed:
      return of_present_set ? Verdict::input_lost : Verdict::no_charge;
    case wire::TaskStatus::returned:
      // The rest of a gang may have started, and all its tasks keep the same attempt number.
      return of_present_set && attempt.gang() == 0 ? Verdict::never_started : Verdict::no_charge;
    case wire::TaskStatus::killed:
      break;
  }
  return Verdict::no_charge;
}

const TaskFailures& Stage::failures_of(Partition partition) const {
  static const TaskFailures none;
  const auto found = failures_.find(partition);
  return found == failures_.end() ? none : found->second;
}

// Task sets.

void Stage::submit(std::unique_ptr<TaskSetManager> set, std::uint64_t priority,
                   std::span<const ExecutorId> preferred) {
  drop_set();
  leave_pool();
  set_ = std::move(set);
  pool_ = &pools_.join(key_.app, set_->policy(), load_);
  order_ = {priority, key_.node, key_.app};
  wanted_ = true;
  orphaned_since_.reset();
  waiting_since_ = {pools_.turn(), executors_.serial()};
  holding_since_.reset();

  kill_all_but_whole_gang();
  for (Attempt& attempt : attempts_) adopt(attempt);
  for (TaskIndex index = 0; index < set_->size(); ++index) {
    if (!set_->is_pending(index)) continue;
    const Executor* executor = preferred.empty() ? nullptr : executors_.by_id(preferred[index]);
    if (failures_.contains(set_->partition(index))) {
      set_->add_retry(index);
    } else if (executor != nullptr && !executor->draining()) {
      set_->queue().push_local(index, executor->id(), executor->info().host);
    } else {
      set_->queue().push(index);
    }
  }
  pools_.mark_ready(*pool_, order_, this);
}

std::optional<wire::TaskSetEndedT> Stage::close_set() {
  auto ended = set_ ? set_->end() : std::nullopt;
  if (!ended) return ended;
  ended->stage = key_;
  ended->set = set_->id();
  drop_set();
  if (ended->end == wire::SetEnd::aborted) {
    for (Attempt& attempt : attempts_) kill(attempt);
    failures_ = {};
  } else if (ended->end == wire::SetEnd::fetch_failed) {
    // The attempts that are still queued would only fail in the same way.
    recall_short_attempts();
  }
  return ended;
}

void Stage::drop_set() {
  const std::unique_ptr<TaskSetManager> set = std::move(set_);
  if (!set) return;
  pools_.unmark_ready(*pool_, order_);
  for (Attempt& attempt : attempts_) attempt.index.reset();
  for (const SessionId session : set->sessions_with_plan()) {
    executors_.send_forget_later(session, set->id());
  }
}

boost::unordered_flat_set<SessionId> Stage::stop() {
  drop_set();
  auto sessions = std::exchange(result_holders_, {});
  for (Attempt& attempt : attempts_) {
    attempt.advance_to(Attempt::State::stopped);
    sessions.insert(attempt.executor->session());
  }
  failures_ = {};
  forget_planner();
  return sessions;
}

void Stage::forget_planner() {
  drop_set();
  result_holders_ = {};
  wanted_ = false;
  orphaned_since_.reset();
}

bool Stage::retire_if_idle() {
  if (set_ || !attempts_.empty()) return false;
  leave_pool();
  return (!wanted_ || failures_.empty()) && result_holders_.empty();
}

void Stage::leave_pool() {
  if (Pool* pool = std::exchange(pool_, nullptr)) pools_.leave(*pool, load_);
}

void Stage::mark_exhausted() {
  set_->queue() = {};
  pools_.unmark_ready(*pool_, order_);
}

// The start of an attempt.

void Stage::launch(TaskIndex index, Executor& executor, Load load, bool suspect, GrantPtr grant,
                   Time now) {
  const wire::Task task{executors_.next_task_id(), set_->partition(index), set_->launch(index)};
  had_retries_ |= task.attempt() > set_->first_attempt();
  add_attempt({.task = task,
               .set = set_->id(),
               .stage = this,
               .executor = &executor,
               .index = index,
               .load = load,
               .launched = now,
               .suspect = suspect,
               .grant = grant});
  pools_.mark_served(*pool_);
  waiting_since_ = {pools_.turn(), executors_.serial()};
  holding_since_.reset();

  // Only the addresses of resources differ between the grants that a set has on one executor.
  auto* open = executors_.open_launch(executor, set_->id());
  if (open != nullptr && (!grant || grant->resources.empty())) return open->tasks.push_back(task);
  if (!std::exchange(app_.executors[executor.session()], true)) {
    executors_.send(executor, wire::StartAppT{.app = key_.app, .program = *app_.program});
  }
  wire::LaunchTasksT message{.stage = key_,
                             .set = set_->id(),
                             .tasks = {task},
                             .task_deadline_ms = set_->policy().task_deadline_ms};
  if (grant) message.grant.push_back(*grant);
  executors_.send_launch(executor, std::move(message), set_->plan_for(executor.session()));
}

void Stage::take_over(Executor& executor, const wire::RunningTasksT& running, Time now) {
  const GrantPtr grant =
      running.grant.empty() ? nullptr : std::make_shared<wire::GrantT>(running.grant.front());
  for (const wire::Task& task : running.tasks) {
    const auto failures = failures_.find(task.partition());
    if (failures != failures_.end()) failures->second.clear_executor_losses();
    Attempt& attempt = add_attempt({.task = task,
                                    .set = running.set,
                                    .stage = this,
                                    .executor = &executor,
                                    .load = whole_slot * (grant ? std::max(grant->slots, 1U) : 1),
                                    .launched = now,
                                    .grant = grant});
    // The set came first, so the rest of this attempt's gang was given up.
    if (set_ && (attempt.gang() != 0 || set_->policy().barrier)) kill(attempt);
    adopt(attempt);
  }
}

Attempt& Stage::add_attempt(const Attempt& attempt) {
  const auto added = attempts_.insert(attempts_.end(), attempt);
  executors_.attach(added);
  add_load(attempt.load);
  app_.cpus += attempt.cpus();
  next_attempt_ = std::max(next_attempt_, attempt.task.attempt() + 1);
  return *added;
}

void Stage::add_load(Load change) {
  load_ += change;
  if (pool_ != nullptr) pool_->add_load(change);
}

/// Makes the attempt work for the task of its partition in the present set, if there is one.
void Stage::adopt(Attempt& attempt) {
  if (!set_ || attempt.is_killed()) return;
  const auto index = set_->find(attempt.task.partition());
  if (!index) return;
  if (set_->is_finished(*index)) return kill(attempt);
  set_->adopt(*index, attempt.task.attempt());
  attempt.index = index;
}

// The end of an attempt.

Verdict Stage::attempt_ended(AttemptRef ended, const wire::OutcomeT& outcome, Duration time,
                             Time now) {
  Attempt attempt = remove_attempt(ended);
  const Verdict verdict =
      judge(outcome.status, attempt, set_ ? std::optional{set_->id()} : std::nullopt);
  switch (verdict) {
    case Verdict::succeeded:
      on_success(attempt, outcome, time);
      break;
    case Verdict::failed:
      on_failure(attempt, outcome, now);
      break;
    case Verdict::input_lost:
      set_->fetch_failed();
      break;
    case Verdict::never_started:
      set_->reuse_attempt_number(*attempt.index, attempt.task.attempt());
      break;
    case Verdict::no_charge:
      break;
  }
  disown(attempt);
  // If an earlier dispatcher let this task succeed, others of its gang may never have heard.
  if (attempt.gang() != 0 &&
      (verdict != Verdict::succeeded || !barriers_.has_finished(attempt.gang()))) {
    kill_gang(attempt.gang());
  }
  if (attempts_.empty()) barriers_.clear();
  return verdict;
}

void Stage::on_success(const Attempt& attempt, const wire::OutcomeT& outcome, Duration time) {
  const Executor& executor = *attempt.executor;
  if (!failures_.empty()) failures_.erase(outcome.partition);
  // An inventory that is still to come says by itself whether the executor has kept the result.
  if (!outcome.result.empty() && attempt.state != Attempt::State::stopped &&
      executor.inventoried()) {
    add_result_holder(executor.session());
  }
  if (!set_ || (set_->policy().barrier && !attempt.index)) return;
  const auto index = attempt.index ? attempt.index : set_->find(outcome.partition);
  if (!index) return;
  set_->finish(*index);
  set_->record_time(time,
                    std::chrono::microseconds{std::min(outcome.fetch_wait_us, to_micros(time))});
  set_->health().task_succeeded(executor.id());
  if (set_->running_attempts(*index) == (attempt.index ? 1 : 0)) return;
  for (Attempt& other : attempts_) {
    if (other.index == index) kill(other);
  }
}

void Stage::on_failure(const Attempt& attempt, const wire::OutcomeT& outcome, Time now) {
  const Location location = attempt.executor->location();
  TaskFailures& failures = failures_[outcome.partition];
  failures.add_failure(location, outcome.error);
  if (!attempt.index) return;
  set_->health().task_failed(location, now);
  if (outcome.status == wire::TaskStatus::fatal ||
      failures.charged() >= set_->policy().max_failures) {
    set_->abort(outcome.partition, failures.charged(), outcome.error);
  }
}

void Stage::attempt_lost(AttemptRef lost, const std::string& reason) {
  Attempt attempt = remove_attempt(lost);
  if (!attempt.is_killed() && !attempt.executor->draining()) {
    TaskFailures& failures = failures_[attempt.task.partition()];
    failures.add_executor_loss(attempt.is_short());
    if (attempt.index && failures.charged() >= set_->policy().max_failures) {
      std::string error =
          fmt::format("{} executors were lost while they ran it, the last because {}",
                      failures.executor_losses(), reason);
      if (!failures.last_error().empty()) error += "; before that: " + failures.last_error();
      set_->abort(attempt.task.partition(), failures.charged(), std::move(error));
    }
  }
  disown(attempt);
  if (attempt.gang() != 0) kill_gang(attempt.gang());
}

Attempt Stage::remove_attempt(AttemptRef attempt) {
  Attempt removed = std::move(*attempt);
  attempts_.erase(attempt);
  executors_.detach(removed);
  add_load(-removed.load);
  app_.cpus -= removed.cpus();
  if (pool_ != nullptr) pools_.mark_served(*pool_);
  return removed;
}

/// Undoes adopt(), and queues the task again if that leaves it with no attempt.
void Stage::disown(Attempt& attempt) {
  const auto index = std::exchange(attempt.index, std::nullopt);
  if (!index || !set_->release(*index)) return;
  if (failures_.contains(attempt.task.partition())) {
    set_->add_retry(*index);
  } else {
    set_->queue().push_front(*index);
  }
  pools_.mark_ready(*pool_, order_, this);
}

void Stage::kill(Attempt& attempt) {
  if (!attempt.advance_to(Attempt::State::killed)) return;
  disown(attempt);
  executors_.send_recall(attempt);
}

// Attempts that take too long.

void Stage::recall(Attempt& attempt) {
  if (attempt.gang() != 0) return;
  if (attempt.advance_to(Attempt::State::recalled)) executors_.send_recall(attempt);
}

void Stage::recall_short_attempts() {
  for (Attempt& attempt : attempts_) {
    if (attempt.is_short()) recall(attempt);
  }
}

void Stage::update_task_time(Duration round_trip) {
  const std::uint32_t guess = set_->is_measured() ? 1 : set_->queue_depth();
  set_->update_task_time(round_trip, executors_.slots());
  if (set_->is_measured()) {
    app_.queue_depth = set_->queue_depth();
    app_.network_delay = set_->network_delay();
  }
  if (set_->queue_depth() < guess) recall_short_attempts();
}

void Stage::give_whole_slot(Attempt& attempt) {
  if (!attempt.is_short()) return;
  add_load(whole_slot - attempt.load);
  executors_.give_whole_slot(attempt);
}

void Stage::speculate(Time now) {
  const auto straggler_age = set_->straggler_age();
  if (!straggler_age) return;
  for (const Attempt& attempt : attempts_) {
    if (now - attempt.launched <= *straggler_age) return;
    if (attempt.index && set_->speculate(*attempt.index, attempt.executor->location())) {
      pools_.mark_ready(*pool_, order_, this);
    }
  }
}

bool Stage::start_orphan_timer(Time now) {
  if (set_ || orphaned_since_) return false;
  orphaned_since_ = now;
  return true;
}

void Stage::kill_orphans() {
  orphaned_since_.reset();
  for (Attempt& attempt : attempts_) kill(attempt);
}

void Stage::validate() const {
  Load load = 0;
  std::vector<std::uint16_t> attempts_by_task(set_ ? set_->size() : 0);
  for (const Attempt& attempt : attempts_) {
    RELIGHT_CHECK(&**attempt.executor->find_attempt(attempt.task.id()) == &attempt);
    load += attempt.load;
    if (!attempt.index) continue;
    RELIGHT_CHECK(set_ && !attempt.is_killed());
    RELIGHT_CHECK(set_->partition(*attempt.index) == attempt.task.partition());
    ++attempts_by_task[*attempt.index];
  }
  RELIGHT_CHECK(load_ == load);
  if (!set_) return;
  set_->validate(attempts_by_task);
  RELIGHT_CHECK(app_.program && pool_ != nullptr);
  RELIGHT_CHECK(set_->pending() == 0 || pool_->ready().contains(order_));
  for (const ExecutorId id : set_->queue().preferred_executors()) {
    RELIGHT_CHECK(executors_.by_id(id) != nullptr && !executors_.by_id(id)->draining());
  }
}

}  // namespace relight::dispatcher
