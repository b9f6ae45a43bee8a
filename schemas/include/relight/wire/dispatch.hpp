#pragma once

#include <variant>

#include "relight/wire/codec.hpp"
#include "relight/wire/dispatch_generated.h"

namespace relight::wire {

using ToDispatcher =
    std::variant<PlannerHelloT, StartAppT, EndAppT, SubmitTaskSetT, StopStageT, DropNodesT,
                 DropBlocksT, CopyBlocksT, DrainedT, PinNodeT, TakeStackT>;
using FromDispatcher =
    std::variant<RosterT, ExecutorJoinedT, ExecutorLostT, DrainingT, ExecutorIdleT, InventoryT,
                 TasksEndedT, TaskSetEndedT, BlocksCopiedT, BlocksGoneT, ExecutorLoadT, TaskOutputT,
                 NodePinnedT, TasksInProgressT, StackTakenT, StagesWaitingT>;

}  // namespace relight::wire
