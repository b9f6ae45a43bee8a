#pragma once

#include "relight/bus/network.hpp"
#include "relight/metrics/registry.hpp"

namespace relight::bus {

/// Shows traffic() as the relight_bus_* metrics. Inline, so that only services link the registry.
inline void add_traffic_metrics(metrics::Registry& registry) {
  const auto total = [&](const std::atomic<std::uint64_t>& count, const std::string& name,
                         const char* help, const metrics::Labels& labels) {
    registry.before_scrape(
        [&count, counter = registry.counter("relight_bus_" + name, help, labels)] {
          counter.raise_to(static_cast<double>(count));
        });
  };
  const Traffic& all = traffic();
  const char* frames = "Frames and signals on all links.";
  total(all.frames_sent, "frames_total", frames, {{"direction", "sent"}});
  total(all.frames_received, "frames_total", frames, {{"direction", "received"}});
  const char* bytes = "Bytes on all links, before encryption.";
  total(all.bytes_sent, "bytes_total", bytes, {{"direction", "sent"}});
  total(all.bytes_received, "bytes_total", bytes, {{"direction", "received"}});
  const char* failures =
      "Peers that were refused at the start, dropped for a fault, or fell silent.";
  total(all.handshakes_refused, "peer_failures_total", failures, {{"cause", "refused"}});
  total(all.peers_dropped, "peer_failures_total", failures, {{"cause", "dropped"}});
  total(all.peers_timed_out, "peer_failures_total", failures, {{"cause", "timeout"}});
  registry.before_scrape([&all, open = registry.gauge("relight_bus_sessions", "Open sessions.")] {
    const std::uint64_t ended = all.sessions_ended;
    open.set(static_cast<double>(all.sessions_opened - ended));
  });
}

}  // namespace relight::bus
