#pragma once

#include "relight/client/task_resources.hpp"
#include "relight/wire/driver.hpp"

namespace relight::client {

/// Throws an Error that names a bad amount.
wire::NeedsT needs_from(const TaskResources& resources);

}  // namespace relight::client
