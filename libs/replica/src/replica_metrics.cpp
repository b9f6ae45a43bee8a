#include "relight/bus/metrics.hpp"
#include "relight/replica/replica.hpp"

namespace relight::replica {

void Replica::add_metrics() {
  metrics::Registry& registry = service_.registry();
  const metrics::Labels role{{"role", role_}};
  const auto leads = registry.gauge("relight_leader", "1 if this replica is the leader.", role);
  const auto epoch = registry.gauge("relight_leader_epoch", "The leader's epoch, or 0.", role);
  const auto terms = registry.counter("relight_leader_terms_total",
                                      "Times that this process has become the leader.", role);
  const auto redis_up = registry.gauge("relight_redis_up", "1 if Redis answers this process.");
  const auto commands = registry.counter("relight_redis_commands_total", "Commands sent to Redis.");
  const auto errors = registry.counter("relight_redis_errors_total", "Calls to Redis that failed.");

  registry.before_scrape([=, this] {
    const state::RedisTraffic traffic = state::redis_traffic();
    commands.raise_to(static_cast<double>(traffic.commands));
    errors.raise_to(static_cast<double>(traffic.errors));
    call([&](Term* term) {
      leads.set(leader_.self ? 1 : 0);
      epoch.set(static_cast<double>(leader_.epoch));
      terms.raise_to(static_cast<double>(terms_led_));
      redis_up.set(lease_->redis_reachable() ? 1 : 0);
      if (term != nullptr) term->publish_metrics();
    });
  });
  bus::add_traffic_metrics(registry);
}

}  // namespace relight::replica
