#pragma once

#include <variant>

#include "relight/wire/codec.hpp"
#include "relight/wire/executor_generated.h"

namespace relight::wire {

using FromExecutor = std::variant<ExecutorHelloT, InventoryT, TasksEndedT, BlocksCopiedT,
                                  BlocksGoneT, ExecutorLoadT, DrainingT, TaskOutputT, NodePinnedT,
                                  BarrierReachedT, TasksInProgressT, StackTakenT>;
using ToExecutor = std::variant<TakeInventoryT, StartAppT, EndAppT, LaunchTasksT, RecallTasksT,
                                ForgetSetsT, StopStageT, DropNodesT, DropBlocksT, CopyBlocksT,
                                DrainedT, PeerChangedT, PinNodeT, BarrierPassedT, TakeStackT>;

/// Puts a frame's payload, if it has one, where it belongs: in LaunchTasks.plan.
inline void attach_plan(std::vector<ToExecutor>& frame, std::string_view payload) {
  if (payload.empty()) return;
  auto* launch = frame.empty() ? nullptr : std::get_if<LaunchTasksT>(&frame.front());
  if (launch == nullptr) throw Malformed("a plan without tasks");
  launch->plan = payload;
}

}  // namespace relight::wire
