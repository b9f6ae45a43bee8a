#pragma once

#include <deque>
#include <span>

#include "planner/lineage.hpp"
#include "planner/live_tasks.hpp"
#include "planner/outbox.hpp"
#include "relight/wire/records.hpp"

namespace relight::planner {

/// Jobs that need a stage at the same time share its summary.
using StageSummary = std::shared_ptr<wire::StageRecordT>;

struct JobHistory {
  /// Its `stages` are filled in only to write it.
  wire::JobRecordT record;
  std::map<NodeId, StageSummary> stages;
  /// From the last progress report to its driver.
  std::uint64_t done = 0;
  std::string notice;
  /// Roughly its size in memory, once it has ended.
  std::size_t bytes = 0;
  bool in_redis = false;
  /// False for a job that this planner knows only from Redis.
  bool submitted = false;

  /// A running job from Redis shows as interrupted until its driver submits it again.
  wire::JobOutcome state() const {
    const bool awaits_driver = record.outcome == wire::JobOutcome::running && !submitted;
    return awaits_driver ? wire::JobOutcome::interrupted : record.outcome;
  }
};

struct AppHistory {
  /// Its `output` is filled in only to write it.
  wire::AppRecordT record;
  std::deque<wire::TaskOutputT> output;
  std::size_t output_bytes = 0;
  /// If this planner knows it only from Redis: when the last one stopped.
  std::uint64_t last_seen_us = 0;
};

/// What the web page and the command show of running and recent work, in bounded space: Spark's
/// AppStatusListener. It is only told of events, and no decision of the planner reads it.
class History {
 public:
  /// A stage with no missing task is done.
  struct StageStatus {
    Partition missing = 0;
    bool waiting = false;
  };

  explicit History(Env& env) : env_(env) {}

  void app_opened(AppId id, const std::string& name, const std::string& user);
  /// Ends the running jobs from Redis that the driver has not submitted again.
  void app_reconciled(AppId id);
  void app_ended(AppId id);
  void task_output(const wire::TaskOutputT& output);

  void job_submitted(AppId app, const Node& node, const wire::SubmitJobT& message);
  void job_progressed(const NodeKey& job, std::uint64_t done, std::string notice);
  /// Brings the states of a running job's stages up to date.
  void update_stages(const NodeKey& job, const std::function<StageStatus(NodeId)>& status_of);
  void job_ended(const NodeKey& job, wire::JobState how, const std::string& error);

  /// Starts the stage's summary, unless it has one or the job has too many.
  void stage_cut(const NodeKey& job, const Pipeline& pipeline, Partition tasks);
  /// Lists the stage under the job, and as skipped each parent for which `if_complete` has a node.
  void stage_needed(const NodeKey& job, NodeId stage,
                    const std::function<const Node*(NodeId)>& if_complete);
  void task_set_submitted(const NodeKey& stage, Partition tasks, const std::string& reason);
  void stage_split(const NodeKey& stage, const std::vector<wire::SkewedPartition>& partitions);
  void split_given_up(const NodeKey& stage, const std::string& why);
  /// Pieces count only towards the time that executors have spent on the stage that they serve.
  void tasks_ended(const wire::TasksEndedT& report);
  void tasks_progressed(wire::TasksInProgressT report);
  /// `tasks` are those that the dispatcher queues again.
  void executor_lost(ExecutorId executor, const std::string& why,
                     std::span<const wire::LostTasksT> tasks);
  void stage_failed(const NodeKey& stage, Partition missing);
  void stage_removed(const NodeKey& stage) { live_stages_.erase(stage); }

  /// Ignores a record that is no part of the history. Throws wire::Malformed for a damaged one.
  void load(const Record& record);
  /// Returns the applications that had not ended.
  std::set<AppId> finish_loading();
  void rewrite_all();
  /// When write() should next be called, if there is anything to write.
  std::optional<Time> wake_at() const { return write_timer_.due(); }
  void write();

  const std::map<NodeKey, JobHistory>& jobs() const { return jobs_; }
  const std::map<AppId, AppHistory>& apps() const { return apps_; }
  LiveTasks& live() { return live_; }
  const LiveTasks& live() const { return live_; }
  std::size_t max_ended_jobs() const { return env_.settings.history_jobs; }
  void validate() const;

 private:
  void close_job(const NodeKey& key, wire::JobOutcome outcome);
  void close_jobs_from_redis(AppId id, bool driver_is_back);
  /// Whether a running job has the stage.
  bool is_needed(const NodeKey& stage) const;
  /// Counts the running tasks of an ended job's stage as killed, unless another job needs them.
  /// Their outcomes come only after the summary is closed.
  void kill_running(const NodeKey& key, wire::StageRecordT& stage) const;
  /// The summary that a task of the stage, or of its pieces, counts towards. May be null.
  wire::StageRecordT* summary_of(const NodeKey& stage) const;
  /// Each queues what has ended for eviction, and evicts the oldest if there are too many.
  void retire_job(const NodeKey& key);
  void retire_app(AppId id);
  std::deque<NodeKey>& queue_of(const JobHistory& job);
  void job_changed(const NodeKey& key);
  void app_changed(AppId id);
  void write_soon();

  Env& env_;
  std::map<NodeKey, JobHistory> jobs_;
  std::map<AppId, AppHistory> apps_;
  std::map<NodeKey, StageSummary> live_stages_;
  LiveTasks live_{env_.clock};

  /// Oldest first. Failures have their own queue, so that a burst of quick jobs does not evict
  /// them.
  std::deque<NodeKey> ended_jobs_;
  std::deque<NodeKey> failed_jobs_;
  std::size_t ended_bytes_ = 0;
  std::deque<AppId> ended_apps_;

  std::set<NodeKey> jobs_to_write_;
  std::set<AppId> apps_to_write_;
  /// When this planner, or else the last, has last written.
  std::uint64_t written_us_ = 0;
  Time paused_until_;
  Timer write_timer_;
};

/// Counts the time up to `until_us` in which no task of the stage is known to have run.
void wait_for_slot(wire::StageRecordT& stage, std::uint64_t until_us);
/// Adds one task's time to the sums by Activity.
void add_spent(std::vector<std::uint64_t>& sums, std::span<const std::uint64_t> spent_us,
               std::uint64_t duration_us);
/// Its input and its shuffle input together.
inline std::uint64_t bytes_read(const wire::TaskSample& task) {
  return task.metrics().input_bytes() + task.metrics().shuffle_read_bytes();
}

/// Roughly what a summary takes in memory.
std::size_t summary_bytes(const wire::StageRecordT& stage);

}  // namespace relight::planner
