#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "planner/steps.hpp"

namespace relight::planner {
namespace {

void halt_stage(State& state, const App& app, NodeId id, Stage& stage) {
  if (stage.started) stop_stage(state, {app.id, id}, stage.set != 0);
  stage.started = false;
  stage.set = 0;
}

void log_job(State& state, const App& app, const Job& job, const Pipeline& last) {
  state.out.log(log::Level::info,
                fmt::format("job {} of application {}: final stage {}, parents [{}], "
                            "missing parents [{}]",
                            job.number, to_hex(app.id), describe(*last.nodes.back()),
                            fmt::join(last.parents, ", "), fmt::join(last.missing_parents, ", ")));
}

std::string beyond_recovery_error(const Node& node) {
  Partition lost = 0;
  while (node.holder(lost) != 0) ++lost;
  return fmt::format(
      "partition {} of dataset {} is gone{}{}, and local_checkpoint cut the lineage that could "
      "compute it again; checkpoint survives such a loss",
      lost, describe(node), node.loss.empty() ? "" : " because ", node.loss);
}

/// Works out what a stage that no other job needs must wait for. Returns false if the job failed.
bool find_parents(State& state, App& app, Job& job, NodeId id, bool is_new_job) {
  Stage& stage = app.stages.at(id);
  const Pipeline pipeline = cut_stage(state, app, id);
  if (is_new_job) log_job(state, app, job, pipeline);
  history_stage_cut(state, app, job, stage, pipeline);
  app.stages_to_advance.insert(id);
  stage.awaited.clear();
  if (missing_tasks(app, id) == 0) return true;
  if (pipeline.beyond_recovery != nullptr) {
    history_stage_needed(state, app, job, stage);
    fail_stage(state, app, id, "cannot run: " + beyond_recovery_error(*pipeline.beyond_recovery));
    return false;
  }
  stage.awaited.insert(pipeline.missing_parents.begin(), pipeline.missing_parents.end());
  for (const Node* node : pipeline.nodes) {
    if (node->definition.cached && node->complete()) job.cached_inputs.insert(node->id());
  }
  return true;
}

/// Walks from the job's final stage through missing parents, and makes the job need them all.
void plan_job(State& state, App& app, Job& job) {
  std::vector<std::pair<NodeId, NodeId>> to_visit{{job.node, 0}};
  while (!to_visit.empty()) {
    const auto [id, child] = to_visit.back();
    to_visit.pop_back();
    const bool is_new_job = job.stages.empty();
    if (!is_new_job && missing_tasks(app, id) == 0) continue;
    Stage& stage = app.stages[id];
    if (child != 0) stage.children.insert(child);
    if (!stage.jobs.insert(job.node).second) continue;
    if (job.stages.insert(id).second) ++stage.users;
    if (stage.jobs.size() == 1 && !find_parents(state, app, job, id, is_new_job)) return;
    history_stage_needed(state, app, job, stage);
    for (const NodeId parent : stage.awaited) to_visit.emplace_back(parent, id);
  }
}

void reset_plans(App& app) {
  for (auto& [id, stage] : app.stages) {
    stage.jobs.clear();
    stage.awaited.clear();
    stage.children.clear();
    app.stages_to_advance.insert(id);
  }
  app.new_jobs.clear();
  for (const auto& [id, job] : app.jobs) app.new_jobs.push_back(id);
}

void finish_stage(App& app, NodeId id, Stage& stage) {
  // Tasks that had their input before it was lost have made its recovery needless.
  if (!stage.awaited.empty()) app.replan = true;
  for (const NodeId child_id : stage.children) {
    Stage* child = find(app.stages, child_id);
    if (child != nullptr && child->awaited.erase(id) != 0 && child->awaited.empty()) {
      app.stages_to_advance.insert(child_id);
    }
  }
  stage.jobs.clear();
  stage.awaited.clear();
  stage.children.clear();
  stage.fruitless = 0;
  stage.bad_input = {};
  stage.attempt.ended = false;
  stage.attempt.faulted = false;
  stage.attempt.trouble.clear();
}

void advance_stage(State& state, App& app, NodeId id) {
  Stage* stage = find(app.stages, id);
  if (stage == nullptr) return;
  if (missing_tasks(app, id) == 0) finish_stage(app, id, *stage);
  if (!stage->jobs.empty()) {
    if (stage->awaited.empty()) run_stage(state, app, id);
  } else if (!app.jobs.contains(id)) {
    // A final stage is stopped only with its job, since that makes executors forget its results.
    halt_stage(state, app, id, *stage);
  }
}

}  // namespace

void schedule(State& state, App& app) {
  do {
    if (std::exchange(app.replan, false)) reset_plans(app);
    for (const NodeId id : std::exchange(app.new_jobs, {})) {
      Job* job = find(app.jobs, id);
      if (job != nullptr && !job->failure) plan_job(state, app, *job);
    }
    while (!app.stages_to_advance.empty() && !app.replan) {
      advance_stage(state, app,
                    app.stages_to_advance.extract(app.stages_to_advance.begin()).value());
    }
  } while (app.replan);
}

void advance_later(State& state, App& app, NodeId stage) {
  app.stages_to_advance.insert(stage);
  state.apps_to_schedule.insert(app.id);
}

Partition missing_tasks(const App& app, NodeId stage) {
  if (const Job* job = find(app.jobs, stage)) return job->missing;
  const Node& node = app.nodes.at(stage);
  return node.partitions() - node.stored;
}

void fail_stage(State& state, App& app, NodeId stage, const std::string& error) {
  const std::string text = fmt::format("stage {} {}", describe(app.nodes.at(stage)), error);
  if (const StageSummary& summary = app.stages.at(stage).summary) {
    summary->state = wire::StageState::failed;
    summary->done = summary->tasks - std::min(summary->tasks, missing_tasks(app, stage));
  }
  for (const NodeId job : std::set{app.stages.at(stage).jobs}) {
    fail_job(state, app, app.jobs.at(job), wire::JobState::failed, text);
  }
}

void leave_stages(State& state, App& app, Job& job) {
  for (const NodeId id : std::exchange(job.stages, {})) {
    Stage* stage = find(app.stages, id);
    if (stage == nullptr) continue;
    if (--stage->users == 0) {
      remove_stage(state, app, id);
    } else if (stage->jobs.erase(job.node) != 0 && stage->jobs.empty()) {
      halt_stage(state, app, id, *stage);
    }
  }
}

void remove_stage(State& state, App& app, NodeId id) {
  const auto entry = app.stages.find(id);
  if (entry == app.stages.end()) return;
  halt_stage(state, app, id, entry->second);
  app.stages.erase(entry);
}

}  // namespace relight::planner
