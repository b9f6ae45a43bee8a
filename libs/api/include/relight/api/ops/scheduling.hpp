#pragma once

#include <string>
#include <vector>

#include "relight/api/dataset.hpp"
#include "relight/api/lineage.hpp"

namespace relight {

struct BarrierTaskInfo {
  /// "HOST:PORT" of the task's executor.
  std::string address;
};

/// A task of a barrier stage; see Dataset::barrier(). Every task of the stage must call barrier()
/// and all_gather() equally often, or the job fails.
class BarrierTaskContext : public TaskContext {
 public:
  explicit BarrierTaskContext(worker::Task& task) : TaskContext(task), task_(&task) {}

  /// Waits until all tasks of the stage have come here.
  void barrier() const { all_gather({}); }
  /// The same, and returns the `message` of each task, in the order of their partitions.
  std::vector<std::string> all_gather(std::string message) const {
    return task_->all_gather(std::move(message));
  }
  /// One for each task of the stage, in the order of their partitions.
  std::vector<BarrierTaskInfo> task_infos() const;

 private:
  worker::Task* task_;
};

/// As this_task(). Throws a FatalError outside a barrier stage.
BarrierTaskContext this_barrier_task();

namespace detail {

LineagePtr in_barrier_stage(const Lineage& parent, Call call);
LineagePtr with_resources(const Lineage& parent, Call call, const TaskResources& resources);

}  // namespace detail

template <class T>
Dataset<T> Dataset<T>::barrier(Site site) const {
  return Dataset<T>(detail::in_barrier_stage(*lineage_, {"barrier", site}));
}

template <class T>
Dataset<T> Dataset<T>::with_resources(const TaskResources& resources, Site site) const {
  return Dataset<T>(detail::with_resources(*lineage_, {"with_resources", site}, resources));
}

}  // namespace relight
