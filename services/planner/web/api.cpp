#include "web/api.hpp"

#include <algorithm>
#include <vector>

#include <nlohmann/json.hpp>

#include "relight/wire/step_reports.hpp"

namespace relight::planner::web {
namespace {

using Json = nlohmann::ordered_json;
using wire::JobOutcome;

constexpr std::size_t max_listed = 1000;
constexpr std::size_t max_listed_error_bytes = 4 * KiB;

Json time_json(std::uint64_t micros) { return micros == 0 ? Json{} : Json(micros); }

std::string job_id(const wire::JobRecordT& job) {
  return fmt::format("{}-{}", to_hex(job.app), job.number);
}

// Stages.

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

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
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

Json stage_json(const wire::StageRecordT& stage) {
  const bool over =
      stage.state != wire::StageState::running && stage.state != wire::StageState::waiting;
  Json json{{"id", stage.node},
            {"state", wire::EnumNameStageState(stage.state)},
            {"name", stage.steps.empty() ? "" : stage.steps.back().name},
            {"call_site", stage.steps.empty() ? "" : stage.steps.back().call_site}};
  json["steps"] = array_of(stage.steps, [](const wire::StageStepT& step) -> Json {
    return {{"name", step.name}, {"call_site", step.call_site}, {"cached", step.cached}};
  });
  json["steps_omitted"] = stage.steps_omitted;
  json["functions"] = array_of(stage.step_reports, function_json);
  json["parents"] = stage.parents;
  json["tasks"] = stage.tasks;
  json["done"] = stage.done;
  json["failed_attempts"] = stage.failed;
  json["started_us"] = time_json(stage.started_us);
  json["ended_us"] = time_json(over ? std::max(stage.started_us, stage.ended_us) : 0);
  json["resubmissions"] = stage.resubmissions;
  json["attempts"] = array_of(stage.attempts, [](const wire::StageAttemptT& set) -> Json {
    return {{"submitted_us", set.submitted_us}, {"tasks", set.tasks}, {"reason", set.reason}};
  });
  json["splits"] = array_of(stage.splits, [](const wire::SkewedPartition& split) -> Json {
    return {{"partition", split.partition()}, {"bytes", split.bytes()}, {"pieces", split.pieces()}};
  });
  json["split_given_up"] = stage.split_given_up;
  for (const Measure& measure : measures)
    json["metrics"][measure.name] = quantiles_json(stage, measure);
  return json;
}

Json stage_detail_json(const wire::StageRecordT& stage) {
  Json json = stage_json(stage);
  json["ended_attempts"] = stage.ended;
  json["sample"] = array_of(stage.sample, task_json);
  json["slowest"] = array_of(stage.slowest, task_json);
  json["errors"] = array_of(stage.errors, [](const wire::TaskErrorT& failure) {
    Json task = task_json(failure.task);
    task["error"] = failure.error;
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

// Jobs and applications.

Json job_json(const JobHistory& job) {
  const wire::JobRecordT& record = job.record;
  std::uint64_t tasks = 0;
  std::uint64_t done = 0;
  std::uint64_t resubmissions = 0;
  for (const auto& [id, stage] : job.stages) {
    if (stage->state == wire::StageState::skipped) continue;
    tasks += stage->tasks;
    done += stage->done;
    resubmissions += stage->resubmissions;
  }
  return {{"id", job_id(record)},
          {"app", to_hex(record.app)},
          {"app_name", record.app_name},
          {"user", record.user},
          {"number", record.number},
          {"name", record.name},
          {"call_site", record.call_site},
          {"description", record.description},
          {"group", record.group},
          {"state", wire::EnumNameJobOutcome(record.outcome)},
          {"submitted_us", record.submitted_us},
          {"ended_us", time_json(record.ended_us)},
          {"tasks", tasks},
          {"done", done},
          {"resubmissions", resubmissions},
          {"notice", job.notice},
          {"error", record.error}};
}

Json job_detail_json(const JobHistory& job) {
  Json json = job_json(job);
  json["stages"] =
      array_of(job.stages, [](const auto& entry) { return stage_json(*entry.second); });
  json["stages_omitted"] = job.record.stages_omitted;
  return json;
}

Json jobs_json(const History& history) {
  std::vector<const JobHistory*> jobs;
  for (const auto& [key, job] : history.jobs()) jobs.push_back(&job);
  const auto rank = [](const JobHistory* job) {
    return std::tuple{job->record.outcome == JobOutcome::running, job->record.submitted_us,
                      job->record.number};
  };
  std::sort(jobs.begin(), jobs.end(), [&](auto* a, auto* b) { return rank(a) > rank(b); });
  jobs.resize(std::min(jobs.size(), max_listed));
  return {{"jobs", array_of(jobs, [](const JobHistory* job) {
             Json json = job_json(*job);
             const std::string& error = job->record.error;
             constexpr std::size_t half = max_listed_error_bytes / 2;
             if (error.size() > max_listed_error_bytes) {
               json["error"] =
                   error.substr(0, half) + "\n...\n" + error.substr(error.size() - half);
             }
             return json;
           })}};
}

Json app_json(const Planner& planner, const wire::AppRecordT& record) {
  const Application* app = lookup(planner.apps(), record.app);
  const char* status = record.ended_us != 0                         ? "ended"
                       : app != nullptr && app->info().session != 0 ? "running"
                                                                    : "disconnected";
  return {{"id", to_hex(record.app)},
          {"name", record.name},
          {"user", record.user},
          {"state", status},
          {"started_us", record.started_us},
          {"ended_us", time_json(record.ended_us)},
          {"jobs", record.jobs}};
}

Json apps_json(const Planner& planner, const History& history) {
  std::vector<const wire::AppRecordT*> apps;
  for (const auto& [id, app] : history.apps()) apps.push_back(&app.record);
  std::sort(apps.begin(), apps.end(), [](const auto* a, const auto* b) {
    return std::pair{a->ended_us == 0, a->started_us} > std::pair{b->ended_us == 0, b->started_us};
  });
  return {{"apps", array_of(apps, [&](const auto* app) { return app_json(planner, *app); })}};
}

Json logs_json(const Planner& planner, const AppHistory& app) {
  Json json = app_json(planner, app.record);
  json["output_omitted"] = app.record.output_omitted;
  json["output"] = array_of(app.output, [](const wire::TaskOutputT& output) -> Json {
    return {
        {"executor", to_hex(output.executor)},   {"stage", output.node},
        {"partition", output.partition},         {"stream", output.to_stderr ? "stderr" : "stdout"},
        {"dropped_lines", output.dropped_lines}, {"text", output.text}};
  });
  return json;
}

// Executors.

Json executor_json(const Executor& executor, std::size_t blocks) {
  const wire::ExecutorInfoT& info = executor.info;
  Json resources = Json::object();
  for (const wire::ResourceT& one : info.resources) resources[one.name] = one.addresses;
  return {{"id", to_hex(info.id)},
          {"host", info.host},
          {"pid", info.pid},
          {"state", info.draining ? "draining" : "active"},
          {"slots", info.slots},
          {"resources", std::move(resources)},
          {"memory_bytes", executor.load.memory_bytes},
          {"memory_budget", info.memory_budget},
          {"disk_bytes", executor.load.disk_bytes},
          {"disk_budget", info.disk_budget},
          {"cached_bytes", executor.load.cached_bytes},
          {"blocks", blocks}};
}

Json executors_json(const Planner& planner, const History& history) {
  Json executors = Json::array();
  for (const auto& [id, executor] : planner.members().executors()) {
    if (!executor.joined()) continue;
    executors.push_back(executor_json(executor, planner.count_blocks_on(id)));
  }
  Json cached = Json::array();
  for (const auto& [app_id, app] : planner.apps()) {
    for (const auto& [id, entry] : app.blocks().nodes()) {
      if (!entry.node.cached || entry.known == 0 || cached.size() == max_listed) continue;
      cached.push_back(Json{{"app", to_hex(app_id)},
                            {"app_name", history.apps().at(app_id).record.name},
                            {"id", id},
                            {"name", entry.node.name},
                            {"call_site", entry.node.call_site},
                            {"partitions", entry.node.partitions},
                            {"stored", entry.stored},
                            {"bytes", entry.stored_bytes}});
    }
  }
  return {{"executors", std::move(executors)}, {"cached", std::move(cached)}};
}

// Looking up applications and jobs by the names that users type.

/// The latest application with that name; or else the one whose id starts with the text, which may
/// also be the id of one of its jobs.
const AppHistory& app_called(const History& history, std::string_view text) {
  const std::string_view start = text.substr(0, text.find('-'));
  const AppHistory* by_id = nullptr;
  const AppHistory* by_name = nullptr;
  int ids = 0;
  for (const auto& [id, app] : history.apps()) {
    if (!start.empty() && to_hex(id).starts_with(start) && ++ids == 1) by_id = &app;
    if (app.record.name == text &&
        (by_name == nullptr || by_name->record.started_us < app.record.started_us)) {
      by_name = &app;
    }
  }
  if (by_name != nullptr) return *by_name;
  if (ids == 1) return *by_id;
  throw Error(fmt::format(ids == 0
                              ? fmt::runtime("no recent application is called {:?}")
                              : fmt::runtime("the ids of several applications start with {:?}"),
                          text));
}

/// The job named "APP-NUMBER", where APP may be shortened, or the running job with that number.
const JobHistory& job_called(const History& history, std::string_view text) {
  const std::size_t dash = text.find('-');
  const bool bare = dash == std::string_view::npos;
  const std::string_view app = bare ? "" : text.substr(0, dash);
  const std::string_view number = bare ? text : text.substr(dash + 1);
  const JobHistory* found = nullptr;
  for (const auto& [key, job] : history.jobs()) {
    if (std::to_string(job.record.number) != number || !to_hex(key.app).starts_with(app) ||
        (bare && job.record.outcome != JobOutcome::running)) {
      continue;
    }
    if (found != nullptr) {
      throw Error(fmt::format("{:?} could be job {} or {}", text, job_id(found->record),
                              job_id(job.record)));
    }
    found = &job;
  }
  if (found != nullptr) return *found;
  throw Error(fmt::format("no {} job is called {:?}", bare ? "running" : "recent", text));
}

Json answer_at(const Planner& planner, const History& history, std::string_view path) {
  std::string_view rest = path;
  const auto strip = [&](std::string_view prefix) {
    const bool match = rest.starts_with(prefix);
    if (match) rest.remove_prefix(prefix.size());
    return match;
  };
  if (path == "/api/apps") return apps_json(planner, history);
  if (path == "/api/jobs") return jobs_json(history);
  if (path == "/api/executors") return executors_json(planner, history);
  if (strip("/api/logs/")) return logs_json(planner, app_called(history, rest));
  if (strip("/api/jobs/")) {
    const std::string_view name = rest.substr(0, rest.find('/'));
    const JobHistory& job = job_called(history, name);
    strip(name);
    if (rest.empty()) return job_detail_json(job);
    for (const auto& [id, stage] : job.stages) {
      if (rest == fmt::format("/stages/{}", id)) return stage_detail_json(*stage);
    }
  }
  throw Error(fmt::format("there is nothing at {:?}", path));
}

std::string serialize(const Planner& planner, Json json) {
  json["now_us"] = planner.wall_clock_us();
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::string query(Planner& planner, std::string_view path, Time now) {
  return serialize(planner, answer_at(planner, planner.history(now), path));
}

std::string cancel(Planner& planner, std::string_view job, Time now) {
  const wire::JobRecordT record = job_called(planner.history(now), job).record;
  if (record.outcome != JobOutcome::running) {
    throw Error(fmt::format("job {} is not running: its state is {}", job_id(record),
                            wire::EnumNameJobOutcome(record.outcome)));
  }
  if (!planner.cancel_job({record.app, record.node}, "someone ran `relight cancel`", now)) {
    throw Error(fmt::format("the driver of job {} has yet to reconnect", job_id(record)));
  }
  return serialize(planner, Json{{"id", job_id(record)}, {"state", "cancelled"}});
}

}  // namespace relight::planner::web
