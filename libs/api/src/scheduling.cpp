#include "relight/api/ops/scheduling.hpp"

#include "application.hpp"

namespace relight {

std::vector<BarrierTaskInfo> BarrierTaskContext::task_infos() const {
  std::vector<BarrierTaskInfo> infos;
  for (std::string& address : task_->grant().gang) infos.push_back({std::move(address)});
  return infos;
}

namespace detail {

LineagePtr in_barrier_stage(const Lineage& parent, Call call) {
  LineagePtr marked = narrow(parent, call, Keys::kept).finish(make_code(&forward_records));
  marked->application->session().set_barrier(marked->node);
  return marked;
}

LineagePtr with_resources(const Lineage& parent, Call call, const TaskResources& resources) {
  LineagePtr marked = narrow(parent, call, Keys::kept).finish(make_code(&forward_records));
  marked->application->session().set_resources(marked->node, resources);
  return marked;
}

}  // namespace detail
}  // namespace relight
