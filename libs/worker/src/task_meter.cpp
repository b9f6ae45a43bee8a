#include "task_meter.hpp"

namespace relight::worker {
namespace {

/// Only this thread writes, so no update needs a locked instruction.
template <class Value>
void show(std::atomic<Value>& gauge, std::type_identity_t<Value> value) {
  gauge.store(value, std::memory_order_release);
}

std::uint64_t nanoseconds_of(Time time) {
  return std::chrono::nanoseconds{time.time_since_epoch()}.count();
}

}  // namespace

TaskMeter::TaskMeter(Gauges& gauges, const Task& task, Time start) : gauges_(gauges), task_(task) {
  show(gauges.started_ns, nanoseconds_of(start));
  show(gauges.activity_since_ns, nanoseconds_of(start));
  for (Gauges::Gauge& spent : gauges.spent_ns) show(spent, 0);
  show(gauges.input_bytes, 0);
  show(gauges.shuffle_read_bytes, 0);
  show(gauges.spilled_bytes, 0);
  show(gauges.task, task.id());
  current = this;
}

TaskMeter::~TaskMeter() {
  current = nullptr;
  show(gauges_.task, 0);
}

Activity TaskMeter::switch_to(Activity next) noexcept {
  const Activity ended = gauges_.activity;
  const std::uint64_t now = nanoseconds_of(Clock::now());
  const std::uint64_t since = gauges_.activity_since_ns;
  Gauges::Gauge& spent = gauges_.spent_ns[static_cast<std::size_t>(ended)];
  show(gauges_.activity_since_ns, now);
  show(spent, spent + (now - since));
  show(gauges_.activity, next);
  show(gauges_.input_bytes, task_.input_bytes);
  show(gauges_.spilled_bytes, task_.spilled_bytes);
  has_switched_ = true;
  return ended;
}

std::vector<std::uint64_t> TaskMeter::spent_us() const {
  if (!has_switched_) return {};
  std::vector<std::uint64_t> micros(activity_count);
  for (std::size_t i = 0; i < activity_count; ++i) micros[i] = gauges_.spent_ns[i] / 1000;
  return micros;
}

}  // namespace relight::worker
