#include "planner/history.hpp"

#include <algorithm>

namespace relight::planner {
namespace {

using wire::JobOutcome;
using wire::StageState;

constexpr std::size_t max_stages_per_job = 500;
constexpr std::size_t max_steps_per_stage = 12;
constexpr std::size_t max_parents_per_stage = 64;
constexpr std::size_t max_ended_job_bytes = 32 * MiB;
constexpr std::size_t max_ended_apps = 50;
constexpr std::size_t max_output_bytes = 256 * KiB;
constexpr std::size_t max_label_bytes = 1024;
/// How long the history may go unwritten while a job runs, and so how well an interruption is
/// timed.
constexpr std::uint64_t clock_period_us = 1'000'000;
/// A driver that is back this soon has not given up a job for want of a planner.
constexpr std::uint64_t max_failover_us = 10'000'000;

std::string label(const std::string& text) { return text.substr(0, max_label_bytes); }

wire::StageStepT step_of(const Node& node) {
  return {.name = label(node.name),
          .call_site = label(node.call_site),
          .cached = node.cached,
          .dataset_name = label(node.dataset_name)};
}

/// Keeps the first and the last steps. One operation may take several, which become one.
void add_step(wire::StageRecordT& stage, wire::StageStepT step) {
  auto& steps = stage.steps;
  if (!steps.empty() && steps.back().name == step.name &&
      steps.back().call_site == step.call_site) {
    steps.back().cached |= step.cached;
    if (!step.dataset_name.empty()) steps.back().dataset_name = std::move(step.dataset_name);
    return;
  }
  if (steps.size() == max_steps_per_stage) {
    steps.erase(steps.begin() + (max_steps_per_stage / 2));
    ++stage.steps_omitted;
  }
  steps.push_back(std::move(step));
}

StageSummary start_summary(const Pipeline& pipeline) {
  auto stage = std::make_shared<wire::StageRecordT>();
  stage->node = pipeline.last().id;
  for (const Pipeline::Step& step : pipeline.steps) {
    const Node& node = *step.node;
    if (node.id != stage->node && node.is(NodeKind::shuffle)) continue;
    // Tasks that only read a node do not run the steps that made it.
    const bool computed = !step.is_input && !node.cut;
    for (const wire::StageStepT& fused :
         std::span{node.fused_steps}.first(computed ? node.fused_steps.size() : 0)) {
      add_step(*stage, {.name = label(fused.name),
                        .call_site = label(fused.call_site),
                        .dataset_name = label(fused.dataset_name)});
    }
    add_step(*stage, step_of(node));
  }
  return stage;
}

/// The job's entry for a stage, or null if it has too many.
StageSummary* entry_for(JobHistory& job, NodeId stage) {
  if (job.stages.size() < max_stages_per_job) return &job.stages[stage];
  StageSummary* entry = lookup(job.stages, stage);
  if (entry == nullptr) job.record.stages_omitted = true;
  return entry;
}

void set_state(wire::StageRecordT& stage, StageState state, Partition missing) {
  stage.state = state;
  stage.done = stage.tasks - std::min(missing, stage.tasks);
}

}  // namespace

void History::app_opened(AppId id, const std::string& name, const std::string& user) {
  apps_[id].last_seen_us = 0;
  wire::AppRecordT& record = apps_[id].record;
  if (std::exchange(record.ended_us, 0) != 0) std::erase(ended_apps_, id);
  if (record.app == 0) record.started_us = env_.clock.wall_clock_us();
  record.app = id;
  record.name = label(name);
  record.user = label(user);
  app_changed(id);
}

void History::app_reconciled(AppId id) { close_jobs_from_redis(id, /*driver_is_back=*/true); }

void History::close_jobs_from_redis(AppId id, bool driver_is_back) {
  std::vector<NodeKey> forgotten;
  for (auto job = jobs_.lower_bound({id, 0}); job != jobs_.end() && job->first.app == id; ++job) {
    if (job->second.record.outcome == JobOutcome::running && !job->second.submitted) {
      forgotten.push_back(job->first);
    }
  }
  for (const NodeKey& key : forgotten) {
    const bool may_have_ended =
        driver_is_back &&
        env_.clock.wall_clock_us() < jobs_.at(key).record.ended_us + max_failover_us;
    close_job(key, may_have_ended ? JobOutcome::unknown : JobOutcome::interrupted);
  }
}

void History::app_ended(AppId id) {
  close_jobs_from_redis(id, /*driver_is_back=*/false);
  AppHistory* app = lookup(apps_, id);
  if (app == nullptr || app->record.ended_us != 0) return;
  app->record.ended_us = app->last_seen_us != 0 ? app->last_seen_us : env_.clock.wall_clock_us();
  app_changed(id);
  retire_app(id);
}

void History::retire_app(AppId id) {
  ended_apps_.push_back(id);
  if (ended_apps_.size() <= max_ended_apps) return;
  app_changed(ended_apps_.front());
  apps_.erase(ended_apps_.front());
  ended_apps_.pop_front();
}

void History::task_output(const wire::TaskOutputT& output) {
  AppHistory* app = lookup(apps_, output.app);
  if (app == nullptr) return;
  app->output.push_back(output);
  app->output_bytes += sizeof output + output.text.size();
  while (app->output_bytes > max_output_bytes && app->output.size() > 1) {
    app->output_bytes -= sizeof output + app->output.front().text.size();
    app->output.pop_front();
    app->record.output_omitted = true;
  }
  app_changed(output.app);
}

void History::job_submitted(AppId app, const Node& node, const wire::SubmitJobT& message) {
  const NodeKey key{app, node.id};
  const auto [entry, added] = jobs_.try_emplace(key);
  JobHistory& job = entry->second;
  wire::AppRecordT& owner = apps_.at(app).record;
  owner.jobs = std::max<std::uint64_t>(owner.jobs, message.number + 1ULL);
  job.submitted = true;
  if (added) {
    job.record = {.app = app,
                  .app_name = owner.name,
                  .node = node.id,
                  .number = message.number,
                  .name = label(node.name),
                  .call_site = label(node.call_site),
                  .description = label(message.description),
                  .group = label(message.group),
                  .submitted_us = env_.clock.wall_clock_us(),
                  .user = owner.user};
  } else if (job.record.outcome != JobOutcome::running) {
    // The job was ended because its driver was gone, and the driver has come back.
    std::erase(queue_of(job), key);
    ended_bytes_ -= job.bytes;
    job.record.outcome = JobOutcome::running;
    job.record.error.clear();
  }
  job.record.ended_us = 0;
  job_changed(key);
}

void History::job_progressed(const NodeKey& key, std::uint64_t done, std::string notice) {
  JobHistory& job = jobs_.at(key);
  job.notice = std::move(notice);
  if (std::exchange(job.done, done) != done) job_changed(key);
  if (env_.clock.wall_clock_us() >= written_us_ + clock_period_us) write_soon();
}

void History::update_stages(const NodeKey& job,
                            const std::function<StageStatus(NodeId)>& status_of) {
  using enum StageState;
  const std::uint64_t now_us = env_.clock.wall_clock_us();
  const std::uint64_t reported_us = now_us - std::min(now_us, LiveTasks::report_delay_us);
  for (auto& [id, stage] : jobs_.at(job).stages) {
    if (stage->state == skipped || stage->state == failed) continue;
    const StageStatus status = status_of(id);
    set_state(*stage,
              status.missing == 0 ? done
              : status.waiting    ? waiting
                                  : running,
              status.missing);
    if (stage->state == running) wait_for_slot(*stage, reported_us);
  }
}

void History::job_ended(const NodeKey& job, wire::JobState how, const std::string& error) {
  jobs_.at(job).record.error = error;
  close_job(job, how == wire::JobState::succeeded ? JobOutcome::succeeded
                 : how == wire::JobState::failed  ? JobOutcome::failed
                                                  : JobOutcome::cancelled);
}

void History::close_job(const NodeKey& key, JobOutcome outcome) {
  JobHistory& job = jobs_.at(key);
  job.record.outcome = outcome;
  if (job.submitted) job.record.ended_us = env_.clock.wall_clock_us();
  job.notice.clear();
  for (auto& [id, stage] : job.stages) {
    if (stage->state == StageState::skipped || stage->state == StageState::done) continue;
    // This job gets a copy, since another may go on with the stage.
    stage = std::make_shared<wire::StageRecordT>(*stage);
    if (stage->state != StageState::failed) stage->state = StageState::stopped;
    if (stage->started_us != 0) stage->ended_us = job.record.ended_us;
    kill_running({key.app, id}, *stage);
  }
  job_changed(key);
  retire_job(key);
}

bool History::is_needed(const NodeKey& stage) const {
  for (auto job = jobs_.lower_bound({stage.app, 0});
       job != jobs_.end() && job->first.app == stage.app; ++job) {
    const JobHistory& other = job->second;
    if (other.state() == JobOutcome::running && other.stages.contains(stage.node)) return true;
  }
  return false;
}

std::deque<NodeKey>& History::queue_of(const JobHistory& job) {
  return job.record.outcome == JobOutcome::failed ? failed_jobs_ : ended_jobs_;
}

void History::retire_job(const NodeKey& key) {
  JobHistory& job = jobs_.at(key);
  job.bytes = sizeof job + job.record.error.size();
  for (const auto& [id, stage] : job.stages) job.bytes += summary_bytes(*stage);
  ended_bytes_ += job.bytes;
  queue_of(job).push_back(key);
  while (ended_jobs_.size() + failed_jobs_.size() > env_.settings.history_jobs ||
         ended_bytes_ > max_ended_job_bytes) {
    auto& queue = failed_jobs_.size() > ended_jobs_.size() ? failed_jobs_ : ended_jobs_;
    const auto evicted = jobs_.extract(queue.front());
    queue.pop_front();
    ended_bytes_ -= evicted.mapped().bytes;
    if (evicted.mapped().in_redis) {
      job_changed(evicted.key());
    } else {
      jobs_to_write_.erase(evicted.key());
    }
  }
}

void History::stage_cut(const NodeKey& job, const Pipeline& pipeline, Partition tasks) {
  const NodeKey key{job.app, pipeline.last().id};
  StageSummary* stage = lookup(live_stages_, key);
  if (stage == nullptr) {
    const StageSummary* entry = entry_for(jobs_.at(job), key.node);
    if (entry == nullptr) return;
    // After a failover, the summary goes on from what Redis had.
    const bool resumes = *entry && (*entry)->state != StageState::skipped;
    stage = &live_stages_.emplace(key, resumes ? *entry : start_summary(pipeline)).first->second;
    (*stage)->state = StageState::waiting;
    (*stage)->tasks = tasks;
  }
  const std::size_t shown = std::min(pipeline.parents.size(), max_parents_per_stage);
  if (shown > 0)
    (*stage)->parents.assign(pipeline.parents.begin(), pipeline.parents.begin() + shown);
}

void History::stage_needed(const NodeKey& key, NodeId id,
                           const std::function<const Node*(NodeId)>& if_complete) {
  JobHistory& job = jobs_.at(key);
  const StageSummary* stage = lookup(live_stages_, {key.app, id});
  StageSummary* entry = stage != nullptr ? entry_for(job, id) : nullptr;
  if (entry == nullptr) return;
  *entry = *stage;
  for (const NodeId parent_id : (*stage)->parents) {
    const Node* parent = if_complete(parent_id);
    entry = parent != nullptr ? entry_for(job, parent_id) : nullptr;
    if (entry == nullptr || *entry) continue;
    *entry = std::make_shared<wire::StageRecordT>(wire::StageRecordT{
        .node = parent_id, .steps = {step_of(*parent)}, .tasks = parent->partitions});
  }
}

void History::stage_failed(const NodeKey& key, Partition missing) {
  if (StageSummary* stage = lookup(live_stages_, key))
    set_state(**stage, StageState::failed, missing);
}

void History::validate() const {
  std::size_t ended = 0;
  std::size_t bytes = 0;
  for (const auto& [key, job] : jobs_) {
    for (const auto& [id, stage] : job.stages) RELIGHT_CHECK(stage && stage->node == id);
    if (job.record.outcome == JobOutcome::running) continue;
    ++ended;
    bytes += job.bytes;
  }
  RELIGHT_CHECK(ended == ended_jobs_.size() + failed_jobs_.size() && bytes == ended_bytes_);
  RELIGHT_CHECK(ended <= env_.settings.history_jobs && ended_apps_.size() <= max_ended_apps);
}

}  // namespace relight::planner
