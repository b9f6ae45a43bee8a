#pragma once

#include "relight/metrics/registry.hpp"

namespace relight::metrics {

/// Adds the `process_*` series that Prometheus's own clients export.
void add_process_metrics(Registry& registry);

}  // namespace relight::metrics
