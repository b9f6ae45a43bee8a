// The way from a submitted job to its task sets, in the order in which it is taken.

#include "planner/stage_scheduler.hpp"

#include <numeric>

#include <fmt/format.h>

#include "planner/stage_plan.hpp"
#include "relight/core/limits.hpp"

namespace relight::planner {
namespace {

constexpr std::size_t max_task_set_bytes = limits::frame_bytes - MiB;

std::size_t bytes_of(const wire::SubmitTaskSetT& set) {
  return set.plan.size() + set.partitions.size() * sizeof(Partition) +
         set.preferred.size() * sizeof(ExecutorId);
}

std::string lost_checkpoint_error(const NodeBlocks& entry) {
  Partition lost = 0;
  while (entry.holder(lost) != 0) ++lost;
  const std::string& why = entry.last_loss.why;
  return fmt::format(
      "cannot run: partition {} of dataset {} is gone{}{}, and local_checkpoint cut the lineage "
      "that could compute it again; checkpoint survives such a loss",
      lost, entry.node.describe(), why.empty() ? "" : " because ", why);
}

}  // namespace

void check_partitions(const Node& node, const std::vector<Partition>& partitions) {
  for (const Partition partition : partitions) {
    if (partition >= node.partitions) {
      throw ProtocolError(fmt::format("node {} has no partition {}", node.id, partition));
    }
  }
}

void StageScheduler::submit_job(wire::SubmitJobT&& message) {
  const Node* node = lineage_.find(message.node);
  if (node == nullptr || !node->confirmed || !node->is(NodeKind::result)) {
    throw ProtocolError(fmt::format("job {} has no result node", message.node));
  }
  check_partitions(*node, message.partitions);
  check_partitions(*node, message.held);
  if (!message.policy.empty()) wire::decode_table<wire::PolicyT>(message.policy);
  const auto [entry, added] = jobs_.try_emplace(message.node);
  Job& job = entry->second;
  if (!added && job.confirmed) throw ProtocolError(fmt::format("job {} came twice", message.node));
  const Partition missing_before = job.tasks.missing();
  const PartitionRange range_before = job.tasks.range();
  job.confirmed = true;
  job.policy = std::move(message.policy);
  job.tasks = JobTasks(message, node->partitions);
  blocks_.restore_results(message.node, message.held_reads);
  if (added) {
    job.node = message.node;
    job.number = message.number;
    job.priority = env_.clock.tick();
    job.submitted = env_.now();
    history_.job_submitted(app_.id, *node, message);
    jobs_to_plan_.push_back(job.node);
  } else if (job.failure) {
    env_.out.to_driver(app_, *job.failure, job.failure->error.size());
  } else if (job.tasks.missing() != missing_before) {
    lose_results(job, "results were lost with the connection to the driver");
  }
  // Other partitions may need other parent stages.
  const PartitionRange range = job.tasks.range();
  if (!added && (range.begin != range_before.begin || range.end != range_before.end)) replan();
}

void StageScheduler::schedule() {
  while (!up_to_date() || release_held_stages()) {
    if (std::exchange(replan_, false)) reset_plans();
    for (const NodeId id : std::exchange(jobs_to_plan_, {})) {
      Job* job = lookup(jobs_, id);
      if (job != nullptr && !job->failure) plan_job(*job);
    }
    // Parents have lower ids than their children, so they are visited first.
    while (!stages_to_visit_.empty() && !replan_) {
      visit_stage(stages_to_visit_.extract(stages_to_visit_.begin()).value());
    }
  }
  drop_unneeded_splits();
}

/// Makes every stage idle, and every job due to be planned. Live task sets go on meanwhile.
void StageScheduler::reset_plans() {
  for (auto& [id, stage] : stages_) {
    stage.jobs.clear();
    stage.missing_parents.clear();
    stage.children.clear();
    revisit(id);
  }
  jobs_to_plan_.clear();
  for (const auto& [id, job] : jobs_) jobs_to_plan_.push_back(id);
}

/// Walks from the job's result stage through missing parents, and makes the job need them all.
void StageScheduler::plan_job(Job& job) {
  const auto if_complete = [this](NodeId id) {
    const NodeBlocks* entry = blocks_.find(id);
    return entry != nullptr && entry->complete() ? &entry->node : nullptr;
  };
  std::vector<std::pair<NodeId, NodeId>> stack{{job.node, 0}};
  while (!stack.empty()) {
    const auto [id, child] = stack.back();
    stack.pop_back();
    const bool is_new_job = job.stages.empty();
    if (!is_new_job && missing_tasks(id) == 0) continue;
    Stage& stage = stages_[id];
    if (child != 0) stage.children.insert(child);
    if (!stage.jobs.insert(job.node).second) continue;
    if (job.stages.insert(id).second) ++stage.users;
    // If another job needs the stage too, its parents are known already.
    const Node* lost = stage.jobs.size() == 1 ? find_missing_parents(job, id, is_new_job) : nullptr;
    history_.stage_needed({app_.id, job.node}, id, if_complete);
    if (lost != nullptr) return abort_stage(id, lost_checkpoint_error(blocks_.at(lost->id)));
    for (const NodeId parent : stage.missing_parents) stack.emplace_back(parent, id);
  }
}

/// Returns the lost local checkpoint that keeps the stage from ever running, if there is one.
const Node* StageScheduler::find_missing_parents(Job& job, NodeId id, bool is_new_job) {
  const Job* own_job = lookup(jobs_, id);
  const Pipeline pipeline =
      cut_stage(id, own_job != nullptr ? own_job->tasks.range()
                                       : PartitionRange{0, lineage_.at(id).partitions});
  if (is_new_job) {
    env_.out.log(
        log::Level::info,
        fmt::format("job {} of application {}: final stage {}, parents [{}], missing parents [{}]",
                    job.number, to_hex(app_.id), pipeline.last().describe(),
                    fmt::join(pipeline.parents, ", "), fmt::join(pipeline.missing_parents, ", ")));
  }
  history_.stage_cut({app_.id, job.node}, pipeline,
                     id == job.node ? job.tasks.wanted() : pipeline.last().partitions);
  revisit(id);
  std::set<NodeId>& missing_parents = stages_.at(id).missing_parents;
  missing_parents.clear();
  if (missing_tasks(id) == 0) return nullptr;
  missing_parents.insert(pipeline.missing_parents.begin(), pipeline.missing_parents.end());
  for (const Pipeline::Step& step : pipeline.steps) {
    if (step.is_input && step.node->cached) job.cached_inputs.insert(step.node->id);
  }
  return pipeline.lost_checkpoint;
}

void StageScheduler::visit_stage(NodeId id) {
  Stage* stage = lookup(stages_, id);
  if (stage == nullptr) return;
  if (missing_tasks(id) == 0) finish_stage(id, *stage);
  switch (stage->state()) {
    case Stage::State::idle:
      // A result stage is stopped only with its job, since executors then forget its results.
      if (!jobs_.contains(id)) stop_tasks(id, *stage);
      break;
    case Stage::State::waiting:
      break;
    case Stage::State::runnable:
    case Stage::State::running:
      run_stage(id, *stage);
  }
}

/// Makes the stage idle, and wakes each child whose last missing parent it was.
void StageScheduler::finish_stage(NodeId id, Stage& stage) {
  // Its tasks had read their input before that was lost, so its parents may no longer be needed.
  if (!stage.missing_parents.empty()) replan();
  for (const NodeId child_id : stage.children) {
    Stage* child = lookup(stages_, child_id);
    if (child == nullptr || child->missing_parents.erase(id) == 0) continue;
    if (child->missing_parents.empty()) revisit(child_id);
  }
  stage.jobs.clear();
  stage.missing_parents.clear();
  stage.children.clear();
  stage.attempts.stage_finished();
  members_.stage_ended({app_.id, id});
}

/// Starts an attempt, unless the live one will do or the stage has run out of attempts.
void StageScheduler::run_stage(NodeId id, Stage& stage) {
  StageAttempts& attempts = stage.attempts;
  std::string outdated = why_outdated(id, attempts.plan());
  if (attempts.live() && outdated.empty()) return;
  if (outdated.empty() && attempts.is_refused_again()) {
    // An executor has replaced a map output, and its report of that is not getting through.
    const auto discards = [&](NodeId input) {
      return blocks_.discard_if_misread(input, attempts.plan().planned_at);
    };
    if (std::ranges::any_of(attempts.plan().inputs, discards)) return;
  }
  std::vector<Partition> partitions = missing_partitions(id);
  const Pipeline pipeline = cut_stage(id, {partitions.front(), partitions.back() + 1});
  RELIGHT_CHECK(pipeline.missing_parents.empty());
  const StageNeeds needs = find_needs(pipeline, jobs_.at(*stage.jobs.begin()).policy);
  if (!needs.error.empty()) return abort_stage(id, needs.error);
  stage.policy = needs.policy;
  if (has_rival_gang(id, needs.barrier_nodes)) {
    held_stages_[id] = needs.barrier_nodes;
    return;
  }
  if (awaits_pieces(pipeline, stage)) return;
  const bool lost_output = last_loss(id).at > attempts.plan().planned_at;
  if (const auto error = attempts.prepare_next(missing_tasks(id), lost_output, std::move(outdated),
                                               env_.settings)) {
    return abort_stage(id, *error);
  }
  for (const NodeId node : needs.barrier_nodes) blocks_.clear_for_gang(node);
  submit_missing_tasks(pipeline, needs, std::move(partitions), stage);
}

/// Whether another stage's gang is caching one of these nodes. A gang replaces all that an earlier
/// one has cached, so two side by side could roll each other back for ever.
bool StageScheduler::has_rival_gang(NodeId id, const std::vector<NodeId>& barrier_nodes) const {
  return !barrier_nodes.empty() && std::ranges::any_of(stages_, [&](const auto& entry) {
    const StageAttempts& attempts = entry.second.attempts;
    const std::vector<NodeId>& cached = attempts.plan().cached_by_gang;
    return entry.first != id && attempts.live() &&
           std::ranges::find_first_of(cached, barrier_nodes) != cached.end();
  });
}

/// Revisits the stages whose rival gangs have ended. Returns whether there were any.
bool StageScheduler::release_held_stages() {
  std::erase_if(held_stages_, [this](const auto& held) {
    if (has_rival_gang(held.first, held.second)) return false;
    revisit(held.first);
    return true;
  });
  return !stages_to_visit_.empty();
}

/// Why the plan of the stage's latest attempt no longer fits; empty if it still does.
std::string StageScheduler::why_outdated(NodeId id, const StageAttempts::Plan& plan) const {
  if (const Loss& loss = last_loss(id); loss.at > plan.planned_at) return loss.why;
  for (const NodeId input_id : plan.inputs) {
    const NodeBlocks* input = blocks_.find(input_id);
    if (input == nullptr) return "its lineage was cut";
    if (input->last_loss.at > plan.planned_at) return input->last_loss.why;
  }
  for (const ExecutorId holder_id : plan.holders) {
    const Executor* holder = members_.find(holder_id);
    if (holder == nullptr || holder->drain == Executor::Drain::dismissed) {
      return fmt::format("executor {}, which had some of its input, has left", to_hex(holder_id));
    }
  }
  return {};
}

void StageScheduler::submit_missing_tasks(const Pipeline& pipeline, const StageNeeds& needs,
                                          std::vector<Partition> partitions, Stage& stage) {
  const NodeId id = pipeline.last().id;
  if (!needs.barrier_nodes.empty()) {
    partitions.resize(pipeline.last().partitions);
    std::iota(partitions.begin(), partitions.end(), 0);
  }
  const auto tasks = static_cast<Partition>(partitions.size());
  wire::StagePlanT plan = make_plan(pipeline, blocks_, members_);
  mark_barrier_nodes(needs, plan);
  locate_pieces(pipeline, plan);
  wire::SubmitTaskSetT set = make_set(pipeline, plan, std::move(partitions), stage, stage.attempts);
  add_preferences(pipeline, blocks_, plan, set);
  if (const auto error = why_too_large(set)) return abort_stage(id, *error);

  const std::string& reason = stage.attempts.reason();
  history_.task_set_submitted(set.stage, tasks, reason);
  ++env_.out.totals.stages_submitted;
  if (!reason.empty()) {
    ++env_.out.totals.stages_resubmitted;
    env_.out.log(log::Level::info,
                 fmt::format("resubmitting {} of {} tasks of stage {} of application {}: {}", tasks,
                             pipeline.last().partitions, pipeline.last().describe(),
                             to_hex(app_.id), reason));
  }
  submit_set(pipeline, std::move(plan), std::move(set), stage.attempts);
}

wire::SubmitTaskSetT StageScheduler::make_set(const Pipeline& pipeline,
                                              const wire::StagePlanT& plan,
                                              std::vector<Partition> partitions, const Stage& stage,
                                              const StageAttempts& attempts) const {
  return {.stage = {app_.id, plan.nodes.back().id},
          .plan = wire::encode_table(plan),
          .policy = stage.policy,
          .priority = jobs_.at(*stage.jobs.begin()).priority,
          .partitions = std::move(partitions),
          .first_attempt = attempts.count(),
          .excluded = executors_to_avoid(pipeline, blocks_, members_)};
}

std::optional<std::string> StageScheduler::why_too_large(const wire::SubmitTaskSetT& set) {
  if (bytes_of(set) <= max_task_set_bytes) return std::nullopt;
  return fmt::format("takes {} to describe, and the limit is {}; cut its lineage with checkpoint",
                     format_bytes(bytes_of(set)), format_bytes(max_task_set_bytes));
}

void StageScheduler::submit_set(const Pipeline& pipeline, wire::StagePlanT plan,
                                wire::SubmitTaskSetT set, StageAttempts& attempts) {
  StageAttempts::Plan attempt{.planned_at = env_.clock.tick(),
                              .tasks = static_cast<Partition>(set.partitions.size()),
                              .holders = std::move(plan.executors)};
  for (const Pipeline::Step& step : pipeline.steps) {
    if (step.is_input) attempt.inputs.push_back(step.node->id);
  }
  for (const wire::NodeT& node : plan.nodes) {
    if (node.barrier && node.cached) attempt.cached_by_gang.push_back(node.id);
  }
  const std::size_t bytes = bytes_of(set);
  attempts.submitted(env_.out.submit(app_, std::move(set), bytes), std::move(attempt));
}

Pipeline StageScheduler::cut_stage(NodeId id, PartitionRange tasks) const {
  const auto is_complete = [this](NodeId node) { return blocks_.at(node).complete(); };
  Pipeline pipeline = lineage_.cut_stage(id, tasks, is_complete);
  // A barrier stage runs all its tasks, whichever are wanted.
  if (std::ranges::none_of(pipeline.steps, computes_barrier)) return pipeline;
  return lineage_.cut_stage(id, {0, pipeline.last().partitions}, is_complete);
}

std::vector<Partition> StageScheduler::missing_partitions(NodeId id) const {
  if (const Job* job = lookup(jobs_, id)) return job->tasks.missing_partitions();
  const NodeBlocks& entry = blocks_.at(id);
  std::vector<Partition> partitions;
  partitions.reserve(missing_tasks(id));
  for (Partition p = 0; p < entry.node.partitions; ++p) {
    if (entry.holder(p) == 0) partitions.push_back(p);
  }
  return partitions;
}

bool StageScheduler::is_missing(NodeId id, Partition partition) const {
  const Job* job = lookup(jobs_, id);
  return job != nullptr ? job->tasks.is_missing(partition) : blocks_.at(id).holder(partition) == 0;
}

bool StageScheduler::has_live_set(NodeId stage) const {
  const Split* split = lookup(splits_, stage);
  return stages_.at(stage).attempts.live() || (split != nullptr && split->attempts.live());
}

Partition StageScheduler::missing_tasks(NodeId stage) const {
  if (const Job* job = lookup(jobs_, stage)) return job->tasks.missing();
  const NodeBlocks& entry = blocks_.at(stage);
  return entry.node.partitions - entry.stored;
}

const Loss& StageScheduler::last_loss(NodeId stage) const {
  const Job* job = lookup(jobs_, stage);
  return job != nullptr ? job->last_loss : blocks_.at(stage).last_loss;
}

void StageScheduler::validate() const {
  // Once schedule() has run, every job that lacks results is on its way to them.
  const bool scheduled = up_to_date();
  std::map<NodeId, std::uint32_t> users;
  for (const auto& [id, job] : jobs_) {
    job.tasks.validate();
    RELIGHT_CHECK(!job.failure || job.stages.empty());
    RELIGHT_CHECK(!scheduled || job.failure || job.tasks.missing() == 0 ||
                  stages_.at(id).jobs.contains(id));
    for (const NodeId stage : job.stages) ++users[stage];
  }
  for (const auto& [id, split] : splits_) {
    for (const auto& [task, piece] : split.pieces) {
      RELIGHT_CHECK(!split.given_up && members_.find(piece.holder) != nullptr);
    }
  }
  for (const auto& [id, stage] : stages_) {
    RELIGHT_CHECK(lineage_.find(id) != nullptr && stage.users > 0 && stage.users == users[id]);
    for (const NodeId job : stage.jobs) RELIGHT_CHECK(jobs_.at(job).stages.contains(id));
    if (!scheduled) continue;
    RELIGHT_CHECK(stage.state() != Stage::State::runnable || has_live_set(id) ||
                  held_stages_.contains(id));
    for (const NodeId job : stage.jobs) {
      for (const NodeId parent : stage.missing_parents) {
        RELIGHT_CHECK(stages_.at(parent).jobs.contains(job));
        RELIGHT_CHECK(stages_.at(parent).children.contains(id));
      }
    }
  }
}

}  // namespace relight::planner
