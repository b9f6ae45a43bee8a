#include "relight/metrics/registry.hpp"

#include <mutex>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace relight::metrics {

void Counter::add(double amount) const { counter_->Increment(amount); }
void Counter::raise_to(double total) const { counter_->Increment(total - counter_->Value()); }

void Gauge::set(double value) const { gauge_->Set(value); }

void Histogram::observe(double value) const { histogram_->Observe(value); }

std::vector<double> seconds_buckets() {
  return {0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600};
}

struct Registry::State {
  prometheus::Registry registry;
  std::mutex scraping;
  std::vector<std::function<void()>> refreshers;
};

Registry::Registry() : state_(std::make_unique<State>()) {}
Registry::~Registry() = default;

Counter Registry::counter(const std::string& name, const std::string& help, const Labels& labels) {
  return Counter{
      prometheus::BuildCounter().Name(name).Help(help).Register(state_->registry).Add(labels)};
}

Gauge Registry::gauge(const std::string& name, const std::string& help, const Labels& labels) {
  return Gauge{
      prometheus::BuildGauge().Name(name).Help(help).Register(state_->registry).Add(labels)};
}

Histogram Registry::histogram(const std::string& name, const std::string& help,
                              const std::vector<double>& bounds, const Labels& labels) {
  auto& family = prometheus::BuildHistogram().Name(name).Help(help).Register(state_->registry);
  return Histogram{family.Add(labels, bounds)};
}

void Registry::before_scrape(std::function<void()> refresh) {
  const std::lock_guard lock(state_->scraping);
  state_->refreshers.push_back(std::move(refresh));
}

std::string Registry::scrape() {
  const std::lock_guard lock(state_->scraping);
  for (const auto& refresh : state_->refreshers) refresh();
  return prometheus::TextSerializer{}.Serialize(state_->registry.Collect());
}

}  // namespace relight::metrics
