#include "metrics.hpp"

#include "relight/bus/metrics.hpp"

namespace relight::executor {

Metrics::Metrics(metrics::Registry& registry, const Resources& resources) {
  bus::add_traffic_metrics(registry);
  registry.before_scrape([this] {
    const std::scoped_lock lock{mutex_};
    scraped_ = published_;
  });
  const std::string prefix = "relight_executor_";
  const auto fixed = [&](const char* name, const char* help, std::uint64_t value) {
    registry.gauge(prefix + name, help).set(static_cast<double>(value));
  };
  const auto gauge = [&](const char* name, const char* help, const std::uint64_t& value) {
    registry.before_scrape([&value, metric = registry.gauge(prefix + name, help)] {
      metric.set(static_cast<double>(value));
    });
  };
  const auto total = [&](const char* name, const char* help, const std::uint64_t& value) {
    registry.before_scrape([&value, metric = registry.counter(prefix + name, help)] {
      metric.raise_to(static_cast<double>(value));
    });
  };
  fixed("slots", "Tasks that can run at once.", resources.slots);
  fixed("slot_memory_bytes", "What a task may hold before it spills.", resources.slot_memory);
  fixed("disk_budget_bytes", "What all blocks may take.", resources.disk_budget);

  const Counters& core = scraped_.core;
  gauge("busy_slots", "Slots that have a task.", core.busy_slots);
  gauge("tasks", "Tasks that are running or queued.", core.tasks);
  gauge("apps", "Applications that were started here and have not ended.", core.apps);
  gauge("blocks", "Map outputs, cached partitions and large results.", core.blocks);
  gauge("disk_bytes", "The size of all blocks.", core.block_bytes);
  gauge("cached_bytes", "The size of the cached partitions.", core.cached_bytes);
  gauge("block_memory_bytes", "Small blocks that are held in memory.", scraped_.block_memory_bytes);
  gauge("draining", "1 once the executor was told to stop.", scraped_.draining);
  total("blocks_evicted_total", "Blocks that went to make room.", core.blocks_evicted);
  total("shuffle_read_bytes_total", "Shuffle data that tasks read.", core.shuffle_read_bytes);
  total("shuffle_written_bytes_total", "Map output that tasks wrote.", core.shuffle_written_bytes);
  total("spilled_bytes_total", "What tasks spilled to disk.", core.spilled_bytes);

  const Workers::Counters& workers = scraped_.workers;
  gauge("workers", "Worker processes, busy or idle.", workers.processes);
  gauge("worker_memory_bytes", "The heap of all workers.", workers.heap_bytes);
  total("workers_started_total", "Worker processes that were started.", workers.started);
  total("out_of_memory_total", "Workers that were stopped for their memory.",
        workers.stopped_for_memory);
}

void Metrics::publish(const Snapshot& snapshot) {
  const std::scoped_lock lock{mutex_};
  published_ = snapshot;
}

}  // namespace relight::executor
