#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "relight/metrics/registry.hpp"

namespace relight::replica {

/// Shows the fields of a core's `Counters` as metrics. A core counts from zero in each term, but
/// the process's totals go on.
template <class Counters>
class CoreMetrics {
 public:
  using Field = std::uint64_t Counters::*;

  CoreMetrics(metrics::Registry& registry, std::string prefix)
      : registry_(registry), prefix_(std::move(prefix)) {}

  void gauge(Field field, const std::string& name, const std::string& help,
             const metrics::Labels& labels = {}) {
    gauges_.emplace_back(field, registry_.gauge(prefix_ + name, help, labels));
  }
  void total(Field field, const std::string& name, const std::string& help,
             const metrics::Labels& labels = {}) {
    totals_.emplace_back(field, registry_.counter(prefix_ + name, help, labels));
  }

  void publish(const Counters& now) {
    for (const auto& [field, gauge] : gauges_) gauge.set(static_cast<double>(now.*field));
    for (const auto& [field, total] : totals_) {
      total.add(static_cast<double>(now.*field - before_.*field));
    }
    before_ = now;
  }

  void end_term(const Counters& last) {
    publish(last);
    before_ = {};
    publish({});
  }

 private:
  metrics::Registry& registry_;
  std::string prefix_;
  std::vector<std::pair<Field, metrics::Gauge>> gauges_;
  std::vector<std::pair<Field, metrics::Counter>> totals_;
  Counters before_{};
};

}  // namespace relight::replica
