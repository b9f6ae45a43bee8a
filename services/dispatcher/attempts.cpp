#include <algorithm>

#include "dispatcher/steps.hpp"

namespace relight::dispatcher {
namespace {

void count_load(State& state, const Attempt& attempt, int sign) {
  const Load change = sign * attempt.load;
  attempt.executor->load += change;
  attempt.stage->load += change;
  if (attempt.stage->pool != nullptr) attempt.stage->pool->load += change;
  if (attempt.load == whole_slot) return;
  attempt.executor->short_attempts += sign;
  state.short_attempts += sign;
}

void call_back(State& state, const Attempt& attempt, bool kill) {
  Executor& executor = *attempt.executor;
  auto* message = executor.outbox.last<wire::RecallTasksT>();
  if (message != nullptr && message->kill == kill) {
    message->tasks.push_back(attempt.task.id());
  } else {
    send(state, executor, wire::RecallTasksT{.tasks = {attempt.task.id()}, .kill = kill});
  }
}

}  // namespace

Attempt& add_attempt(State& state, Attempt attempt) {
  Stage& stage = *attempt.stage;
  attempt.serial = ++state.serial;
  attempt.launched = state.now;
  count_load(state, attempt, 1);
  attempt.executor->suspects += attempt.suspect ? 1 : 0;
  stage.next_attempt = std::max(stage.next_attempt, attempt.task.attempt() + 1);
  const auto added = stage.attempts.insert(stage.attempts.end(), attempt);
  attempt.executor->attempts.emplace(attempt.task.id(), added);
  return *added;
}

Attempt remove_attempt(State& state, AttemptRef attempt) {
  Attempt removed = *attempt;
  count_load(state, removed, -1);
  removed.executor->suspects -= removed.suspect ? 1 : 0;
  removed.executor->attempts.erase(removed.task.id());
  removed.stage->attempts.erase(attempt);
  if (removed.stage->pool != nullptr) removed.stage->pool->last_served = ++state.serial;
  return removed;
}

void set_load(State& state, Attempt& attempt, Load load) {
  count_load(state, attempt, -1);
  attempt.load = load;
  count_load(state, attempt, 1);
}

void adopt(State& state, Attempt& attempt) {
  TaskSet* set = attempt.stage->set.get();
  if (set == nullptr || attempt.killed) return;
  const auto index = set->find(attempt.task.partition());
  if (!index) return;
  Task& task = set->tasks[*index];
  if (task.done) return kill(state, attempt);
  if (task.waits()) --set->waiting;
  ++task.running;
  task.next_attempt = std::max(task.next_attempt, attempt.task.attempt() + 1);
  attempt.index = index;
}

void disown(State& state, Attempt& attempt) {
  const auto index = std::exchange(attempt.index, std::nullopt);
  if (!index) return;
  TaskSet& set = *attempt.stage->set;
  Task& task = set.tasks[*index];
  --task.running;
  if (!task.waits()) return;
  ++set.waiting;
  task.copied = false;
  if (attempt.stage->troubles.contains(task.partition)) {
    set.retries.push_back({.index = *index});
  } else {
    set.queue.push_front(*index);
  }
  mark_ready(state, set);
}

void recall(State& state, Attempt& attempt) {
  if (attempt.killed || std::exchange(attempt.recalled, true)) return;
  call_back(state, attempt, false);
}

void kill(State& state, Attempt& attempt) {
  if (std::exchange(attempt.killed, true)) return;
  disown(state, attempt);
  call_back(state, attempt, true);
}

std::vector<AttemptRef> attempts_in_order(const Executor& executor) {
  std::vector<AttemptRef> attempts;
  attempts.reserve(executor.attempts.size());
  for (const auto& [id, attempt] : executor.attempts) attempts.push_back(attempt);
  std::sort(attempts.begin(), attempts.end(),
            [](AttemptRef left, AttemptRef right) { return left->serial < right->serial; });
  return attempts;
}

}  // namespace relight::dispatcher
