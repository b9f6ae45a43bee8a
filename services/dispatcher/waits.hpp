#pragma once

#include "dispatcher/stage.hpp"
#include "relight/wire/dispatch.hpp"

namespace relight::dispatcher {

/// Says why the ready stages have tasks that are not launched. A stage that fills the cluster by
/// itself is not listed. No placement depends on this.
wire::StagesWaitingT explain_waits(const Pools& pools, const ExecutorTable& executors);

}  // namespace relight::dispatcher
