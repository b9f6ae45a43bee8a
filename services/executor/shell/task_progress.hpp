#pragma once

#include "relight/core/units.hpp"
#include "relight/wire/executor.hpp"
#include "relight/worker/gauges.hpp"

namespace relight::executor {

/// The id, the activity and the measures of the task that the gauges show. The id is zero if they
/// show none.
wire::TaskProgressT read_gauges(const worker::Gauges& gauges);

/// The same for a task that has had its slot since `since`, and has no worker yet.
wire::TaskProgressT starting_since(Time since);

}  // namespace relight::executor
