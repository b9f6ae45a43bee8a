#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "relight/core/ids.hpp"

namespace relight::dispatcher {

/// A task's place in its set.
using TaskIndex = std::uint32_t;

/// The tasks of one set that wait, by the executor they prefer. A task stays listed when it is
/// adopted or finishes elsewhere, so whoever takes one checks that it still waits.
class TaskQueue {
 public:
  void push(TaskIndex task) { anywhere_.push_back(task); }
  void push_front(TaskIndex task) { anywhere_.push_front(task); }
  void push_local(TaskIndex task, ExecutorId executor, const std::string& host);
  /// The tasks that prefer `executor` prefer none from now on.
  void forget_preference(ExecutorId executor);

  std::optional<TaskIndex> take();
  std::optional<TaskIndex> take_local(ExecutorId executor);
  /// An executor that tasks wait for, on `host` if there is one.
  std::optional<ExecutorId> find_awaited(const std::string& host);

  bool has_unplaced() const { return !anywhere_.empty(); }
  std::size_t awaited_count() const { return local_.size(); }
  std::vector<ExecutorId> awaited() const;
  std::size_t waiting_for(ExecutorId executor) const;
  /// Every listed task. Slow.
  std::vector<TaskIndex> all() const;

 private:
  struct Local {
    std::vector<TaskIndex> tasks;
    std::size_t next = 0;
  };

  std::optional<ExecutorId> rotate(std::deque<ExecutorId>& executors);

  std::deque<TaskIndex> anywhere_;
  boost::unordered_flat_map<ExecutorId, Local> local_;
  /// These two may still name executors that no task waits for any more.
  std::deque<ExecutorId> awaited_;
  boost::unordered_flat_map<std::string, std::deque<ExecutorId>> awaited_by_host_;
};

}  // namespace relight::dispatcher
