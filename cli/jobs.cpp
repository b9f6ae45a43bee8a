#include <thread>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "admin.hpp"
#include "commands.hpp"
#include "table.hpp"

namespace relight::cli {
namespace {

using nlohmann::json;

constexpr std::size_t short_app_id = 8;
constexpr Duration stack_patience = std::chrono::seconds{5};
constexpr Duration stack_poll_period = std::chrono::milliseconds{100};

std::string short_job_id(const json& job) {
  return fmt::format("{}-{}", job.value("app", "").substr(0, short_app_id),
                     job.value("number", 0U));
}

std::string time_between(const json& from_us, const json& to_us) {
  if (from_us.is_null()) return "";
  const auto micros = to_us.get<std::int64_t>() - from_us.get<std::int64_t>();
  return format_duration(std::chrono::microseconds{std::max<std::int64_t>(micros, 0)});
}

std::string time_unless_zero(const json& micros) {
  return micros == 0 ? "" : time_between(0, micros);
}

void print_unless_empty(const Table& table) {
  if (table.size() == 1) return;
  fmt::print("\n");
  print_table(table);
}

std::string time_taken(const json& work, const char* start, const json& now_us) {
  return time_between(work.at(start), work.at("ended_us").is_null() ? now_us : work.at("ended_us"));
}

std::string tasks_done(const json& work) {
  return fmt::format("{}/{}", work.at("done").dump(), work.at("tasks").dump());
}

std::string name_and_place(const json& work, const char* place = "call_site") {
  const std::string site = work.value(place, "");
  return work.value("name", "") + (site.empty() ? "" : " at " + site.substr(site.rfind('/') + 1));
}

void print_job_table(const json& jobs, const json& now_us) {
  Table table{
      {"JOB", "APPLICATION", "USER", "STATE", "TASKS", "TOOK", "AGE", "ACTION", "DESCRIPTION"}};
  for (const json& job : jobs) {
    table.push_back({short_job_id(job), job.at("app_name"), job.at("user"), job.at("state"),
                     tasks_done(job), time_taken(job, "submitted_us", now_us),
                     time_between(job.at("submitted_us"), now_us), name_and_place(job),
                     job.at("description")});
  }
  print_table(table);
  for (const json& job : jobs) {
    const std::string note = job.value(job.at("state") == "failed" ? "error" : "notice", "");
    if (note.empty()) continue;
    fmt::print("\n{}:\n", short_job_id(job));
    print_lines("  ", note);
    if (const std::string printed = job.value("printed", ""); !printed.empty()) {
      fmt::print("\nWhat that task printed:\n");
      print_lines("  ", printed);
    }
  }
}

void print_stage_table(const json& job) {
  Table table{{"STAGE", "STATE", "TASKS", "TOOK", "MEDIAN TASK", "SLOWEST", "SHUFFLED", "SPILLED",
               "OPERATION"}};
  for (const json& stage : job.at("stages")) {
    const json& metrics = stage.at("metrics");
    const auto task_time = [&](const char* quantile) {
      return time_unless_zero(metrics.at("duration_us").at(quantile));
    };
    const auto total = [&](const char* measure) {
      const std::uint64_t bytes = metrics.at(measure).at("total");
      return bytes == 0 ? "" : format_bytes(bytes);
    };
    table.push_back({stage.at("id").dump(), stage.at("state"), tasks_done(stage),
                     time_taken(stage, "started_us", job.at("now_us")), task_time("median"),
                     task_time("max"), total("shuffle_written_bytes"), total("spilled_bytes"),
                     name_and_place(stage)});
  }
  print_table(table);
}

void print_function_table(const json& job) {
  Table table{{"STAGE", "OPERATION", "FUNCTION", "HOW IT RAN"}};
  for (const json& stage : job.at("stages")) {
    for (const json& function : stage.at("functions")) {
      table.push_back({stage.at("id").dump(), function.at("operation"),
                       name_and_place(function, "place"), function.at("summary")});
    }
  }
  print_unless_empty(table);
}

void print_findings(const json& job) {
  bool first = true;
  for (const json& stage : job.at("stages")) {
    for (const json& finding : stage.at("findings")) {
      if (std::exchange(first, false)) fmt::print("\n");
      print_lines(fmt::format("stage {}: ", stage.at("id").dump()), finding.value("text", ""));
    }
  }
}

void print_time_table(const json& job) {
  Table table{{"STAGE", "COMPUTING", "READING", "FETCHING", "SPILLING", "WRITING", "AT A BARRIER",
               "STARTING", "NO SLOT"}};
  for (const json& stage : job.at("stages")) {
    if (stage.at("started_us").is_null()) continue;
    auto& row = table.emplace_back(1, stage.at("id").dump());
    for (const char* activity :
         {"computing", "reading", "fetching", "spilling", "writing", "at_barrier", "starting"}) {
      row.push_back(time_unless_zero(stage.at("spent_us").at(activity)));
    }
    row.push_back(time_unless_zero(stage.at("slot_wait_us")));
  }
  print_unless_empty(table);
}

void print_running_table(const json& job) {
  Table table{{"STAGE", "PARTITION", "EXECUTOR", "SO FAR", "MEDIAN", "READS", "MEDIAN", "NOW"}};
  for (const json& stage : job.at("stages")) {
    const auto median = [&](const char* measure) {
      return stage.at("metrics").at(measure).at("median");
    };
    const auto sum = [](std::uint64_t input, std::uint64_t shuffled) {
      return format_bytes(input + shuffled);
    };
    for (const json& task : stage.at("running")) {
      table.push_back(
          {stage.at("id").dump(), task.at("partition").dump(),
           task.value("executor", "").substr(0, short_app_id),
           time_unless_zero(task.at("duration_us")), time_unless_zero(median("duration_us")),
           sum(task.at("input_bytes"), task.at("shuffle_read_bytes")),
           sum(median("input_bytes"), median("shuffle_read_bytes")), task.at("activity")});
    }
  }
  print_unless_empty(table);
}

void print_stacks(const json& answer) {
  for (const json& task : answer.at("stacks")) {
    const std::string age = time_between(task.at("taken_us"), answer.at("now_us"));
    fmt::print("\nstage {}, partition {}{}:\n", task.at("stage").dump(),
               task.at("partition").dump(), age.empty() ? "" : ", " + age + " ago");
    for (const json& frame : task.at("frames")) {
      print_lines("  at ",
                  fmt::format("{} ({}){}", frame.value("function", ""), frame.value("place", ""),
                              frame.at("compiled") ? ", as native code" : ""));
    }
    const std::string problem =
        task.at("taken_us").is_null() ? "its stack has not come" : task.value("problem", "");
    if (!problem.empty()) print_lines("  ", problem);
  }
}

json ask(Admin& admin, std::string path) {
  return json::parse(admin.answer(wire::QueryT{.path = std::move(path)}));
}

json await_stacks(Admin& admin, const json& job) {
  const Time deadline = Clock::now() + stack_patience;
  for (;; std::this_thread::sleep_for(stack_poll_period)) {
    json answer = ask(admin, "/api/jobs/" + job.value("id", "") + "/stacks");
    if (!answer.at("pending") || Clock::now() >= deadline) return answer;
  }
}

void show_jobs(const Target& target, const std::string& job, bool as_json) {
  Admin admin{target};
  const json answer = ask(admin, job.empty() ? "/api/jobs" : "/api/jobs/" + job);
  if (as_json) {
    fmt::print("{}\n", answer.dump(2));
  } else if (job.empty()) {
    print_job_table(answer.at("jobs"), answer.at("now_us"));
  } else {
    print_job_table(json::array({answer}), answer.at("now_us"));
    fmt::print("\n");
    print_stage_table(answer);
    print_findings(answer);
    print_time_table(answer);
    print_function_table(answer);
    print_running_table(answer);
    if (answer.at("state") == "running") print_stacks(await_stacks(admin, answer));
  }
}

void show_logs(const Target& target, const std::string& app, bool as_json) {
  const json answer = json::parse(Admin(target).answer(wire::QueryT{.path = "/api/logs/" + app}));
  if (as_json) {
    fmt::print("{}\n", answer.dump(2));
    return;
  }
  if (answer.at("output_omitted")) fmt::print(stderr, "Earlier output is no longer kept.\n");
  for (const json& output : answer.at("output")) {
    const std::string label = fmt::format("[stage {} task {}] ", output.value("stage", 0U),
                                          output.value("partition", 0U));
    if (const auto dropped = output.value("dropped_lines", 0U); dropped > 0) {
      fmt::print("{}({} lines came too fast, and were left out)\n", label, dropped);
    }
    print_lines(label, output.value("text", ""));
  }
}

}  // namespace

void add_jobs(Flags& root) {
  static Target target;
  static std::string job;
  static bool as_json = false;
  Flags flags = root.command("jobs", "List running and recent jobs, or show the stages of one",
                             [] { show_jobs(target, job, as_json); });
  flags.argument("job", job, "A job, as the list names it", false);
  flags.toggle("json", as_json, "Print JSON");
  target.add_flags(flags);
}

void add_cancel(Flags& root) {
  static Target target;
  static std::string job;
  static bool as_json = false;
  Flags flags = root.command("cancel", "Cancel a running job", [] {
    const json answer = json::parse(Admin(target).answer(wire::CancelJobT{.job = job}));
    fmt::print("{}\n", as_json ? answer.dump(2) : "cancelled job " + answer.value("id", ""));
  });
  flags.argument("job", job, "The job, as `relight jobs` names it");
  flags.toggle("json", as_json, "Print JSON");
  target.add_flags(flags);
}

void add_logs(Flags& root) {
  static Target target;
  static std::string app;
  static bool as_json = false;
  Flags flags = root.command("logs", "Show what the tasks of an application printed",
                             [] { show_logs(target, app, as_json); });
  flags.argument("app", app, "The application's name, the start of its id, or one of its jobs");
  flags.toggle("json", as_json, "Print JSON");
  target.add_flags(flags);
}

}  // namespace relight::cli
