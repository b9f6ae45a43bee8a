#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "relight/core/activity.hpp"

namespace relight::worker {

/// What a worker shows of its running task, in its mailbox. The executor may look at any time, and
/// so may see some values from before an update and some from after it.
struct Gauges {
  using Gauge = std::atomic<std::uint64_t>;

  /// Zero between tasks.
  Gauge task;
  /// By the steady clock, in nanoseconds: when the task began, and when its activity did.
  Gauge started_ns;
  Gauge activity_since_ns;
  std::atomic<Activity> activity;
  /// Without the present activity's time.
  std::array<Gauge, activity_count> spent_ns;

  Gauge input_bytes;
  Gauge shuffle_read_bytes;
  Gauge spilled_bytes;

  /// The address of the worker's PythonLayout; zero in C++.
  Gauge python_layout;
};

}  // namespace relight::worker
