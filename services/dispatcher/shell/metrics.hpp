#pragma once

#include "dispatcher/dispatcher.hpp"
#include "relight/replica/core_metrics.hpp"

namespace relight::dispatcher {

struct Metrics {
  explicit Metrics(metrics::Registry& registry);

  replica::CoreMetrics<Counters> core;
  metrics::Histogram task_time;
  metrics::Histogram scheduling_delay;
};

}  // namespace relight::dispatcher
