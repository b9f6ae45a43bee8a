#include <algorithm>
#include <utility>

#include "planner/steps.hpp"

namespace relight::planner {
namespace {

const std::string jobs_key = std::string{key_prefix} + "jobs";
const std::string apps_key = std::string{key_prefix} + "apps";

/// The pause that a write earns. Jobs that come and go within it never reach Redis.
constexpr Duration pause_per_record = std::chrono::milliseconds{4};
constexpr Duration pause_per_byte = std::chrono::microseconds{4};
constexpr Duration longest_pause = std::chrono::seconds{5};

std::string job_field(const NodeKey& key) {
  return fmt::format("{}:{}", to_hex(key.app), key.node);
}

void load_job(State& state, const Record& stored) {
  auto record = wire::decode_record<wire::JobRecordT>(stored.value);
  const NodeKey key{record.app, record.node};
  if (key.app == 0 || job_field(key) != stored.field) throw wire::Malformed("it names no job");
  JobHistory& job = state.history.jobs[key];
  for (wire::StageRecordT& stage : std::exchange(record.stages, {})) {
    const NodeId id = stage.node;
    job.stages[id] = std::make_shared<wire::StageRecordT>(std::move(stage));
  }
  job.record = std::move(record);
  job.in_redis = true;
}

void load_app(State& state, const Record& stored) {
  auto record = wire::decode_record<wire::AppRecordT>(stored.value);
  if (record.app == 0 || to_hex(record.app) != stored.field) {
    throw wire::Malformed("it names no application");
  }
  AppHistory& app = state.history.apps[record.app];
  for (wire::TaskOutputT& output : std::exchange(record.output, {})) {
    app.output_bytes += sizeof output + output.text.size();
    app.output.push_back(std::move(output));
  }
  app.record = std::move(record);
}

std::string encode_job(const State& state, JobHistory& job) {
  refresh_history(state, job);
  job.in_redis = true;
  wire::JobRecordT record = job.record;
  for (const auto& [id, stage] : job.stages) record.stages.push_back(*stage);
  return wire::encode_record(record);
}

std::string encode_app(const AppHistory& app) {
  wire::AppRecordT record = app.record;
  record.output.assign(app.output.begin(), app.output.end());
  return wire::encode_record(record);
}

void arm_history(State& state) {
  arm(state.timers.history,
      std::max(state.now + state.settings.record_delay, state.history.next_write));
}

}  // namespace

void load_history(State& state, const Record& record) {
  if (record.key == jobs_key) load_job(state, record);
  if (record.key == apps_key) load_app(state, record);
}

void finish_loading_history(State& state) {
  std::set<std::pair<std::uint64_t, NodeKey>> ended_jobs;
  for (const auto& [key, job] : state.history.jobs) {
    if (job.record.outcome == wire::JobOutcome::running) {
      expect_app(state, key.app);
    } else {
      ended_jobs.emplace(job.record.ended_us, key);
    }
  }
  std::set<std::pair<std::uint64_t, AppId>> ended_apps;
  for (const auto& [id, app] : state.history.apps) {
    if (app.record.ended_us == 0) {
      expect_app(state, id);
    } else {
      ended_apps.emplace(app.record.ended_us, id);
    }
  }
  for (const auto& [when, key] : ended_jobs) file_ended_job(state, key);
  for (const auto& [when, id] : ended_apps) file_ended_app(state, id);
}

void record_job(State& state, const NodeKey& key) {
  state.history.jobs_to_write.insert(key);
  arm_history(state);
}

void record_app(State& state, AppId id) {
  state.history.apps_to_write.insert(id);
  arm_history(state);
}

void write_history(State& state) {
  History& history = state.history;
  Duration pause{};
  const auto write = [&](const std::string& key, std::string field,
                         std::optional<std::string> value) {
    if (value)
      pause += pause_per_record + pause_per_byte * static_cast<Duration::rep>(value->size());
    state.out.effects.writes.push_back({key, std::move(field), std::move(value)});
  };
  for (const NodeKey& key : std::exchange(history.jobs_to_write, {})) {
    JobHistory* job = find(history.jobs, key);
    write(jobs_key, job_field(key),
          job != nullptr ? std::optional{encode_job(state, *job)} : std::nullopt);
  }
  for (const AppId id : std::exchange(history.apps_to_write, {})) {
    const AppHistory* app = find(history.apps, id);
    write(apps_key, to_hex(id), app != nullptr ? std::optional{encode_app(*app)} : std::nullopt);
  }
  history.next_write = state.now + std::min(pause, longest_pause);
}

}  // namespace relight::planner
