#pragma once

#include <variant>

#include "relight/wire/codec.hpp"
#include "relight/wire/worker_generated.h"

namespace relight::wire {

using ToWorker = std::variant<SetUpWorkerT, RunTasksT, OutputTakenT, FetchedT, BlobFetchedT>;
using FromWorker = std::variant<WorkerReadyT, FinishedT, RingT, PrintedT, FetchT, FetchBlobT>;

}  // namespace relight::wire
