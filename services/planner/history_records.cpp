// The part of the History that keeps it in Redis, so that it outlives a planner.

#include <algorithm>

#include "planner/history.hpp"

namespace relight::planner {
namespace {

const std::string jobs_key = std::string{key_prefix} + "jobs";
const std::string apps_key = std::string{key_prefix} + "apps";
const std::string clock_key = std::string{key_prefix} + "clock";

/// Writes are followed by a pause that grows with their size, which bounds the share of time that
/// they take. A job that is submitted and evicted within one pause never reaches Redis.
constexpr Duration pause_per_record = std::chrono::milliseconds{4};
constexpr Duration pause_per_byte = std::chrono::microseconds{4};
constexpr Duration max_pause = std::chrono::seconds{5};

std::string job_field(const NodeKey& key) {
  return fmt::format("{}:{}", to_hex(key.app), key.node);
}

std::uint64_t last_event_us(const JobHistory& job) {
  std::uint64_t last = job.record.submitted_us;
  for (const auto& [id, stage] : job.stages)
    last = std::max({last, stage->started_us, stage->ended_us});
  return last;
}

std::string encode(JobHistory& job) {
  job.in_redis = true;
  wire::JobRecordT record = job.record;
  for (const auto& [id, stage] : job.stages) record.stages.push_back(*stage);
  return wire::encode_record(record);
}

std::string encode(const AppHistory& app) {
  wire::AppRecordT record = app.record;
  record.output.assign(app.output.begin(), app.output.end());
  return wire::encode_record(record);
}

}  // namespace

void History::load(const Record& stored) {
  if (stored.key == jobs_key) {
    auto record = wire::decode_record<wire::JobRecordT>(stored.value);
    const NodeKey key{record.app, record.node};
    if (key.app == 0 || job_field(key) != stored.field) throw wire::Malformed("it names no job");
    JobHistory& job = jobs_[key];
    for (wire::StageRecordT& stage : std::exchange(record.stages, {})) {
      const NodeId id = stage.node;
      stage.slot_wait_until_us = 0;  // What its tasks have done since is not known.
      job.stages[id] = std::make_shared<wire::StageRecordT>(std::move(stage));
    }
    job.record = std::move(record);
    job.in_redis = true;
  } else if (stored.key == apps_key) {
    auto record = wire::decode_record<wire::AppRecordT>(stored.value);
    if (record.app == 0 || to_hex(record.app) != stored.field) {
      throw wire::Malformed("it names no application");
    }
    AppHistory& app = apps_[record.app];
    for (wire::TaskOutputT& output : std::exchange(record.output, {})) {
      app.output_bytes += sizeof output + output.text.size();
      app.output.push_back(std::move(output));
    }
    app.record = std::move(record);
  } else if (stored.key == clock_key) {
    written_us_ = wire::decode_record<wire::HistoryClockT>(stored.value).written_us;
  }
}

std::set<AppId> History::finish_loading() {
  std::set<AppId> unfinished;
  std::set<std::pair<std::uint64_t, NodeKey>> ended_jobs;
  for (auto& [key, job] : jobs_) {
    if (job.record.outcome == wire::JobOutcome::running) {
      unfinished.insert(key.app);
      if (job.record.ended_us != 0) continue;
      job.record.ended_us = std::max(written_us_, last_event_us(job));
      job_changed(key);
    } else {
      ended_jobs.emplace(job.record.ended_us, key);
    }
  }
  std::set<std::pair<std::uint64_t, AppId>> ended_apps;
  for (auto& [id, app] : apps_) {
    if (app.record.ended_us == 0) {
      unfinished.insert(id);
      app.last_seen_us = std::max(written_us_, app.record.started_us);
    } else {
      ended_apps.emplace(app.record.ended_us, id);
    }
  }
  for (const auto& [when, key] : ended_jobs) retire_job(key);
  for (const auto& [when, id] : ended_apps) retire_app(id);
  return unfinished;
}

void History::job_changed(const NodeKey& key) {
  jobs_to_write_.insert(key);
  write_soon();
}

void History::app_changed(AppId id) {
  apps_to_write_.insert(id);
  write_soon();
}

void History::write_soon() {
  write_timer_.arm(std::max(env_.now() + env_.settings.record_delay, paused_until_));
}

void History::rewrite_all() {
  for (const auto& [key, job] : jobs_) jobs_to_write_.insert(key);
  for (const auto& [id, app] : apps_) apps_to_write_.insert(id);
  write_timer_.arm(env_.now());
}

void History::write() {
  Duration pause{};
  // An entry that has been evicted is null, and is deleted.
  const auto write = [&](const std::string& key, std::string field, auto* entry) {
    Write& added = env_.out.effects.writes.emplace_back(Write{key, std::move(field)});
    if (entry == nullptr) return;
    added.value = encode(*entry);
    pause += pause_per_record + pause_per_byte * std::ssize(*added.value);
  };
  for (const NodeKey& key : std::exchange(jobs_to_write_, {})) {
    write(jobs_key, job_field(key), lookup(jobs_, key));
  }
  for (const AppId id : std::exchange(apps_to_write_, {})) {
    write(apps_key, to_hex(id), lookup(apps_, id));
  }
  wire::HistoryClockT clock{.written_us = written_us_ = env_.clock.wall_clock_us()};
  env_.out.effects.writes.push_back({clock_key, "history", wire::encode_record(clock)});
  paused_until_ = env_.now() + std::min(pause, max_pause);
  write_timer_ = {};
}

}  // namespace relight::planner
