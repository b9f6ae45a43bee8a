#pragma once

#include <variant>

#include "relight/wire/codec.hpp"
#include "relight/wire/worker_generated.h"

namespace relight::wire {

using ToWorker = std::variant<SetUpWorkerT, RunTasksT, OutputTakenT, FetchedT, ArrivedT,
                              DiskReservedT, BlobFetchedT, BarrierPassedT>;
using FromWorker =
    std::variant<WorkerReadyT, FinishedT, RingT, PrintedT, FetchT, AwaitStreamT, ReleaseFetchT,
                 FetchBlobT, ReleaseBlobsT, ReserveDiskT, BarrierReachedT>;

}  // namespace relight::wire
