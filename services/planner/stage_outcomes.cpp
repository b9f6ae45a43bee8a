// The part of the StageScheduler that takes results, handles failures, and ends jobs and stages.

#include "planner/stage_scheduler.hpp"

namespace relight::planner {
namespace {

const char* describe(wire::FetchProblem problem) {
  if (problem == wire::FetchProblem::unreachable) return "it cannot be reached";
  return problem == wire::FetchProblem::corrupt ? "the block is corrupt" : "the block is missing";
}

}  // namespace

void StageScheduler::offer_result(ExecutorId from, NodeId id, wire::ResultT&& result) {
  if (is_piece_stage(id)) return offer_piece(from, served_stage(id), std::move(result));
  Job* job = lookup(jobs_, id);
  if (job == nullptr || job->failure) {
    // The executor keeps the result until its stage is stopped.
    if (!stages_.contains(id)) env_.out.stop_stage({app_.id, id}, env_.cleanup_deadline());
    return;
  }
  gang_reported(id, result.gang);
  const bool is_block = result.block_bytes != 0;
  if (!job->tasks.is_missing(result.partition) || (is_block && members_.find(from) == nullptr) ||
      !blocks_.accept_result(id, from, result.reads)) {
    return;
  }
  if (is_block) {
    result.address = members_.at(from).info.bulk_address;
    job->result_holders.insert(from);
  }
  job->tasks.set_delivered(result.partition, true);
  if (job->tasks.missing() == 0) {
    // A dataset may have become a local checkpoint after it was cached.
    for (const NodeId input : job->cached_inputs) blocks_.permit_cut(input);
    revisit(id);
  }
  env_.out.result(app_, id, std::move(result));
}

/// All results of a barrier stage come from one gang. The stage runs all its tasks while it lacks
/// any, so dropping the earlier ones is no loss that would outdate its task set.
void StageScheduler::gang_reported(NodeId id, std::uint64_t gang) {
  Job* job = gang != 0 ? lookup(jobs_, id) : nullptr;
  if (job == nullptr || job->failure || job->gang == gang || job->tasks.missing() == 0) return;
  job->gang = gang;
  if (job->tasks.missing() == job->tasks.wanted()) return;
  job->tasks.recall_all();
  blocks_.restore_results(id, {});
  env_.out.to_driver(app_,
                     wire::RecallResultsT{.node = id, .reason = "its barrier stage ran again"});
}

void StageScheduler::want_results(const wire::WantResultsT& message) {
  Job* job = lookup(jobs_, message.node);
  if (job == nullptr) return;
  check_partitions(lineage_.at(job->node), message.partitions);
  for (const Partition partition : message.partitions) {
    if (!job->tasks.set_delivered(partition, false)) continue;
    lose_results(*job, "the driver could not fetch a result");
  }
}

void StageScheduler::recall_results(NodeId id, std::string_view why) {
  Job& job = jobs_.at(id);
  if (job.failure) return;
  job.tasks.recall_all();
  lose_results(job, why);
  if (Stage* stage = lookup(stages_, id)) stage->attempts.results_recalled();
  env_.out.to_driver(app_, wire::RecallResultsT{.node = id, .reason = std::string{why}});
}

void StageScheduler::lose_results(Job& job, std::string_view why) {
  job.last_loss = {env_.clock.tick(), std::string{why}};
  replan();
}

StageAttempts* StageScheduler::attempts_of(NodeId id) {
  if (Stage* stage = lookup(stages_, id)) return &stage->attempts;
  Split* split = is_piece_stage(id) ? lookup(splits_, served_stage(id)) : nullptr;
  return split != nullptr ? &split->attempts : nullptr;
}

FetchFacts StageScheduler::gather_facts(ExecutorId reader,
                                        const wire::FetchFailureT& failure) const {
  FetchFacts facts{.problem = failure.problem,
                   .asked = failure.holder,
                   .holder_excluded_at = members_.excluded_at(failure.holder),
                   .reader_excluded_at = members_.excluded_at(reader)};
  const NodeBlocks* source = blocks_.find(failure.block.node);
  if (const Block* block = source != nullptr ? source->block(failure.block.partition) : nullptr) {
    facts.holder = block->holder;
    facts.stored_at = block->since;
    facts.recomputable = !source->node.cut;
    facts.holder_draining = block->holder != 0 && members_.at(block->holder).draining();
  }
  return facts;
}

/// Losing blocks causes a replan, which reruns their stage. The dispatcher ends the failed set, and
/// task_set_ended() then has the stage submitted again once it has no missing parent.
Discard StageScheduler::fetch_failed(const wire::TasksEndedT& report,
                                     const wire::OutcomeT& outcome) {
  ++env_.out.totals.fetch_failures;
  const wire::FetchFailureT& failure = outcome.fetch_failure.front();
  const Node* source = lineage_.find(failure.block.node);
  const Executor* holder = members_.find(failure.holder);
  const std::string why =
      fmt::format("partition {} could not fetch block {} of {} from {}: {}",
                  PieceId::of(outcome.partition).partition, failure.block.partition,
                  source != nullptr ? source->describe() : std::to_string(failure.block.node),
                  holder != nullptr ? holder->describe() : "an executor that is gone",
                  describe(failure.problem));

  if (is_piece_stage(failure.block.node)) piece_unread(failure);
  FetchFacts facts = gather_facts(report.executor, failure);
  if (StageAttempts* attempts = attempts_of(report.stage.node)) {
    attempts->add_facts(report.set, facts);
    attempts->fetch_failed(facts, env_.clock.tick(), why);
  }
  if (judge_fetch(facts) == FetchVerdict::broken_link) {
    members_.exclude_one_of(report.executor, failure.holder, report.stage);
  }
  const Discard discard = blocks_to_discard(facts);
  switch (discard) {
    case Discard::nothing:
      break;
    case Discard::block:
      blocks_.discard(failure.holder, {app_.id, source->id, failure.block.partition}, why);
      break;
    case Discard::node:
      for (Partition p = 0; p < source->partitions; ++p) {
        blocks_.discard(failure.holder, {app_.id, source->id, p}, why);
      }
      break;
    case Discard::executor:
      blocks_.lose_unreachable(failure.holder);
  }
  return discard;
}

/// A task that cannot fetch a cached partition computes it instead, and reports no failure. If its
/// copy differs from the listed one, the listed one must go, or every attempt would be refused.
void StageScheduler::check_unfetched_copy(const wire::TasksEndedT& report,
                                          const wire::BlockInfoT& computed) {
  if (computed.id.node == report.stage.node) return;
  const NodeBlocks* entry = blocks_.find(computed.id.node);
  if (entry == nullptr || !entry->node.is(NodeKind::data) || entry->node.cut) return;
  // The next attempt only reads a dataset that is wholly cached, so it makes no rival copy.
  if (blocks_.has_permit(computed.id.node)) return;
  const ExecutorId holder = entry->holder(computed.id.partition);
  if (holder == 0 || holder == report.executor) return;
  const Block& listed = entry->blocks[computed.id.partition];
  const Stage* stage = lookup(stages_, report.stage.node);
  // The task tried to fetch the listed copy only if that was stored when the task was planned.
  const Tick planned_at = stage != nullptr ? stage->attempts.planned_at(report.set).value_or(0) : 0;
  if (listed.digest == computed.digest || listed.since > planned_at) return;
  blocks_.discard(holder, computed.id,
                  members_.at(holder).describe() + " did not serve a cached partition");
}

void StageScheduler::task_set_ended(const wire::TaskSetEndedT& message) {
  const NodeId id = message.stage.node;
  if (is_piece_stage(id)) return piece_set_ended(message);
  Stage* stage = lookup(stages_, id);
  if (stage == nullptr || !stage->attempts.is_live(message.set)) return;
  const bool complete = missing_tasks(id) == 0;
  stage->attempts.set_ended(complete);
  if (complete) return;
  revisit(id);
  if (message.end != wire::SetEnd::aborted) return;
  const std::string times = message.failures > 1 ? fmt::format(" {} times", message.failures) : "";
  abort_stage(id,
              fmt::format("failed{} on partition {}: {}", times, message.partition, message.error));
}

void StageScheduler::dispatcher_changed() {
  for (auto& [id, stage] : stages_) stage.attempts.dispatcher_changed();
  for (auto& [id, split] : splits_) split.attempts.dispatcher_changed();
  replan();
}

void StageScheduler::unconfirm_all() {
  for (auto& [id, job] : jobs_) job.confirmed = false;
}

/// Fails every job that needs the stage.
void StageScheduler::abort_stage(NodeId id, const std::string& error) {
  const std::string why = fmt::format("stage {} {}", lineage_.at(id).describe(), error);
  history_.stage_failed({app_.id, id}, missing_tasks(id));
  for (const NodeId job : std::set{stages_.at(id).jobs}) fail_job(job, wire::JobState::failed, why);
}

void StageScheduler::fail_job(NodeId id, wire::JobState how, std::string_view why) {
  Job& job = jobs_.at(id);
  if (job.failure) return;
  const std::string error = fmt::format(
      "job {} {}: {}", job.number, how == wire::JobState::failed ? "failed" : "was cancelled", why);
  env_.out.log(log::Level::warn, fmt::format("application {}: {:?}", to_hex(app_.id), error));
  job.failure = {.node = id, .state = how, .error = error};
  close_job(job, how, error);
  if (job.confirmed) env_.out.to_driver(app_, *job.failure, error.size());
}

void StageScheduler::end_job(const wire::EndJobT& message) {
  const NodeKey key{app_.id, message.node};
  if (Job* job = lookup(jobs_, message.node)) {
    if (!job->failure) close_job(*job, message.state, message.error);
    if (!job->result_holders.empty()) env_.out.drop_node(key, env_.cleanup_deadline());
    jobs_.erase(message.node);
  }
  // Executors keep the job's results until now, also those that an earlier planner asked for.
  const bool succeeded = message.state == wire::JobState::succeeded;
  env_.out.stop_stage(key, succeeded ? env_.cleanup_deadline() : env_.now());
}

/// Records how the job ended, and stops the stages that no other job needs.
void StageScheduler::close_job(Job& job, wire::JobState how, const std::string& error) {
  update_history(job);
  history_.job_ended({app_.id, job.node}, how, error);
  Counters& totals = env_.out.totals;
  ++(how == wire::JobState::succeeded ? totals.jobs_succeeded
     : how == wire::JobState::failed  ? totals.jobs_failed
                                      : totals.jobs_cancelled);
  for (const NodeId id : std::exchange(job.stages, {})) {
    Stage* stage = lookup(stages_, id);
    if (stage == nullptr) continue;
    if (--stage->users == 0) {
      remove_stage(id);
    } else if (stage->jobs.erase(job.node) != 0 && stage->jobs.empty()) {
      stop_tasks(id, *stage);
    }
  }
}

void StageScheduler::remove_stage(NodeId id) {
  const auto entry = stages_.find(id);
  if (entry == stages_.end()) return;
  stop_tasks(id, entry->second);
  stages_.erase(entry);
  members_.stage_ended({app_.id, id});
  history_.stage_removed({app_.id, id});
}

void StageScheduler::stop_tasks(NodeId id, Stage& stage) {
  using Tasks = StageAttempts::Tasks;
  const Tasks tasks = stage.attempts.stop();
  if (tasks == Tasks::none) return;
  env_.out.stop_stage({app_.id, id}, tasks == Tasks::live ? env_.now() : env_.cleanup_deadline());
}

void StageScheduler::update_history() const {
  for (const auto& [id, job] : jobs_) update_history(job);
}

void StageScheduler::update_history(const Job& job) const {
  if (job.stages.empty()) return;
  history_.update_stages({app_.id, job.node}, [this](NodeId id) -> History::StageStatus {
    const Stage* stage = lookup(stages_, id);
    if (stage == nullptr || stage->state() == Stage::State::idle) return {};
    return {.missing = missing_tasks(id), .waiting = stage->state() == Stage::State::waiting};
  });
}

}  // namespace relight::planner
