// The part of the History that sums up a stage's tasks, in constant time and bounded space.

#include <algorithm>
#include <ranges>

#include "planner/history.hpp"
#include "relight/core/activity.hpp"
#include "relight/core/hash.hpp"
#include "relight/core/split.hpp"
#include "relight/wire/size.hpp"
#include "relight/wire/step_reports.hpp"

namespace relight::planner {
namespace {

constexpr std::size_t max_samples = 512;
constexpr std::size_t max_slowest = 5;
constexpr std::size_t max_errors = 8;
constexpr std::size_t max_attempts = 16;
constexpr std::size_t max_shares = 1024;
constexpr std::size_t max_splits = 16;
constexpr std::size_t max_killed = 32;
constexpr std::size_t max_keys = 16;
constexpr std::size_t max_key_text_bytes = 512;
constexpr std::size_t max_losses = 8;
constexpr std::size_t max_lost_partitions = 8;

/// When the list is full, its first half stays and the rest are the latest.
template <class Item>
void keep_first_and_latest(std::vector<Item>& items, Item item, std::size_t limit) {
  if (items.size() >= limit) items.erase(items.begin() + limit / 2);
  items.push_back(std::move(item));
}

template <class Fold>
void fold_metrics(wire::TaskMetrics& into, const wire::TaskMetrics& task, Fold fold) {
  into = {0,
          fold(into.duration_us(), task.duration_us()),
          fold(into.input_bytes(), task.input_bytes()),
          fold(into.shuffle_read_bytes(), task.shuffle_read_bytes()),
          fold(into.shuffle_written_bytes(), task.shuffle_written_bytes()),
          fold(into.spilled_bytes(), task.spilled_bytes())};
}

void keep_longest(std::vector<wire::TaskSample>& tasks, const wire::TaskSample& task,
                  std::size_t limit) {
  const auto longer = [](const wire::TaskSample& a, const wire::TaskSample& b) {
    return a.metrics().duration_us() > b.metrics().duration_us();
  };
  if (tasks.size() >= limit) {
    if (!longer(task, tasks.back())) return;
    tasks.pop_back();
  }
  tasks.insert(std::upper_bound(tasks.begin(), tasks.end(), task, longer), task);
}

void add_success(wire::StageRecordT& stage, const wire::TaskSample& task) {
  if (stage.succeeded++ == 0) stage.least = task.metrics();
  fold_metrics(stage.total, task.metrics(), std::plus{});
  fold_metrics(stage.least, task.metrics(), [](auto a, auto b) { return std::min(a, b); });
  fold_metrics(stage.most, task.metrics(), [](auto a, auto b) { return std::max(a, b); });
  keep_longest(stage.slowest, task, max_slowest);
  if (bytes_read(task) > (stage.heaviest.empty() ? 0 : bytes_read(stage.heaviest.front())))
    stage.heaviest = {task};
}

/// When the list is full, a new key replaces the coldest one, if it is hotter than that.
void add_keys(wire::StageRecordT& stage, const wire::OutcomeT& outcome) {
  stage.shuffled_records += outcome.shuffled_records;
  auto& keys = stage.hot_keys;
  for (const wire::HotKeyT& key : outcome.hot_keys) {
    const auto known = std::ranges::find(keys, key.hash, &wire::HotKeyT::hash);
    if (known != keys.end()) {
      known->records += key.records;
      continue;
    }
    keys.push_back(
        {.hash = key.hash, .records = key.records, .text = key.text.substr(0, max_key_text_bytes)});
    if (keys.size() > max_keys)
      keys.erase(std::ranges::min_element(keys, {}, &wire::HotKeyT::records));
  }
}

/// Reservoir sampling: each task that has ended is equally likely to be in the sample.
void add_sample(wire::StageRecordT& stage, const wire::TaskSample& task) {
  ++stage.ended;
  if (stage.sample.size() < max_samples) {
    stage.sample.push_back(task);
  } else if (const std::uint64_t place = mix(stage.ended) % stage.ended; place < max_samples) {
    stage.sample[place] = task;
  }
}

void add_share(wire::StageRecordT& stage, const wire::TaskSample& task) {
  const std::uint64_t start = task.metrics().started_us();
  const std::uint64_t duration = task.metrics().duration_us();
  auto share = std::partition_point(stage.shares.begin(), stage.shares.end(),
                                    [&](const auto& s) { return s.executor() < task.executor(); });
  if (share == stage.shares.end() || share->executor() != task.executor()) {
    if (stage.shares.size() >= max_shares) return;
    share = stage.shares.insert(share, {task.executor(), 0, 0, start, start});
  }
  *share = {task.executor(), share->tasks() + 1, share->busy_us() + duration,
            std::min(share->first_us(), start), std::max(share->last_us(), start + duration)};
}

void add_time(wire::StageRecordT& stage, const wire::TaskSample& task,
              std::span<const std::uint64_t> spent_us) {
  if (task.metrics().started_us() != 0) add_share(stage, task);
  add_spent(stage.spent_us, spent_us, task.metrics().duration_us());
}

/// For a task of which no outcome will be heard.
void add_killed(wire::StageRecordT& stage, const RunningTask& running, std::uint64_t now_us) {
  const wire::TaskSample task = running.sample(now_us, wire::TaskStatus::killed);
  add_time(stage, task, running.spent_us(now_us));
  add_sample(stage, task);
  keep_longest(stage.killed, task, max_killed);
}

/// Some task of the stage has run for that time, by the planner's clock.
void note_running(wire::StageRecordT& stage, std::uint64_t from_us, std::uint64_t to_us) {
  wait_for_slot(stage, from_us);
  stage.slot_wait_until_us = std::max(stage.slot_wait_until_us, to_us);
}

}  // namespace

void History::task_set_submitted(const NodeKey& key, Partition tasks, const std::string& reason) {
  const StageSummary* summary = lookup(live_stages_, key);
  if (summary == nullptr) return;
  wire::StageRecordT& stage = **summary;
  const std::uint64_t now_us = env_.clock.wall_clock_us();
  if (stage.started_us == 0) stage.started_us = now_us;
  stage.slot_wait_until_us = std::max(stage.slot_wait_until_us, now_us);
  if (!reason.empty()) ++stage.resubmissions;
  keep_first_and_latest(stage.attempts, {.submitted_us = now_us, .tasks = tasks, .reason = reason},
                        max_attempts);
}

void History::stage_split(const NodeKey& key,
                          const std::vector<wire::SkewedPartition>& partitions) {
  const StageSummary* summary = lookup(live_stages_, key);
  if (summary == nullptr) return;
  wire::StageRecordT& stage = **summary;
  if (stage.started_us == 0) stage.started_us = env_.clock.wall_clock_us();
  stage.slot_wait_until_us = std::max(stage.slot_wait_until_us, env_.clock.wall_clock_us());
  stage.splits = partitions;
  stage.splits.resize(std::min(partitions.size(), max_splits));
  stage.split_given_up.clear();
}

void History::split_given_up(const NodeKey& key, const std::string& why) {
  if (const StageSummary* summary = lookup(live_stages_, key)) (*summary)->split_given_up = why;
}

wire::StageRecordT* History::summary_of(const NodeKey& stage) const {
  const StageSummary* summary = lookup(live_stages_, {stage.app, served_stage(stage.node)});
  return summary != nullptr ? summary->get() : nullptr;
}

void History::tasks_ended(const wire::TasksEndedT& report) {
  live_.forget_ended(report);
  wire::StageRecordT* const summary = summary_of(report.stage);
  if (summary == nullptr) return;
  wire::StageRecordT& stage = *summary;
  const std::uint64_t now_us = env_.clock.wall_clock_us();
  std::uint64_t busy_us = 0;
  for (const wire::OutcomeT& outcome : report.outcomes) {
    if (outcome.status == wire::TaskStatus::returned) continue;
    const wire::TaskSample task{report.executor, outcome.partition, outcome.attempt, outcome.status,
                                outcome.metrics};
    stage.ended_us = now_us;
    busy_us += outcome.metrics.duration_us();
    add_time(stage, task, outcome.spent_us);
    if (outcome.status == wire::TaskStatus::succeeded) {
      for (const auto& step : outcome.step_reports) wire::add_to(stage.step_reports, step);
    }
    if (is_piece_stage(report.stage.node)) continue;
    add_sample(stage, task);
    if (outcome.status == wire::TaskStatus::succeeded) {
      add_success(stage, task);
      add_keys(stage, outcome);
    } else if (outcome.status == wire::TaskStatus::killed) {
      keep_longest(stage.killed, task, max_killed);
    } else {
      ++stage.failed;
      keep_first_and_latest(stage.errors,
                            {.task = task, .error = outcome.error, .printed = outcome.printed},
                            max_errors);
    }
  }
  if (busy_us > 0) note_running(stage, now_us - std::min(now_us, busy_us), now_us);
}

void History::tasks_progressed(wire::TasksInProgressT report) {
  const std::uint64_t now_us = env_.clock.wall_clock_us();
  for (const wire::TaskProgressT& task : report.tasks) {
    // It is taken to run on until the next report.
    if (wire::StageRecordT* stage = summary_of(task.stage)) {
      note_running(*stage, now_us - std::min(now_us, task.metrics.duration_us()),
                   now_us + LiveTasks::report_delay_us);
    }
  }
  live_.update(std::move(report));
}

void History::executor_lost(ExecutorId executor, const std::string& why,
                            std::span<const wire::LostTasksT> tasks) {
  const std::uint64_t now_us = env_.clock.wall_clock_us();
  for (const RunningTask& task : live_.take_all_on(executor)) {
    if (wire::StageRecordT* stage = summary_of(task.progress.stage))
      add_killed(*stage, task, now_us);
  }
  for (const wire::LostTasksT& lost : tasks) {
    wire::StageRecordT* stage = summary_of(lost.stage);
    if (stage == nullptr) continue;
    wire::StageLossT loss{.lost_us = now_us,
                          .reason = why,
                          .tasks = static_cast<std::uint32_t>(lost.partitions.size())};
    for (const Partition task : lost.partitions | std::views::take(max_lost_partitions)) {
      loss.partitions.push_back(PieceId::of(task).partition);
    }
    stage->lost_tasks += loss.tasks;
    keep_first_and_latest(stage->losses, std::move(loss), max_losses);
  }
}

void History::kill_running(const NodeKey& key, wire::StageRecordT& stage) const {
  const std::vector<const RunningTask*> running = live_.of_stage(key);
  if (running.empty() || (stage.state != wire::StageState::failed && is_needed(key))) return;
  for (const RunningTask* task : running) add_killed(stage, *task, env_.clock.wall_clock_us());
}

void wait_for_slot(wire::StageRecordT& stage, std::uint64_t until_us) {
  if (stage.slot_wait_until_us == 0 || until_us <= stage.slot_wait_until_us) return;
  stage.slot_wait_us += until_us - stage.slot_wait_until_us;
  stage.slot_wait_until_us = until_us;
}

void add_spent(std::vector<std::uint64_t>& sums, std::span<const std::uint64_t> spent_us,
               std::uint64_t duration_us) {
  static_assert(Activity::computing == Activity{0}, "it has what the others leave");
  if (sums.size() < activity_count) sums.resize(activity_count);
  for (std::size_t i = 1; i < std::min(spent_us.size(), activity_count); ++i) {
    sums[i] += spent_us[i];
    duration_us -= std::min(duration_us, spent_us[i]);
  }
  sums[0] += duration_us;
}

std::size_t summary_bytes(const wire::StageRecordT& stage) {
  std::size_t bytes = sizeof stage + stage.steps.size() * sizeof(wire::StageStepT) +
                      (stage.sample.size() + stage.slowest.size() + stage.killed.size()) *
                          sizeof(wire::TaskSample) +
                      stage.shares.size() * sizeof(wire::ExecutorShare) +
                      stage.splits.size() * sizeof(wire::SkewedPartition) +
                      stage.split_given_up.size();
  for (const auto& error : stage.errors)
    bytes += sizeof error + error.error.size() + error.printed.size();
  for (const auto& loss : stage.losses) bytes += sizeof loss + loss.reason.size();
  for (const auto& attempt : stage.attempts) bytes += sizeof attempt + attempt.reason.size();
  return bytes + wire::rough_size(stage.step_reports) + wire::rough_size(stage.hot_keys);
}

}  // namespace relight::planner
