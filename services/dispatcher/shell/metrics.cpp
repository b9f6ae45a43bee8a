#include "metrics.hpp"

namespace relight::dispatcher {

Metrics::Metrics(metrics::Registry& registry)
    : core(registry, "relight_dispatcher_"),
      task_time(
          registry.histogram("relight_dispatcher_task_duration_seconds", "How long tasks ran.")),
      scheduling_delay(registry.histogram("relight_dispatcher_scheduling_delay_seconds",
                                          "How long tasks waited to be launched.")) {
  using C = Counters;
  core.gauge(&C::apps, "applications", "Applications that the planner has started.");
  core.gauge(&C::task_sets, "task_sets", "Task sets that have not ended.");
  core.gauge(&C::executors, "executors", "Executors that have joined.");
  core.gauge(&C::draining_executors, "draining_executors", "Executors that are leaving.");
  core.gauge(&C::executors_needed, "executors_needed", "Executors that the present work needs.");
  core.gauge(&C::slots, "slots", "Slots of all executors.");
  core.gauge(&C::busy_slots, "busy_slots", "Slots that have a task.");
  core.gauge(&C::backlog, "backlog_tasks", "Tasks that wait to be launched.");
  core.gauge(&C::launched_tasks, "launched_tasks", "Tasks that run or are queued on executors.");

  const char* tasks = "Task attempts that have ended.";
  core.total(&C::tasks_succeeded, "tasks_total", tasks, {{"outcome", "succeeded"}});
  core.total(&C::tasks_failed, "tasks_total", tasks, {{"outcome", "failed"}});
  core.total(&C::tasks_fetch_failed, "tasks_total", tasks, {{"outcome", "fetch_failed"}});
  core.total(&C::tasks_killed, "tasks_total", tasks, {{"outcome", "killed"}});
  core.total(&C::tasks_returned, "tasks_total", tasks, {{"outcome", "returned"}});
  core.total(&C::tasks_lost, "tasks_total", tasks, {{"outcome", "lost"}});
  core.total(&C::speculative_tasks, "speculative_tasks_total", "Copies launched of slow tasks.");
  core.total(&C::executors_lost, "executors_lost_total", "Executors that were lost.");
  core.total(&C::input_bytes, "input_bytes_total", "Bytes that tasks read from files.");
  const char* shuffled = "Bytes of shuffle data that tasks read and wrote.";
  core.total(&C::shuffle_read_bytes, "shuffle_bytes_total", shuffled, {{"direction", "read"}});
  core.total(&C::shuffle_written_bytes, "shuffle_bytes_total", shuffled,
             {{"direction", "written"}});
  core.total(&C::spilled_bytes, "spilled_bytes_total", "Bytes that tasks spilled to disk.");
}

}  // namespace relight::dispatcher
