#pragma once

#include "planner/planner.hpp"
#include "relight/replica/core_metrics.hpp"

namespace relight::planner {

struct Metrics {
  explicit Metrics(metrics::Registry& registry);

  replica::CoreMetrics<Counters> core;
  metrics::Gauge dispatcher_up;
  metrics::Gauge unwritten_bytes;
};

}  // namespace relight::planner
