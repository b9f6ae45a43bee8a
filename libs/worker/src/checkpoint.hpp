#pragma once

#include <functional>
#include <memory>
#include <string>

#include "relight/wire/worker.hpp"
#include "relight/worker/task.hpp"

/// The parts of a dataset checkpoint, as schemas/common.fbs describes them.
namespace relight::worker {

/// Throws a FatalError if the part is not what was written.
std::unique_ptr<Input> read_checkpoint(Task& task, const wire::CheckpointPartT& part);

/// Stores the chunks that `produce` writes: in a new file in `folder`, or in `result` itself if
/// that is empty.
void write_checkpoint(Task& task, const std::string& folder,
                      const std::function<void(Output&)>& produce, Output& result);

}  // namespace relight::worker
