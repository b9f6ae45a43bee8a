#include "web/shown_stage.hpp"

#include <algorithm>

namespace relight::planner::web {
namespace {

constexpr double min_hot_share = 0.05;
constexpr std::size_t max_shown_keys = 5;

/// A job that skips a stage has no measures of it, but an earlier one may. Null if none has.
const wire::StageRecordT* find_measured(const History& history, const JobHistory& job, NodeId id) {
  const auto measured_by = [id](const JobHistory& one) {
    const StageSummary* stage = lookup(one.stages, id);
    return stage != nullptr && (*stage)->succeeded > 0 ? stage->get() : nullptr;
  };
  const wire::StageRecordT* found = measured_by(job);
  const AppId app = job.record.app;
  for (auto other = history.jobs().lower_bound({app, 0});
       found == nullptr && other != history.jobs().end() && other->first.app == app; ++other) {
    found = measured_by(other->second);
  }
  return found;
}

double ratio(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

ShownStage::ShownStage(const History& history, const JobHistory& job,
                       const wire::StageRecordT& summary, std::uint64_t now)
    : record(summary), now_us(now), state(summary.state) {
  if (state != wire::StageState::running && state != wire::StageState::waiting) {
    ended_us = std::max(record.started_us, record.ended_us);
  } else if (job.state() == wire::JobOutcome::interrupted) {
    state = wire::StageState::stopped;
    ended_us = record.started_us != 0 ? job.record.ended_us : 0;
  } else {
    running = history.live().of_stage({job.record.app, record.node});
  }
  if (record.started_us == 0) return;

  std::vector<const wire::StageRecordT*> parents;
  for (const NodeId id : record.parents) {
    const wire::StageRecordT* parent = find_measured(history, job, id);
    if (parent == nullptr) continue;
    parents.push_back(parent);
    shuffle_bytes += parent->total.shuffle_written_bytes();
    knows_keys |= parent->shuffled_records > 0;
  }
  for (const wire::StageRecordT* parent : parents) {
    for (const wire::HotKeyT& key : parent->hot_keys) {
      const double share = ratio(key.records, parent->shuffled_records);
      const double weight = share * ratio(parent->total.shuffle_written_bytes(), shuffle_bytes);
      // A key is not hot if it fits into an even partition.
      if (weight >= min_hot_share && weight * record.tasks > 1)
        hot_keys.push_back({key.text, parent->node, share, weight});
    }
  }
  std::ranges::sort(hot_keys, std::greater{}, &KeyShare::weight);
  hot_keys.resize(std::min(hot_keys.size(), max_shown_keys));
}

}  // namespace relight::planner::web
