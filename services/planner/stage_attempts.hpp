#pragma once

#include <set>

#include "planner/verdicts.hpp"

namespace relight::planner {

/// The attempts at one stage. Each is one task set.
class StageAttempts {
 public:
  /// What the dispatcher may have of the stage.
  enum class Tasks : std::uint8_t {
    none,    ///< Until the first submitted(), and after stop().
    live,    ///< From submitted(): the latest set launches tasks.
    zombie,  ///< From set_ended() or dispatcher_changed(): none starts, but some may still run.
  };

  /// What the latest set was planned from.
  struct Plan {
    Tick planned_at = 0;
    Partition tasks = 0;
    /// The nodes that it reads, and the executors that it names for them.
    std::vector<NodeId> inputs;
    std::vector<ExecutorId> holders;
    /// The cached nodes that its gang computes, if it is a barrier stage.
    std::vector<NodeId> cached_by_gang;
  };

  void submitted(TaskSetId set, Plan plan);
  /// The live set has ended. `complete` says whether the stage has all its partitions.
  void set_ended(bool complete);
  void dispatcher_changed();
  /// Returns what there was to stop.
  Tasks stop() { return std::exchange(tasks_, Tasks::none); }

  /// Fills in what the stage's own past says about a failed fetch of a task of `set`.
  void add_facts(TaskSetId set, FetchFacts& facts) const;
  void fetch_failed(const FetchFacts& facts, Tick now, const std::string& why);
  void results_recalled() { outcome_ = Outcome::failed; }
  /// The stage has all its partitions, so its run of failures is over.
  void stage_finished();

  /// Counts the latest attempt, which is about to be replaced, and sets reason(). `outdated` says
  /// why its plan no longer fits, or is empty. Returns an error if the stage must give up.
  std::optional<std::string> prepare_next(Partition missing, bool lost_output, std::string outdated,
                                          const Settings& settings);

  /// Whether the latest attempt has ended without its output, as the one before it did whose plan
  /// still fitted.
  bool is_refused_again() const { return outcome_ == Outcome::incomplete && was_refused_; }
  bool live() const { return tasks_ == Tasks::live; }
  bool is_live(TaskSetId set) const { return live() && sets_.back().first == set; }
  std::uint32_t count() const { return sets_.size(); }
  const Plan& plan() const { return plan_; }
  /// Empty for a set that is not one of these attempts.
  std::optional<Tick> planned_at(TaskSetId set) const;
  /// Why the latest attempt repeats work; empty if it does not.
  const std::string& reason() const { return reason_; }

 private:
  /// The worst that has happened to the latest attempt. It only rises until the next one.
  enum class Outcome : std::uint8_t {
    pending,
    incomplete,   ///< Its set ended, and the stage still lacks partitions.
    interrupted,  ///< A fetch failed in a way that is not charged.
    failed,       ///< A fetch failure was charged, or its results were recalled.
  };

  Tasks tasks_ = Tasks::none;
  std::vector<std::pair<TaskSetId, Tick>> sets_;
  Plan plan_;
  Outcome outcome_ = Outcome::pending;
  /// What went wrong with the latest attempt, if that is known.
  std::string error_;
  std::string reason_;
  bool was_refused_ = false;
  RetryCounts counts_;
  Tick first_failure_at_ = 0;
  std::set<ExecutorId> failed_holders_;
};

}  // namespace relight::planner
