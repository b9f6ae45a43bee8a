#include "web/api.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <vector>

#include "relight/core/activity.hpp"
#include "web/findings.hpp"
#include "web/json.hpp"

namespace relight::planner::web {
namespace {

using wire::JobOutcome;

constexpr std::size_t max_listed = 1000;
constexpr std::size_t max_listed_error_bytes = 4 * KiB;
constexpr std::size_t max_cause_bytes = 512;
constexpr std::size_t max_stacks = 8;
/// An older one is not the task's present stack.
constexpr std::uint64_t max_stack_age_us = 2'000'000;

std::string job_id(const wire::JobRecordT& job) {
  return fmt::format("{}-{}", to_hex(job.app), job.number);
}

// Jobs and applications.

Json job_json(const JobHistory& job) {
  const wire::JobRecordT& record = job.record;
  std::uint64_t tasks = 0;
  std::uint64_t done = 0;
  std::uint64_t resubmissions = 0;
  std::uint64_t lost_tasks = 0;
  for (const auto& [id, stage] : job.stages) {
    if (stage->state == wire::StageState::skipped) continue;
    tasks += stage->tasks;
    done += stage->done;
    resubmissions += stage->resubmissions;
    lost_tasks += stage->lost_tasks;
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
          {"state", wire::EnumNameJobOutcome(job.state())},
          {"submitted_us", record.submitted_us},
          {"ended_us", time_json(record.ended_us)},
          {"tasks", tasks},
          {"done", done},
          {"resubmissions", resubmissions},
          {"lost_tasks", lost_tasks},
          {"notice", job.notice},
          {"cause", cause_of(record.error).substr(0, max_cause_bytes)},
          {"error", record.error}};
}

/// What the attempt that failed the job had printed.
std::string printed_before_failing(const JobHistory& job) {
  for (const auto& [id, stage] : job.stages) {
    if (stage->state != wire::StageState::failed) continue;
    for (const wire::TaskErrorT& failure : stage->errors | std::views::reverse) {
      const std::string mention = fmt::format(" on partition {}: ", failure.task.partition());
      if (job.record.error.find(mention) != std::string::npos) return failure.printed;
    }
  }
  return {};
}

Json job_detail_json(const History& history, const JobHistory& job, std::uint64_t now_us) {
  Json json = job_json(job);
  json["printed"] = printed_before_failing(job);
  json["stages"] = array_of(job.stages, [&](const auto& entry) {
    return stage_json({history, job, *entry.second, now_us});
  });
  json["stages_omitted"] = job.record.stages_omitted;
  return json;
}

/// Gives the stacks that have come, and asks for new ones.
Json stacks_json(Planner& planner, const History& history, const JobHistory& job) {
  const std::uint64_t now_us = planner.wall_clock_us();
  std::vector<const RunningTask*> tasks;
  for (const auto& [id, stage] : job.stages) {
    if (stage->state != wire::StageState::running) continue;
    std::ranges::copy(history.live().of_stage({job.record.app, id}), std::back_inserter(tasks));
  }
  const auto is = [](Activity activity, const RunningTask* task) {
    return static_cast<Activity>(task->progress.activity) == activity;
  };
  std::erase_if(tasks, [&](const RunningTask* task) { return is(Activity::starting, task); });
  // Those at a barrier only wait for the others.
  std::ranges::stable_sort(tasks, std::greater{}, [&](const RunningTask* task) {
    return std::pair{!is(Activity::at_barrier, task), task->sample(now_us).metrics().duration_us()};
  });
  tasks.resize(std::min(tasks.size(), max_stacks));
  bool pending = false;
  for (const RunningTask* task : tasks) {
    pending |= task->stack_taken_us == 0 || now_us - task->stack_taken_us > max_stack_age_us;
    planner.ask_for_stack(task->executor, task->progress.task);
  }
  return {{"pending", pending}, {"stacks", array_of(tasks, [&](const RunningTask* task) {
                                   return stack_json(*task, now_us);
                                 })}};
}

Json jobs_json(const History& history) {
  std::vector<const JobHistory*> jobs;
  for (const auto& [key, job] : history.jobs()) jobs.push_back(&job);
  const auto rank = [](const JobHistory* job) {
    return std::tuple{job->state() == JobOutcome::running, job->record.submitted_us,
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
                            {"dataset", entry.node.dataset_name},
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
  throw Error(fmt::format(
      ids == 0 ? fmt::runtime(
                     "no recent application is called {:?}. It may have aged out of the history")
               : fmt::runtime("the ids of several applications start with {:?}"),
      text));
}

/// Whether an application that is still listed has had a job of that number.
bool has_had_job(const History& history, std::string_view app, std::string_view number) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), value);
  if (error != std::errc{} || end != number.end()) return false;
  return std::ranges::any_of(history.apps(), [&](const auto& entry) {
    return to_hex(entry.first).starts_with(app) && value < entry.second.record.jobs;
  });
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
  if (bare) throw Error(fmt::format("no running job is called {:?}", text));
  throw Error(fmt::format(
      "{} the history, which keeps the last {} jobs that have ended (the planner's --history-jobs)",
      has_had_job(history, app, number)
          ? fmt::format("job {} has aged out of", text)
          : fmt::format("no recent job is called {:?}. It may have aged out of", text),
      history.max_ended_jobs()));
}

Json answer_at(Planner& planner, const History& history, std::string_view path) {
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
    const std::uint64_t now_us = planner.wall_clock_us();
    if (rest.empty()) return job_detail_json(history, job, now_us);
    if (rest == "/stacks") return stacks_json(planner, history, job);
    for (const auto& [id, stage] : job.stages) {
      if (rest == fmt::format("/stages/{}", id))
        return stage_detail_json({history, job, *stage, now_us});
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

std::string planners(const Planner& planner, const wire::StatusReplyT& status) {
  Json replicas = Json::array();
  for (const wire::ServiceInfoT& service : status.services) {
    if (service.role != "planner" || service.http_address.empty()) continue;
    replicas.push_back(
        Json{{"host", service.host}, {"http", service.http_address}, {"leader", service.leader}});
  }
  return serialize(planner, Json{{"planners", std::move(replicas)}});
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
