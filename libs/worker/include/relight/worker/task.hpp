#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "relight/core/lineage.hpp"
#include "relight/core/named_resources.hpp"
#include "relight/worker/piece.hpp"

namespace relight::wire {
struct StepReportT;
}  // namespace relight::wire

/// The seam between a worker process and a language. The worker knows tasks, blocks and the
/// executor; a language's Runner knows records and the user's functions. All of it is used from one
/// thread.
namespace relight::worker {

struct Node {
  NodeId id = 0;
  NodeKind kind = NodeKind::data;
  Partition partitions = 0;
  /// Of a shuffle node: how many reduce partitions it writes for.
  Partition segments = 0;
  /// Cached or checkpointed: its children get its records from Task::load.
  bool stored = false;
  /// Left out where the stage needs no parent: at a shuffle that it reads, and at a stored node
  /// that is complete. Task::load never asks the Runner to compute such a node.
  std::vector<Edge> edges;
  /// As the language gave it to the driver.
  std::string_view code;
  std::string name;
  std::string call_site;

  /// The edges that `partition` may read through: all of them, unless the node is a union.
  std::span<const Edge> edges_of(Partition partition) const;
};

/// The nodes of one stage. It outlives the Runner that is made for it.
class Stage {
 public:
  /// In rising order of id, so parents come first and the stage's own node last.
  /// A union of unions gets the edges of those, so that no task walks down a chain of them.
  explicit Stage(std::vector<Node> nodes);

  std::span<const Node> nodes() const { return nodes_; }
  const Node& last() const { return nodes_.back(); }
  const Node& node(NodeId id) const;

 private:
  std::vector<Node> nodes_;
};

/// Takes encoded records, in chunks. A chunk holds whole records, and should be about
/// `chunk_bytes` long unless it is its segment's last. Segments may be written in any order and
/// in turns; readers get each one's chunks as they were written. Empty segments cost nothing.
class Output {
 public:
  static constexpr std::size_t chunk_bytes = std::size_t{256} * 1024;

  virtual ~Output() = default;
  virtual void write(Partition segment, std::string_view chunk) = 0;
};

/// Chunks that were written to an Output. Each has been checked against its checksum, has any
/// alignment, and stays valid as long as this object does. They lie in mapped files or in at most a
/// few MiB of heap, so they do not count against the task's memory.
class Input {
 public:
  virtual ~Input() = default;
  /// The next chunk, or an empty one at the end. It waits if that chunk is still on its way.
  virtual std::string_view next() = 0;
  /// The size of all its chunks together.
  virtual std::uint64_t bytes() const = 0;
};

/// What the cluster has set aside for a task.
struct Grant {
  std::uint32_t cpus = 1;
  NamedResources resources;
  /// In a barrier stage, "HOST:PORT" of the executor of each partition's task. Otherwise empty.
  std::vector<std::string> gang;
};

/// As wire::HotKey.
struct HotKey {
  std::uint64_t hash = 0;
  std::uint64_t records = 0;
  std::string text;
};

/// One attempt at one partition of a stage. When input cannot be had, these calls throw, and the
/// attempt ends as a fetch failure whatever the Runner then throws or returns.
class Task {
 public:
  virtual ~Task() = default;

  /// Unique across attempts, applications and restarts, so it can name a file.
  virtual TaskId id() const = 0;
  virtual Partition partition() const = 0;
  /// From 0.
  virtual std::uint32_t attempt() const = 0;

  /// One segment of every map output of a shuffle node, in the order of the maps.
  virtual std::unique_ptr<Input> read_shuffle(const Node& shuffle, Partition segment) = 0;
  /// A partition of a stored node: from the cache, a peer or a checkpoint, or else computed by the
  /// Runner, whole, and cached.
  virtual std::unique_ptr<Input> load(const Node& node, Partition partition) = 0;

  /// Null unless the task computes only a piece of its partition. Runner::compute() is then called
  /// for a splittable node, and writes the records of each of the piece's turns to the segment with
  /// that turn's number. It throws if it finds that a whole partition could give other records.
  virtual Piece* piece() { return nullptr; }
  /// What the pieces of the node's partition wrote, in the order of the turns. Null if there are no
  /// pieces, and the Runner has to compute the partition itself.
  virtual std::shared_ptr<Input> read_pieces(const Node& /*node*/) { return nullptr; }

  /// What the driver shared, checked against its id. Valid until the task ends.
  virtual std::string_view blob(const BlobId& id) = 0;
  /// The executor's copy of a blob that this task has read, which goes when the driver lets go of
  /// the blob. Empty if the task does not run on an executor.
  virtual std::string blob_path(const BlobId& /*id*/) const { return {}; }

  /// The heap that the task's tables and buffers may take together; past it they spill.
  virtual std::uint64_t memory_budget() const = 0;
  /// The worker is stopped if all of its heap passes this.
  virtual std::uint64_t memory_limit() const { return ~std::uint64_t{0}; }
  /// A folder for spill files, which should be unlinked once they are open.
  virtual const std::string& scratch_directory() const = 0;

  virtual Grant grant() const { return {}; }
  /// Only in a barrier stage: waits until all its tasks have called this, and returns the message
  /// of each partition.
  virtual std::vector<std::string> all_gather(std::string message) { return {std::move(message)}; }

  /// For the metrics; the worker counts shuffle bytes itself.
  std::uint64_t input_bytes = 0;
  std::uint64_t spilled_bytes = 0;
  std::uint64_t shuffled_records = 0;
  std::vector<HotKey> hot_keys;
};

/// Runs the tasks of one stage, one after another.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Computes a partition of `node` from its parents, even if `node` itself is stored.
  /// - A shuffle node writes each record to the segment of its reduce partition.
  /// - A result node writes its result to segment 0; the driver gets the chunks joined.
  /// - A data node writes its records to segment 0, to be cached or checkpointed.
  /// It is re-entered from Task::load. An exception fails the attempt with its text; a FatalError
  /// fails the job. The same input must give the same chunks.
  virtual void compute(Task& task, const Node& node, Partition partition, Output& output) = 0;

  /// What was added to accumulators since the last call. Called before and after each compute().
  virtual std::vector<AccumulatorUpdate> take_accumulator_updates() = 0;

  /// Adds how the steps of a task have run, if the language compiles them as it goes. Called once
  /// the task has succeeded.
  virtual void report_steps(std::vector<wire::StepReportT>& /*reports*/) {}
};

using RunnerFactory = std::function<std::unique_ptr<Runner>(const Stage&)>;

struct PythonLayout;

/// Whether an executor started this process as a worker.
bool is_worker_process();

/// Runs tasks until the executor lets go, and returns the process's exit status. Runners run on the
/// calling thread, on a stack deep enough for a lineage of 100,000 nodes. The last few are kept
/// between tasks. With `python`, a task's stack is the interpreter's.
int serve(const RunnerFactory& make_runner, const PythonLayout* python = nullptr);

}  // namespace relight::worker
