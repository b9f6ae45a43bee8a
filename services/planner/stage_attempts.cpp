#include "planner/stage_attempts.hpp"

#include <algorithm>

namespace relight::planner {

void StageAttempts::submitted(TaskSetId set, Plan plan) {
  tasks_ = Tasks::live;
  sets_.emplace_back(set, plan.planned_at);
  plan_ = std::move(plan);
  outcome_ = Outcome::pending;
  error_.clear();
}

void StageAttempts::set_ended(bool complete) {
  tasks_ = Tasks::zombie;
  if (!complete) outcome_ = std::max(outcome_, Outcome::incomplete);
}

void StageAttempts::dispatcher_changed() {
  if (!live()) return;
  tasks_ = Tasks::zombie;
  error_ = "the dispatcher changed";
}

std::optional<Tick> StageAttempts::planned_at(TaskSetId set) const {
  const auto found = std::find_if(sets_.rbegin(), sets_.rend(),
                                  [&](const auto& entry) { return entry.first == set; });
  return found == sets_.rend() ? std::nullopt : std::optional{found->second};
}

void StageAttempts::add_facts(TaskSetId set, FetchFacts& facts) const {
  facts.planned_at = planned_at(set).value_or(facts.planned_at);
  facts.first_failure_at = first_failure_at_;
  facts.holder_failed_before = failed_holders_.contains(facts.asked);
}

void StageAttempts::fetch_failed(const FetchFacts& facts, Tick now, const std::string& why) {
  const bool charged = is_charged(judge_fetch(facts));
  outcome_ = std::max(outcome_, charged ? Outcome::failed : Outcome::interrupted);
  if (charged) error_ = why;
  if (blocks_to_discard(facts) == Discard::nothing) return;
  if (first_failure_at_ == 0) first_failure_at_ = now;
  if (facts.recomputable) failed_holders_.insert(facts.asked);
}

void StageAttempts::stage_finished() {
  outcome_ = Outcome::pending;
  error_.clear();
  counts_.consecutive_failures = 0;
  first_failure_at_ = 0;
  failed_holders_.clear();
}

std::optional<std::string> StageAttempts::prepare_next(Partition missing, bool lost_output,
                                                       std::string outdated,
                                                       const Settings& settings) {
  // With a plan that still fits, a set ends incomplete only if its output was refused.
  const bool refused = outcome_ == Outcome::incomplete && outdated.empty();
  was_refused_ = refused;
  reason_ = error_.empty() ? std::move(outdated) : error_;
  if (reason_.empty() && refused) reason_ = "tasks read data that has since been replaced";
  if (reason_.empty() && outcome_ == Outcome::interrupted) reason_ = "its input had moved";
  counts_ = count_attempt(counts_, {.tasks = plan_.tasks,
                                    .missing = missing,
                                    .failed = refused || outcome_ == Outcome::failed,
                                    .lost_output = lost_output});
  switch (judge_retry(counts_, settings)) {
    case RetryVerdict::too_many_failures:
      return fmt::format("failed {} times in a row: {}", counts_.consecutive_failures, reason_);
    case RetryVerdict::too_many_restarts:
      return fmt::format("had to start over {} times, last because {}", counts_.restarts, reason_);
    case RetryVerdict::retry:
      break;
  }
  return std::nullopt;
}

}  // namespace relight::planner
