#include "task_progress.hpp"

#include <algorithm>

namespace relight::executor {
namespace {

std::uint64_t wall_clock_before(std::uint64_t micros) {
  return to_micros(std::chrono::system_clock::now().time_since_epoch()) - micros;
}

}  // namespace

wire::TaskProgressT read_gauges(const worker::Gauges& gauges) {
  const TaskId task = gauges.task;
  const std::uint64_t now_us = to_micros(Clock::now().time_since_epoch());
  const auto micros_since = [&](std::uint64_t nanos) {
    return now_us - std::min(now_us, nanos / 1000);
  };
  const auto activity = static_cast<std::uint8_t>(gauges.activity.load());
  const std::uint64_t duration = micros_since(gauges.started_ns);
  wire::TaskProgressT progress{
      .task = task,
      .activity = activity,
      .metrics = {wall_clock_before(duration), duration, gauges.input_bytes,
                  gauges.shuffle_read_bytes, 0, gauges.spilled_bytes}};
  for (const auto& spent : gauges.spent_ns) progress.spent_us.push_back(spent / 1000);
  if (task == 0 || activity >= activity_count) return {};
  progress.spent_us[activity] += micros_since(gauges.activity_since_ns);
  return gauges.task == task ? progress : wire::TaskProgressT{};
}

wire::TaskProgressT starting_since(Time since) {
  constexpr auto activity = static_cast<std::uint8_t>(Activity::starting);
  const std::uint64_t duration = to_micros(Clock::now() - since);
  wire::TaskProgressT progress{.activity = activity,
                               .metrics = {wall_clock_before(duration), duration, 0, 0, 0, 0}};
  progress.spent_us.resize(activity_count);
  progress.spent_us[activity] = duration;
  return progress;
}

}  // namespace relight::executor
