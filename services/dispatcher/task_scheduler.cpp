#include "dispatcher/task_scheduler.hpp"

#include <fmt/core.h>

#include "dispatcher/placement.hpp"
#include "dispatcher/waits.hpp"

namespace relight::dispatcher {
namespace {

constexpr std::size_t max_past_stages = 4096;
constexpr std::uint32_t max_first_queue_depth = 4;
/// A little less than the time between an executor's reports of its progress, which prompt these.
constexpr Duration min_wait_report_interval = std::chrono::milliseconds{400};
constexpr Duration orphan_timeout = std::chrono::seconds{15};
constexpr Duration min_speculation_interval = std::chrono::milliseconds{10};

/// How long an executor with short tasks may report nothing before its queue counts as stalled.
Duration stall_timeout(const Settings& settings, const ExecutorTable& executors) {
  // With this many tasks under way it is the services that are slow, and idle slots mean nothing.
  const bool congested = executors.short_attempts() >= settings.max_short_tasks / 4 * 3;
  const int queues = executors.has_room_for(whole_slot) && !congested ? 2 : 25;
  return std::max<Duration>(settings.queue_time * queues, std::chrono::milliseconds{1});
}

/// After short tasks, an application's next ones are taken for short too, which saves a small stage
/// a round trip. In case they are long, the queues are shallow, and leave no slot without a task.
std::uint32_t first_queue_depth(const TaskSetManager& set, const Application& app,
                                const Settings& settings, const ExecutorTable& executors) {
  const std::uint64_t spare = settings.max_short_tasks / 2;
  const std::uint64_t tasks = std::min<std::uint64_t>(
      set.pending(), spare - std::min<std::uint64_t>(spare, executors.short_attempts()));
  return std::clamp<std::uint64_t>(tasks / std::max<std::uint64_t>(executors.slots(), 1), 1,
                                   std::min(app.queue_depth, max_first_queue_depth));
}

/// Capped, so that no executor's figure can overflow a sum of them.
Duration run_time(const wire::OutcomeT& outcome) {
  const std::chrono::microseconds longest = std::chrono::days{365};
  return std::chrono::microseconds{
      std::min<std::uint64_t>(outcome.metrics.duration_us(), longest.count())};
}

std::uint64_t& counter_of(wire::TaskStatus status, Counters& totals) {
  switch (status) {
    case wire::TaskStatus::succeeded:
      return totals.tasks_succeeded;
    case wire::TaskStatus::fetch_failed:
      return totals.tasks_fetch_failed;
    case wire::TaskStatus::killed:
      return totals.tasks_killed;
    case wire::TaskStatus::returned:
      return totals.tasks_returned;
    default:
      return totals.tasks_failed;
  }
}

}  // namespace

// The planner's orders.

void TaskScheduler::start_app(wire::StartAppT message) {
  apps_[message.app].program = std::move(message.program);
}

void TaskScheduler::end_app(AppId id) {
  const auto found = apps_.find(id);
  if (found == apps_.end()) return;
  Application& app = found->second;
  const std::vector<Stage*> stages = stages_of(id);
  for (const Stage* stage : stages) {
    for (const Attempt& attempt : stage->attempts()) add_holder(id, *attempt.executor);
  }
  for (const auto& [session, started] : std::exchange(app.executors, {})) {
    executors_.send(session, wire::EndAppT{.app = id});
  }
  app.program.reset();
  if (app.unused()) apps_.erase(found);
  for (Stage* stage : stages) {
    stage->stop();
    settle(*stage);
  }
}

void TaskScheduler::submit(wire::SubmitTaskSetT message, Time now) {
  const auto app = apps_.find(message.stage.app);
  if (app == apps_.end() || !app->second.program) {
    throw ProtocolError("a task set came before its application was started");
  }
  sort_partitions(message);
  auto set = std::make_unique<TaskSetManager>(message, settings_, next_attempt(message.stage), now);
  for (const Partition partition : planner_.unseen_successes(message.stage, message.reports_seen)) {
    if (set->policy().barrier) break;  // It runs all its tasks, or none.
    if (const auto index = set->find(partition)) set->finish(*index);
  }
  set->guess_queue_depth(first_queue_depth(*set, app->second, settings_, executors_),
                         app->second.network_delay);
  Stage& stage = make_stage(message.stage);
  stage.submit(std::move(set), message.priority, message.preferred);
  settle(stage);
}

void TaskScheduler::stop_stage(NodeKey key) {
  const auto stage = stages_.find(key);
  if (stage == stages_.end()) return;
  for (const SessionId session : stage->second.stop()) {
    executors_.send(session, wire::StopStageT{.stage = key});
  }
  settle(stage->second);
}

void TaskScheduler::drop_nodes(const wire::DropNodesT& message) {
  const auto app = apps_.find(message.app);
  if (app == apps_.end()) return;
  for (const auto& [session, started] : app->second.executors) executors_.send(session, message);
}

void TaskScheduler::planner_connected(Time now) {
  for (auto& [key, stage] : stages_) watch_orphans(stage, now);
}

void TaskScheduler::planner_lost() {
  for (auto& [id, app] : apps_) {
    app.program.reset();
    app.executors.clear();
  }
  for (auto entry = stages_.begin(); entry != stages_.end();) {
    Stage& stage = (entry++)->second;
    stage.forget_planner();
    settle(stage);
  }
  erase_unused_apps();
}

// What executors report.

void TaskScheduler::add_holder(AppId app, const Executor& executor) {
  apps_[app].executors.try_emplace(executor.session());
}

void TaskScheduler::add_inventory(const wire::InventoryT& part, const Executor& executor) {
  for (const AppId app : part.apps) add_holder(app, executor);
  for (const wire::BlockInfoT& block : part.blocks) add_holder(block.id.app, executor);
  for (const wire::TasksEndedT& results : part.results) {
    make_stage(results.stage).add_result_holder(executor.session());
  }
}

void TaskScheduler::take_over(Executor& executor, const wire::RunningTasksT& running, Time now) {
  Stage& stage = make_stage(running.stage);
  stage.take_over(executor, running, now);
  watch_orphans(stage, now);
  settle(stage);
}

void TaskScheduler::tasks_ended(Executor& executor, wire::TasksEndedT report, Time now) {
  Stage* stage = nullptr;
  for (const wire::OutcomeT& outcome : report.outcomes) {
    const AttemptRef* attempt = executor.find_attempt(outcome.task);
    if (attempt == nullptr) continue;
    stage = (*attempt)->stage;
    if (stage->key() != report.stage || (*attempt)->task.partition() != outcome.partition ||
        outcome.status > wire::TaskStatus::MAX) {
      throw ProtocolError("it reported a task with a wrong stage, partition or status");
    }
  }
  if (stage == nullptr) return;

  // Of two outcomes for one attempt, the first stands, and the planner never sees the second.
  std::erase_if(report.outcomes, [&](const wire::OutcomeT& outcome) {
    const AttemptRef* attempt = executor.find_attempt(outcome.task);
    if (attempt != nullptr) attempt_ended(*attempt, outcome, now);
    return attempt == nullptr;
  });
  Duration allowance{};
  if (TaskSetManager* set = stage->set()) {
    stage->update_task_time(executor.round_trip());
    allowance = set->network_allowance();
  }
  report.executor = executor.id();
  planner_.forward(std::move(report));
  settle(*stage);
  executors_.update_offer(executor);
  executors_.unwatch_queue(executor);
  executors_.watch_queue(executor, now + allowance);
}

void TaskScheduler::attempt_ended(AttemptRef attempt, const wire::OutcomeT& outcome, Time now) {
  const Duration time = run_time(outcome);
  ++counter_of(outcome.status, totals_);
  if (outcome.status != wire::TaskStatus::returned) {
    totals_.input_bytes += outcome.metrics.input_bytes();
    totals_.shuffle_read_bytes += outcome.metrics.shuffle_read_bytes();
    totals_.shuffle_written_bytes += outcome.metrics.shuffle_written_bytes();
    totals_.spilled_bytes += outcome.metrics.spilled_bytes();
    effects_.task_times.push_back(time);
    attempt->executor->record_overhead(now - attempt->launched - time);
  }
  Stage& stage = *attempt->stage;
  const Executor& executor = *attempt->executor;
  if (stage.attempt_ended(attempt, outcome, time, now) != Verdict::failed) return;
  const std::size_t line = std::min(outcome.error.find('\n'), TaskFailures::error_bytes);
  effects_.log.push_back(
      {log::Level::warn, fmt::format("app {} stage {} partition {} failed on executor {}: {}",
                                     to_hex(stage.key().app), stage.key().node, outcome.partition,
                                     to_hex(executor.id()), outcome.error.substr(0, line))});
}

void TaskScheduler::barrier_reached(const Executor& executor, wire::BarrierReachedT report) {
  const AttemptRef* found = executor.find_attempt(report.task);
  if (found == nullptr) return;
  const Attempt& attempt = **found;
  if (attempt.gang() == 0 || attempt.task.partition() >= attempt.grant->gang_addresses.size()) {
    throw ProtocolError("it reported a barrier of a task that is in no gang");
  }
  attempt.stage->barrier_reached(attempt, std::move(report));
  settle(*attempt.stage);
}

void TaskScheduler::executor_draining(const Executor& executor) {
  for (const Pool* pool : pools_.ready()) {
    for (const auto& [order, stage] : pool->ready()) {
      stage->set()->queue().forget_preference(executor.id());
    }
  }
}

void TaskScheduler::executor_lost(const Executor& executor, const std::string& reason) {
  const std::vector<AttemptRef> attempts = executor.attempts_by_age();
  totals_.tasks_lost += attempts.size();
  totals_.executors_lost += executor.draining() ? 0 : 1;
  // Each task goes to the front of its queue, so the oldest must go last.
  for (std::size_t i = attempts.size(); i-- > 0;) {
    Stage& stage = *attempts[i]->stage;
    stage.attempt_lost(attempts[i], reason);
    settle(stage);
  }
  executor_draining(executor);
  for (auto& [id, app] : apps_) app.executors.erase(executor.session());
  erase_unused_apps();
}

// Timers and placement.

void TaskScheduler::schedule(Time now) {
  kill_orphans(now);
  speculate(now);
  totals_.speculative_tasks +=
      place_tasks(settings_, pools_, waiting_gangs_, executors_, effects_, now);
  unblock_stalled_queues(now);
  if (const auto due = executors_.send_overdue_forgets(now)) wake_by(effects_.wake_at, *due);
}

void TaskScheduler::report_waits(Time now) {
  if (now < next_wait_report_) return;
  next_wait_report_ = now + min_wait_report_interval;
  wire::StagesWaitingT waits = explain_waits(pools_, executors_);
  const bool had_waits = std::exchange(reported_waits_, !waits.stages.empty());
  if (had_waits || reported_waits_) planner_.send(std::move(waits));
}

void TaskScheduler::watch_orphans(Stage& stage, Time now) {
  if (!planner_.connected()) return;
  if (stage.start_orphan_timer(now)) orphaned_.emplace_back(now, stage.key());
}

void TaskScheduler::kill_orphans(Time now) {
  for (; !orphaned_.empty(); orphaned_.pop_front()) {
    const auto [since, key] = orphaned_.front();
    const auto stage = stages_.find(key);
    if (stage == stages_.end() || stage->second.orphaned_since() != since) continue;
    if (now < since + orphan_timeout) return wake_by(effects_.wake_at, since + orphan_timeout);
    stage->second.kill_orphans();
  }
}

void TaskScheduler::speculate(Time now) {
  if (speculating_.empty()) return;
  if (now >= next_speculation_) {
    for (const NodeKey key : speculating_) stages_.at(key).speculate(now);
    next_speculation_ = now + std::max(settings_.speculation_minimum, min_speculation_interval);
  }
  wake_by(effects_.wake_at, next_speculation_);
}

/// A queue stalls behind a task that was taken for short and is long. The attempts that can be
/// running get a whole slot each, and the others are recalled. The oldest is never recalled, so
/// tasks cannot go back and forth without end.
void TaskScheduler::unblock_stalled_queues(Time now) {
  while (const auto quietest = executors_.quietest()) {
    const Time deadline = quietest->first + stall_timeout(settings_, executors_);
    if (now < deadline) return wake_by(effects_.wake_at, deadline);
    Executor& executor = *quietest->second;
    const std::vector<AttemptRef> attempts = executor.attempts_by_age();
    for (std::size_t i = 0; i < attempts.size(); ++i) {
      if (i < executor.info().slots) attempts[i]->stage->give_whole_slot(*attempts[i]);
      if (i > 0) attempts[i]->stage->recall(*attempts[i]);
    }
    executors_.unwatch_queue(executor);
    executors_.update_offer(executor);
  }
}

// The lives of stages and applications.

Stage& TaskScheduler::make_stage(NodeKey key) {
  Application& app = apps_[key.app];
  const auto [entry, added] =
      stages_.try_emplace(key, key, app, next_attempt(key), executors_, pools_);
  if (added) ++app.stages;
  return entry->second;
}

std::uint32_t TaskScheduler::next_attempt(NodeKey key) const {
  if (const auto stage = stages_.find(key); stage != stages_.end()) {
    return stage->second.next_attempt();
  }
  const auto past = past_attempts_.find(key);
  return past == past_attempts_.end() ? 0 : past->second;
}

std::vector<Stage*> TaskScheduler::stages_of(AppId app) {
  std::vector<Stage*> stages;
  for (auto entry = stages_.lower_bound({app, 0});
       entry != stages_.end() && entry->first.app == app; ++entry) {
    stages.push_back(&entry->second);
  }
  return stages;
}

/// Call this after every change to a stage. It tells the planner if the set has ended, and it may
/// erase the stage and its application.
void TaskScheduler::settle(Stage& stage) {
  if (auto ended = stage.close_set()) planner_.send(std::move(*ended));
  if (stage.set() != nullptr && stage.set()->speculates()) {
    speculating_.insert(stage.key());
  } else {
    speculating_.erase(stage.key());
  }
  std::erase(waiting_gangs_, &stage);
  if (stage.set() != nullptr && stage.set()->policy().barrier && stage.attempts().empty()) {
    waiting_gangs_.push_back(&stage);
  }
  if (stage.retire_if_idle()) erase(stage);
}

void TaskScheduler::erase(const Stage& stage) {
  const NodeKey key = stage.key();
  if (stage.had_retries() && past_attempts_.insert_or_assign(key, stage.next_attempt()).second) {
    past_stages_.push_back(key);
  }
  if (past_stages_.size() > max_past_stages) {
    past_attempts_.erase(past_stages_.front());
    past_stages_.pop_front();
  }
  Application& app = stage.app();
  stages_.erase(key);
  --app.stages;
  if (app.unused()) apps_.erase(key.app);
}

void TaskScheduler::erase_unused_apps() {
  std::erase_if(apps_, [](const auto& entry) { return entry.second.unused(); });
}

Counters TaskScheduler::counters() const {
  Counters counters = totals_;
  counters.apps = apps_.size();
  counters.stages = stages_.size();
  double slots_needed = 0;
  for (const auto& [key, stage] : stages_) {
    const TaskSetManager* set = stage.set();
    slots_needed += set != nullptr ? set->slots_needed() : 1.0 * stage.load() / whole_slot;
    counters.task_sets += set != nullptr ? 1 : 0;
    counters.backlog += set != nullptr ? set->pending() : 0;
  }
  executors_.count_into(counters, slots_needed);
  return counters;
}

void TaskScheduler::validate() const {
  std::map<const Pool*, std::pair<Load, std::uint32_t>> pools;
  std::map<AppId, std::uint32_t> stages;
  std::map<AppId, std::uint64_t> cpus;
  for (const auto& [key, stage] : stages_) {
    stage.validate();
    RELIGHT_CHECK(stage.set() == nullptr || planner_.connected());
    ++stages[key.app];
    for (const Attempt& attempt : stage.attempts()) cpus[key.app] += attempt.cpus();
    if (stage.pool() == nullptr) continue;
    pools[stage.pool()].first += stage.load();
    ++pools[stage.pool()].second;
  }
  pools_.validate(pools);
  for (const auto& [id, app] : apps_) {
    RELIGHT_CHECK(!app.unused() && app.stages == stages[id] && app.cpus == cpus[id]);
    for (const auto& [session, started] : app.executors) {
      RELIGHT_CHECK(executors_.by_session(session) != nullptr);
    }
  }
}

}  // namespace relight::dispatcher
