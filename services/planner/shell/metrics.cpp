#include "metrics.hpp"

namespace relight::planner {

Metrics::Metrics(metrics::Registry& registry)
    : core(registry, "relight_planner_"),
      dispatcher_up(registry.gauge("relight_planner_dispatcher_up",
                                   "1 if this planner leads and has a dispatcher.")),
      unwritten_bytes(registry.gauge("relight_planner_unwritten_record_bytes",
                                     "Records that wait to be written to Redis.")) {
  using C = Counters;
  core.gauge(&C::apps, "applications", "Applications that have not ended.");
  core.gauge(&C::nodes, "lineage_nodes", "Lineage nodes of all applications.");
  core.gauge(&C::running_jobs, "running_jobs", "Jobs that have not ended.");
  core.gauge(&C::executors, "executors", "Executors that have joined and are not lost.");
  core.gauge(&C::blocks, "blocks", "Map outputs and cached partitions that executors hold.");
  const char* stages = "Stages that run, or wait for their parents.";
  core.gauge(&C::running_stages, "stages", stages, {{"state", "running"}});
  core.gauge(&C::waiting_stages, "stages", stages, {{"state", "waiting"}});
  const char* bytes = "The size of the blocks that executors hold.";
  core.gauge(&C::shuffle_bytes, "block_bytes", bytes, {{"kind", "shuffle"}});
  core.gauge(&C::cached_bytes, "block_bytes", bytes, {{"kind", "cache"}});

  const char* jobs = "Jobs that have ended.";
  core.total(&C::jobs_succeeded, "jobs_total", jobs, {{"outcome", "succeeded"}});
  core.total(&C::jobs_failed, "jobs_total", jobs, {{"outcome", "failed"}});
  core.total(&C::jobs_cancelled, "jobs_total", jobs, {{"outcome", "cancelled"}});
  core.total(&C::stages_submitted, "stages_submitted_total", "Task sets sent to the dispatcher.");
  core.total(&C::stages_resubmitted, "stages_resubmitted_total",
             "Task sets for work that was lost or refused.");
  core.total(&C::fetch_failures, "fetch_failures_total", "Tasks that could not read their input.");
  core.total(&C::blocks_lost, "blocks_lost_total", "Blocks that were lost.");
  core.total(&C::blocks_moved, "blocks_moved_total", "Blocks copied off draining executors.");
  core.total(&C::blocks_refused, "blocks_refused_total", "Blocks computed from stale input.");
  core.total(&C::rollbacks, "rollbacks_total", "Recomputed blocks that differed from before.");
}

}  // namespace relight::planner
