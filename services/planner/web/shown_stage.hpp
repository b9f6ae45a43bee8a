#pragma once

#include <string>
#include <vector>

#include "planner/history.hpp"

namespace relight::planner::web {

/// A hot key of a shuffle that a stage reads.
struct KeyShare {
  /// Empty if it cannot be shown.
  std::string text;
  /// The stage that wrote the shuffle, and the key's share of its records.
  NodeId parent = 0;
  double share = 0;
  /// Its share of all the bytes that the stage reads, if records of one shuffle are of one size.
  double weight = 0;
};

/// All that is known of one stage of a job, at one moment.
struct ShownStage {
  ShownStage(const History& history, const JobHistory& job, const wire::StageRecordT& summary,
             std::uint64_t now);

  const wire::StageRecordT& record;
  std::uint64_t now_us;
  wire::StageState state;
  /// Zero if it has not ended.
  std::uint64_t ended_us = 0;
  /// The one that has run longest comes first.
  std::vector<const RunningTask*> running;
  /// The heaviest comes first.
  std::vector<KeyShare> hot_keys;
  /// What its parents have written, and whether their keys were sampled.
  std::uint64_t shuffle_bytes = 0;
  bool knows_keys = false;
};

}  // namespace relight::planner::web
