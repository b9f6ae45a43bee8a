#include "dispatcher/steps.hpp"

namespace relight::dispatcher {
namespace {

void check_set(const State& state, const TaskSet& set) {
  const Stage& stage = *set.stage;
  std::vector<std::uint16_t> running(set.tasks.size());
  for (const Attempt& attempt : stage.attempts) {
    if (!attempt.index) continue;
    RELIGHT_CHECK(!attempt.killed);
    RELIGHT_CHECK(set.tasks[*attempt.index].partition == attempt.task.partition());
    ++running[*attempt.index];
  }
  std::vector<bool> listed(set.tasks.size());
  for (const TaskIndex index : set.queue.all()) listed[index] = true;
  for (const Retry& retry : set.retries)
    listed[retry.index] = listed[retry.index] || !retry.original;

  std::uint32_t waiting = 0;
  std::uint32_t done = 0;
  for (TaskIndex index = 0; index < set.tasks.size(); ++index) {
    const Task& task = set.tasks[index];
    RELIGHT_CHECK(task.running == running[index]);
    RELIGHT_CHECK(!task.done || task.running == 0);
    RELIGHT_CHECK(!task.waits() || listed[index]);
    waiting += task.waits() ? 1 : 0;
    done += task.done ? 1 : 0;
  }
  RELIGHT_CHECK(set.waiting == waiting && set.done == done && done < set.tasks.size());
  RELIGHT_CHECK(waiting == 0 || stage.pool->ready.contains(set.order));
  RELIGHT_CHECK(stage.pool->ready.empty() || state.ready_pools.contains(stage.pool->key));
  for (const ExecutorId id : set.queue.awaited()) {
    RELIGHT_CHECK(find_executor(state, id) != nullptr && !find_executor(state, id)->info.draining);
  }
}

void check_stage(const State& state, const Stage& stage) {
  Load load = 0;
  for (const Attempt& attempt : stage.attempts) {
    RELIGHT_CHECK(&*attempt.executor->attempts.at(attempt.task.id()) == &attempt);
    RELIGHT_CHECK(stage.set || !attempt.index);
    load += attempt.load;
  }
  RELIGHT_CHECK(stage.load == load);
  if (!stage.set) return;
  RELIGHT_CHECK(state.planner != 0 && stage.app->program && stage.pool != nullptr);
  check_set(state, *stage.set);
}

void check_executors(const State& state) {
  std::uint64_t slots = 0;
  std::size_t open = 0;
  for (const auto& [session, executor] : state.executors) {
    Load load = 0;
    std::uint32_t short_attempts = 0;
    std::uint32_t suspects = 0;
    for (const auto& [id, attempt] : executor->attempts) {
      load += attempt->load;
      short_attempts += attempt->load < whole_slot ? 1 : 0;
      suspects += attempt->suspect ? 1 : 0;
    }
    RELIGHT_CHECK(executor->load == load && executor->short_attempts == short_attempts);
    RELIGHT_CHECK(executor->suspects == suspects);
    RELIGHT_CHECK(find_executor(state, executor->info.id) == executor.get());
    RELIGHT_CHECK(executor->rank.has_value() == (executor->room() > 0));
    RELIGHT_CHECK(!executor->rank || executor->rank->first == executor->room());
    slots += executor->info.draining ? 0 : executor->info.slots;
    open += executor->rank ? 1 : 0;
  }
  RELIGHT_CHECK(state.slots == slots && state.open.size() == open);
  RELIGHT_CHECK(state.executors_by_id.size() == state.executors.size());
}

}  // namespace

void check_consistency(const State& state) {
  check_executors(state);
  std::map<PoolKey, std::pair<Load, std::uint32_t>> pools;
  for (const auto& [id, app] : state.apps) {
    RELIGHT_CHECK(!app.unused());
    for (const auto& [session, started] : app.executors) {
      RELIGHT_CHECK(find_session(state, session) != nullptr);
    }
    for (const auto& [node, stage] : app.stages) {
      check_stage(state, stage);
      if (stage.pool == nullptr) continue;
      pools[stage.pool->key].first += stage.load;
      ++pools[stage.pool->key].second;
    }
  }
  RELIGHT_CHECK(pools.size() == state.pools.size());
  for (const auto& [key, pool] : state.pools) {
    RELIGHT_CHECK(pools.at(key) == std::pair(pool.load, pool.stages));
  }
}

}  // namespace relight::dispatcher
