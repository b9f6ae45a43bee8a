// The part of an Application that tells its driver how far each job is, why it waits, and how
// its steps have run.

#include "planner/application.hpp"
#include "planner/stage_needs.hpp"
#include "relight/core/split.hpp"
#include "relight/wire/needs.hpp"
#include "relight/wire/size.hpp"
#include "relight/wire/step_reports.hpp"

namespace relight::planner {
namespace {

/// Jobs that end sooner get no report.
constexpr Duration min_reported_age = std::chrono::milliseconds{500};
constexpr std::size_t max_stages_shown = 8;

}  // namespace

void Application::report_progress() const {
  if (phase_ == AppPhase::disconnected || phase_ == AppPhase::restating) return;
  for (const auto& [id, job] : scheduler_.jobs()) {
    if (job.failure || env_.now() - job.submitted < min_reported_age) continue;
    wire::JobProgressT progress = progress_of(job);
    const wire::StageWaitT* wait = progress.notice.empty() ? wait_of(job) : nullptr;
    std::string notice = wait != nullptr ? describe_wait(*wait) : progress.notice;
    // A terminal gets a line for each new notice, so it hears only why a job has not begun.
    if (wait != nullptr && progress.done == 0 &&
        history_.live().of_stage({info_.id, served_stage(wait->stage.node)}).empty()) {
      progress.notice = notice;
    }
    history_.job_progressed({info_.id, id}, progress.done, std::move(notice));
    env_.out.to_driver(info_, std::move(progress));
  }
}

void Application::report_steps(const wire::TasksEndedT& report) const {
  std::vector<wire::StepReportT> totals;
  for (const wire::OutcomeT& outcome : report.outcomes) {
    if (outcome.status != wire::TaskStatus::succeeded) continue;
    for (const wire::StepReportT& step : outcome.step_reports) wire::add_to(totals, step);
  }
  if (totals.empty()) return;
  const std::size_t bytes = wire::rough_size(totals);
  env_.out.to_driver(info_, wire::StepReportsT{.reports = std::move(totals)}, bytes);
}

wire::JobProgressT Application::progress_of(const Job& job) const {
  wire::JobProgressT progress{.node = job.node};
  for (const NodeId id : job.stages) {
    const Stage* stage = lookup(scheduler_.stages(), id);
    if (stage == nullptr) continue;
    const Node& node = lineage_.at(id);
    const bool needed = stage->jobs.contains(job.node);
    const Partition tasks = id == job.node ? job.tasks.wanted() : node.partitions;
    const Partition missing = needed ? scheduler_.missing_tasks(id) : 0;
    progress.tasks += tasks;
    progress.done += tasks - missing;
    if (!needed || !scheduler_.has_live_set(id)) continue;
    if (progress.running_stages.size() < max_stages_shown) {
      progress.running_stages.push_back(
          {.node = id, .name = node.name, .tasks = tasks, .done = tasks - missing});
    }
    if (const auto unmet = unmet_needs(stage->policy, node.partitions, members_); !unmet.empty()) {
      progress.notice = fmt::format("stage {} {}", node.describe(), unmet);
      progress.unmet_stage = id;
    }
    const std::string& reason = stage->attempts.reason();
    if (progress.notice.empty() && !reason.empty() && scheduler_.last_loss(id).at != 0) {
      progress.notice = fmt::format("recomputing stage {}: {}", node.describe(), reason);
    }
  }
  const std::uint32_t slots = members_.size().slots;
  if (members_.link() != Membership::Link::ready) {
    progress.notice = "waiting for the dispatcher";
    progress.unmet_stage = 0;
  } else if (slots == 0) {
    progress.notice = "waiting: the cluster has no executor";
    progress.unmet_stage = 0;
  }
  return progress;
}

const wire::StageWaitT* Application::wait_of(const Job& job) const {
  const wire::StageWaitT* behind_others = nullptr;
  bool one_runs = false;
  for (const NodeId id : job.stages) {
    const Stage* stage = lookup(scheduler_.stages(), id);
    if (stage == nullptr || !stage->jobs.contains(job.node) || !scheduler_.has_live_set(id))
      continue;
    const wire::StageWaitT* wait = history_.live().wait_of({info_.id, id});
    if (wait != nullptr && wait->cause != wire::WaitCause::earlier_stages) return wait;
    one_runs |= wait == nullptr;
    if (wait != nullptr) behind_others = wait;
  }
  // The earlier stage may be the job's own.
  return one_runs ? nullptr : behind_others;
}

std::string Application::describe_wait(const wire::StageWaitT& wait) const {
  const Node& node = lineage_.at(served_stage(wait.stage.node));
  const std::string& encoded = scheduler_.stages().at(node.id).policy;
  const auto policy =
      encoded.empty() ? wire::PolicyT{} : wire::decode_table<wire::PolicyT>(encoded);
  const std::string pool =
      policy.pool.empty() ? "its application" : fmt::format("pool {:?}", policy.pool);
  const std::uint32_t slots = members_.size().slots;
  switch (wait.cause) {
    case wire::WaitCause::pool_share:
      if (wait.pool_slots == 0) {
        return fmt::format("no executor is free: {} gets its share as the tasks of others end",
                           pool);
      }
      return fmt::format("{} has its share, {} of {} slots, and others have the rest", pool,
                         wait.pool_slots, slots);
    case wire::WaitCause::earlier_stages:
      return fmt::format("no executor is free: other jobs of {} have all of its share", pool);
    case wire::WaitCause::core_limit:
      return fmt::format("waiting for cores: spark.cores.max allows its application {}",
                         policy.max_cores);
    case wire::WaitCause::resources:
      return fmt::format("stage {} waits for {}, which no executor has free", node.describe(),
                         describe_needs(wire::needs_of(policy)));
    case wire::WaitCause::gang:
      return fmt::format("stage {} is a barrier stage, and waits for room for {} tasks at once",
                         node.describe(), node.partitions);
  }
  return {};
}

}  // namespace relight::planner
