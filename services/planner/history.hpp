#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "planner/planner.hpp"
#include "relight/wire/records.hpp"

/// What people are shown of running and recent work. No decision of the planner depends on it.
namespace relight::planner {

/// Jobs that need a stage at the same time share its summary.
using StageSummary = std::shared_ptr<wire::StageRecordT>;

struct JobHistory {
  /// Its `stages` are filled in only to write it.
  wire::JobRecordT record;
  std::map<NodeId, StageSummary> stages;
  /// Roughly, once it has ended.
  std::size_t bytes = 0;
  bool in_redis = false;
};

struct AppHistory {
  /// Its `output` is filled in only to write it.
  wire::AppRecordT record;
  std::deque<wire::TaskOutputT> output;
  std::size_t output_bytes = 0;
};

struct History {
  /// What the wall clock read at the takeover.
  std::uint64_t takeover_us = 0;
  std::map<NodeKey, JobHistory> jobs;
  std::map<AppId, AppHistory> apps;

  /// Those that have ended, oldest first. Failures have a queue of their own, so that a burst of
  /// quick jobs does not push them out.
  std::deque<NodeKey> ended_jobs;
  std::deque<NodeKey> failed_jobs;
  std::size_t ended_bytes = 0;
  std::deque<AppId> ended_apps;

  std::set<NodeKey> jobs_to_write;
  std::set<AppId> apps_to_write;
  /// The more there was to write, the longer the pause before the next writes.
  Time next_write;
};

/// Adds a task set or ended tasks to a summary, in constant time and bounded space.
void summarise_set(wire::StageRecordT& stage, std::uint64_t now_us, Partition tasks,
                   const std::string& reason);
void summarise_tasks(wire::StageRecordT& stage, std::uint64_t now_us,
                     const wire::TasksEndedT& report);
std::size_t summary_bytes(const wire::StageRecordT& stage);

}  // namespace relight::planner
