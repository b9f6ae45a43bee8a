#include <algorithm>

#include "relight/core/activity.hpp"
#include "relight/core/split.hpp"
#include "relight/wire/step_reports.hpp"
#include "web/findings.hpp"
#include "web/json.hpp"

namespace relight::planner::web {
namespace {

constexpr std::array<const char*, activity_count> activity_names{
    "computing", "reading", "fetching", "spilling", "writing", "at_barrier", "starting"};
/// As a job lists the stage, and at its own path.
constexpr std::size_t max_listed_running = 8;
constexpr std::size_t max_detailed_running = 512;

struct Measure {
  const char* name;
  std::uint64_t (wire::TaskMetrics::*of)() const;
};
constexpr Measure measures[] = {
    {"duration_us", &wire::TaskMetrics::duration_us},
    {"input_bytes", &wire::TaskMetrics::input_bytes},
    {"shuffle_read_bytes", &wire::TaskMetrics::shuffle_read_bytes},
    {"shuffle_written_bytes", &wire::TaskMetrics::shuffle_written_bytes},
    {"spilled_bytes", &wire::TaskMetrics::spilled_bytes}};

Json task_json(const wire::TaskSample& task) {
  Json json{{"partition", task.partition()},
            {"attempt", task.attempt()},
            {"executor", to_hex(task.executor())},
            {"status", wire::EnumNameTaskStatus(task.status())},
            {"started_us", time_json(task.metrics().started_us())}};
  for (const Measure& measure : measures) json[measure.name] = (task.metrics().*measure.of)();
  return json;
}

Json quantiles_json(const wire::StageRecordT& stage, const Measure& measure) {
  std::vector<std::uint64_t> values;
  for (const wire::TaskSample& task : stage.sample) {
    if (task.status() == wire::TaskStatus::succeeded)
      values.push_back((task.metrics().*measure.of)());
  }
  std::sort(values.begin(), values.end());
  const auto at = [&](std::size_t percent) {
    return values.empty() ? 0 : values[(values.size() * percent + 99) / 100 - 1];
  };
  return {{"min", (stage.least.*measure.of)()},
          {"p25", at(25)},
          {"median", at(50)},
          {"p75", at(75)},
          {"p95", at(95)},
          {"max", (stage.most.*measure.of)()},
          {"total", (stage.total.*measure.of)()}};
}

Json function_json(const wire::StepReportT& step) {
  return {{"operation", step.operation},
          {"name", step.function},
          {"place", step.place},
          {"interpreted", step.interpreted},
          {"compiled", step.compiled},
          {"fell_back", step.fell_back},
          {"refusal", step.refusal},
          {"fallback", step.fallback},
          {"summary", wire::describe(step)}};
}

Json running_json(const RunningTask& task, std::uint64_t now_us) {
  Json json = task_json(task.sample(now_us));
  json["status"] = "running";
  json["activity"] = activity_names.at(task.progress.activity);
  const PieceId piece = PieceId::of(task.progress.partition);
  json["piece"] = is_piece_stage(task.progress.stage.node) ? Json(piece.index) : Json{};
  return json;
}

Json running_json(const ShownStage& stage, std::size_t limit) {
  return array_of(std::span{stage.running}.first(std::min(limit, stage.running.size())),
                  [&](const RunningTask* task) { return running_json(*task, stage.now_us); });
}

Json times_json(const ShownStage& stage) {
  std::vector<std::uint64_t> sums = stage.record.spent_us;
  sums.resize(activity_count);
  for (const RunningTask* task : stage.running) {
    add_spent(sums, task->spent_us(stage.now_us),
              task->sample(stage.now_us).metrics().duration_us());
  }
  Json json;
  for (std::size_t i = 0; i < activity_count; ++i) json[activity_names.at(i)] = sums[i];
  return json;
}

}  // namespace

Json stage_json(const ShownStage& shown) {
  const wire::StageRecordT& stage = shown.record;
  Json json{{"id", stage.node},
            {"state", wire::EnumNameStageState(shown.state)},
            {"name", stage.steps.empty() ? "" : stage.steps.back().name},
            {"call_site", stage.steps.empty() ? "" : stage.steps.back().call_site}};
  json["steps"] = array_of(stage.steps, [](const wire::StageStepT& step) -> Json {
    return {{"name", step.name},
            {"call_site", step.call_site},
            {"cached", step.cached},
            {"dataset", step.dataset_name}};
  });
  json["steps_omitted"] = stage.steps_omitted;
  json["functions"] = array_of(stage.step_reports, function_json);
  json["parents"] = stage.parents;
  json["tasks"] = stage.tasks;
  json["done"] = stage.done;
  json["failed_attempts"] = stage.failed;
  json["started_us"] = time_json(stage.started_us);
  json["ended_us"] = time_json(shown.ended_us);
  json["resubmissions"] = stage.resubmissions;
  json["attempts"] = array_of(stage.attempts, [](const wire::StageAttemptT& set) -> Json {
    return {{"submitted_us", set.submitted_us}, {"tasks", set.tasks}, {"reason", set.reason}};
  });
  json["splits"] = array_of(stage.splits, [](const wire::SkewedPartition& split) -> Json {
    return {{"partition", split.partition()}, {"bytes", split.bytes()}, {"pieces", split.pieces()}};
  });
  json["split_given_up"] = stage.split_given_up;
  json["running_tasks"] = shown.running.size();
  json["running"] = running_json(shown, max_listed_running);
  json["lost_tasks"] = stage.lost_tasks;
  json["losses"] = array_of(stage.losses, [](const wire::StageLossT& loss) -> Json {
    return {{"lost_us", loss.lost_us},
            {"reason", loss.reason},
            {"tasks", loss.tasks},
            {"partitions", loss.partitions}};
  });
  json["hot_keys"] = array_of(shown.hot_keys, [](const KeyShare& key) -> Json {
    return {{"key", key.text}, {"stage", key.parent}, {"share", key.share}};
  });
  json["spent_us"] = times_json(shown);
  json["slot_wait_us"] = stage.slot_wait_us;
  json["findings"] = array_of(findings_of(shown), [](const Finding& finding) -> Json {
    return {{"kind", finding.kind}, {"text", finding.text}};
  });
  for (const Measure& measure : measures)
    json["metrics"][measure.name] = quantiles_json(stage, measure);
  return json;
}

Json stage_detail_json(const ShownStage& shown) {
  const wire::StageRecordT& stage = shown.record;
  Json json = stage_json(shown);
  json["running"] = running_json(shown, max_detailed_running);
  json["killed"] = array_of(stage.killed, task_json);
  json["ended_attempts"] = stage.ended;
  json["sample"] = array_of(stage.sample, task_json);
  json["slowest"] = array_of(stage.slowest, task_json);
  json["errors"] = array_of(stage.errors, [](const wire::TaskErrorT& failure) {
    Json task = task_json(failure.task);
    task["error"] = failure.error;
    task["printed"] = failure.printed;
    return task;
  });
  json["executors"] = array_of(stage.shares, [](const wire::ExecutorShare& share) -> Json {
    return {{"id", to_hex(share.executor())},
            {"tasks", share.tasks()},
            {"busy_us", share.busy_us()},
            {"first_us", share.first_us()},
            {"last_us", share.last_us()}};
  });
  return json;
}

Json stack_json(const RunningTask& task, std::uint64_t now_us) {
  Json json = running_json(task, now_us);
  json["stage"] = served_stage(task.progress.stage.node);
  json["taken_us"] = time_json(task.stack_taken_us);
  json["frames"] = array_of(task.stack.frames, [](const wire::StackFrameT& frame) -> Json {
    return {{"function", frame.function}, {"place", frame.place}, {"compiled", frame.compiled}};
  });
  json["problem"] = task.stack.problem;
  return json;
}

}  // namespace relight::planner::web
