#pragma once

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "executor/catalogue.hpp"
#include "executor/executor.hpp"

namespace relight::executor {

/// The messages that await the next flush. Outcomes of one set share a message of bounded size.
class Reports {
 public:
  explicit Reports(ExecutorId self) : self_(self) {}

  void add(wire::FromExecutor message) { messages_.push_back(std::move(message)); }
  void add_outcome(const TaskSet& set, wire::OutcomeT outcome);
  std::vector<wire::FromExecutor> take() { return std::exchange(messages_, {}); }

 private:
  ExecutorId self_;
  std::vector<wire::FromExecutor> messages_;
  std::uint64_t last_message_bytes_ = 0;
};

/// The successes of result tasks, which a new planner gets instead of computing them again.
class KeptResults {
 public:
  explicit KeptResults(std::uint64_t budget) : budget_(budget) {}

  /// Once the budget is spent, it keeps only results that are blocks: nothing else would tell a new
  /// dispatcher or planner that those have to be dropped.
  void keep(const TaskSet& set, const wire::OutcomeT& outcome);
  void drop_stage(const NodeKey& stage);
  void drop_app(AppId app);
  std::uint64_t count() const;

  /// Reports all that is here and in `catalogue`, and `apps`.
  void take_inventory(wire::InventoryT header, const Catalogue& catalogue, std::set<AppId> apps,
                      Reports& reports) const;

 private:
  struct Kept {
    TaskSetId set = 0;
    wire::Task task;
    wire::TaskMetrics metrics;
    wire::ResultT result;
  };
  struct Stage {
    std::deque<Kept> results;
    std::uint64_t bytes = 0;
  };

  std::map<NodeKey, Stage> stages_;
  std::uint64_t budget_;
  std::uint64_t bytes_ = 0;
};

}  // namespace relight::executor
