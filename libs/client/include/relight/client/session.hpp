#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "relight/client/node.hpp"
#include "relight/client/program.hpp"
#include "relight/client/settings.hpp"
#include "relight/core/error.hpp"

namespace relight {

/// The JobError of a job that was cancelled.
class JobCancelled : public JobError {
 public:
  using JobError::JobError;
};

}  // namespace relight

namespace relight::engine {
class Buffer;
}  // namespace relight::engine

namespace relight::wire {
struct StepReportT;
}  // namespace relight::wire

namespace relight::client {

/// Called on a waiting thread about ten times a second. It may throw, which cancels the job.
using Interrupt = std::function<void()>;

struct JobSpec {
  /// A result node that has not been submitted before.
  NodePtr result;
  /// Distinct partitions of it; by default all.
  std::optional<std::vector<Partition>> partitions;
  JobOptions options;
  Interrupt interrupt;
  /// Optional: text that changes with any code that tasks can load besides the Program's files. A
  /// named checkpoint is reused only if this is unchanged. Only submit() calls it, and only if the
  /// job needs such a checkpoint.
  std::function<std::string()> describe_imports;
};

struct PartitionResult {
  Partition partition = 0;
  std::string bytes;
};

/// Results that follow each other in the order they were asked for.
struct ResultRun {
  /// The input of earlier results has changed, so all of those are void, and these are the first.
  bool starts_over = false;
  std::vector<std::string> results;
  /// The job has succeeded, and these are its last results.
  bool last = false;
};

/// A submitted job. Dropping it cancels the job if that has not ended. Any thread may cancel; one
/// thread at a time may wait, with one of wait(), next_run() and next(). All throw JobError if the
/// job fails, and merge its accumulator updates before they report its end.
class Job {
 public:
  virtual ~Job() = default;

  /// The result of each partition, in the order they were asked for. Until it returns, results
  /// whose input has changed are replaced unseen.
  std::vector<std::string> wait();

  /// As wait(), but a few megabytes at a time, so that they can be decoded while the rest arrives.
  virtual ResultRun next_run() = 0;

  /// Blocks for at least one result, and hands over all that have arrived; empty once all have been
  /// handed over. If the input of a result that was handed over changes, the job fails.
  virtual std::vector<PartitionResult> next() = 0;

  virtual void cancel() = 0;
  virtual bool ended() const = 0;
  /// Counts the application's jobs from 0.
  virtual std::uint32_t number() const = 0;
};

/// Where a driver's messages to the user go, when not to the process's own streams.
struct Console {
  /// Called on a thread that waits for a job, or in stop(). It must not run jobs.
  std::function<void(std::string_view text, bool to_stderr)> write;
  /// Whether it can redraw a line after "\r", as a terminal or a notebook can.
  bool interactive = false;
};

/// One application's connection to a cluster: the language-neutral half of a driver. It is safe to
/// share between threads. Nodes, blobs and jobs may outlive it, and stop().
class Session {
 public:
  /// Joins the cluster, or starts an embedded one. Throws an Error that says why if it cannot.
  static std::shared_ptr<Session> open(Settings settings, const Program& program,
                                       Console console = {});
  virtual ~Session() = default;

  /// Cancels the jobs and frees what the application holds in the cluster. Later jobs fail.
  virtual void stop() = 0;

  /// Throws in a forked child of the process that opened the session, as does all that needs the
  /// cluster. There, stop() and destructors do nothing, so the child's exit leaves the parent be.
  virtual void check_process() const = 0;

  virtual AppId app() const = 0;
  virtual const Settings& settings() const = 0;
  virtual std::uint32_t default_parallelism() const = 0;
  /// The link to the application on the web page, or nothing if the planner serves none. An
  /// embedded cluster starts to serve it now, and only its link has the token.
  virtual std::string web_url() = 0;

  /// Nothing is sent until a task asks for it. Throws past limits::blob_bytes.
  virtual BlobPtr share(std::string bytes) = 0;
  /// The same for a buffer, which is not copied.
  virtual BlobPtr share(engine::Buffer&& bytes) = 0;
  /// The same for a local file, which is read now.
  virtual BlobPtr share_file(const std::string& path) = 0;

  /// Nothing is sent until a job needs it. Throws past limits::partitions.
  virtual NodePtr add(NodeSpec spec) = 0;

  /// Tasks that are planned from now on get these in place of those of `spec()`. The node's blocks
  /// stay, and still count as its records. Revise parents first.
  virtual void revise(const NodePtr& node, std::string_view preamble, std::string_view code) = 0;
  /// Tasks that are planned from now on get `preamble` and then `spec().code`. It must not change
  /// the records, and so has no bearing on whether a named checkpoint is reused.
  virtual void set_preamble(const NodePtr& node, std::string_view preamble) = 0;

  /// The tasks of a stage that computes the node start together, and all run again if one fails.
  virtual void set_barrier(const NodePtr& node) = 0;
  /// What the tasks of a stage with the node need, from its next task set on. Throws an Error that
  /// names a bad amount.
  virtual void set_resources(const NodePtr& node, const TaskResources& resources) = 0;

  /// What the web page calls the node's dataset.
  virtual void set_name(const NodePtr& node, std::string name) = 0;

  /// Uncaching drops the node's blocks.
  virtual void set_cached(const NodePtr& node, bool cached) = 0;
  /// The next job that needs the node first computes and stores all of it, and cuts its lineage.
  /// With a name, what is stored outlives the application, and a later one with the same program
  /// and lineage takes it instead of computing.
  virtual void checkpoint(const NodePtr& node, std::string name = {}) = 0;
  /// Caches the node, and cuts its lineage once all of it is cached. Losing a block then fails
  /// jobs.
  virtual void local_checkpoint(const NodePtr& node) = 0;
  virtual void set_checkpoint_dir(std::string directory) = 0;
  /// Replaces Settings::s3. Workers get it only if no job has been submitted yet.
  virtual void set_s3(S3Settings s3) = 0;

  /// `merge` gets each counted update once, on the thread that waits for the job, in an order that
  /// does not depend on timing. Ids count from 0. An empty `merge` is never called.
  virtual AccumulatorId add_accumulator(std::function<void(std::string_view update)> merge) = 0;
  virtual void remove_accumulator(AccumulatorId id) = 0;

  /// Returns at once, unless checkpoints have to be made first.
  virtual std::shared_ptr<Job> submit(JobSpec spec) = 0;
  virtual void cancel_group(std::string_view group) = 0;
  virtual void cancel_all() = 0;

  /// How the steps of the tasks that have succeeded since the last call have run. Only Python's
  /// workers say.
  virtual std::vector<wire::StepReportT> take_step_reports() = 0;
};

}  // namespace relight::client
