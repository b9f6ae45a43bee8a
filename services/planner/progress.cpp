// The part of an Application that tells its driver how far each job is, why it waits, and how
// its steps have run.

#include "planner/application.hpp"
#include "planner/stage_needs.hpp"
#include "relight/wire/size.hpp"
#include "relight/wire/step_reports.hpp"

namespace relight::planner {
namespace {

/// Jobs that end sooner get no report.
constexpr Duration min_reported_age = std::chrono::milliseconds{500};
constexpr std::size_t max_stages_shown = 8;

}  // namespace

std::uint64_t Application::outstanding_tasks() const {
  std::uint64_t tasks = 0;
  for (const auto& [id, stage] : scheduler_.stages()) {
    if (scheduler_.has_live_set(id)) tasks += scheduler_.missing_tasks(id);
  }
  return tasks;
}

void Application::report_progress(std::uint64_t outstanding) const {
  if (phase_ == AppPhase::disconnected || phase_ == AppPhase::restating) return;
  for (const auto& [id, job] : scheduler_.jobs()) {
    if (job.failure || env_.now() - job.submitted < min_reported_age) continue;
    wire::JobProgressT progress = progress_of(job, outstanding);
    history_.job_progressed({info_.id, id}, progress);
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

wire::JobProgressT Application::progress_of(const Job& job, std::uint64_t outstanding) const {
  wire::JobProgressT progress{.node = job.node};
  std::uint64_t of_other_jobs = outstanding;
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
    of_other_jobs -= missing;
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
  } else if (progress.unmet_stage == 0 && progress.done == 0 && of_other_jobs >= slots) {
    progress.notice = fmt::format("no executor is free: other jobs have {} tasks for {} slots",
                                  of_other_jobs, slots);
  }
  return progress;
}

}  // namespace relight::planner
