#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "executor_link.hpp"
#include "fetched_chunks.hpp"
#include "relight/core/units.hpp"

namespace relight::worker {

/// Fetches the input of one stage's tasks. What is small it fetches for the later tasks of the
/// batch too, which saves each of them a round trip to the executor.
///
/// It expects those tasks to read at the same distance from their own partitions, as they do behind
/// unions. Calls throw what FetchedChunks does.
class ReadAhead {
 public:
  /// The running task, and then the rest of its batch.
  using Tasks = std::span<const wire::Task>;

  /// The plan must outlive this.
  ReadAhead(ExecutorLink& executor, const wire::StagePlanT& plan);

  /// The result may have other segments too.
  std::shared_ptr<FetchedChunks> segment(const wire::NodeT& shuffle, Partition segment,
                                         Tasks tasks);
  /// Null if the partition cannot be had, and is `computable` instead.
  std::shared_ptr<FetchedChunks> cached(NodeId node, Partition partition, bool computable,
                                        Tasks tasks);
  void end_batch();

 private:
  struct Segments {
    std::shared_ptr<FetchedChunks> fetched;
    /// The last task that `fetched` is for.
    TaskId last_reader = 0;
    /// By the size of those before, unless the whole shuffle is small.
    std::size_t at_once = 1;
  };
  struct Cached {
    wire::CachedAheadT answer;
    Time valid_until;
  };

  /// Whether the running task's read says what the later tasks will read.
  bool predicts(Partition read, Tasks tasks) const;
  std::vector<Partition> cached_to_ask_for(NodeId node, Partition read, Tasks tasks) const;
  std::shared_ptr<FetchedChunks> fetch_cached(wire::FetchT request);

  ExecutorLink& executor_;
  const wire::StagePlanT& plan_;
  /// False if a step joins or repeats partitions, as coalesce and cartesian do.
  bool only_shifts_partitions_ = true;
  /// By shuffle, and by the distance from a segment to the partition of its task.
  std::map<std::pair<NodeId, Partition>, Segments> segments_;
  /// The keys of those that have fetched ahead in this batch.
  std::vector<std::pair<NodeId, Partition>> fetched_in_batch_;
  /// Each goes when it is read.
  std::map<std::pair<NodeId, Partition>, Cached> cached_;
  std::uint64_t cached_bytes_ = 0;
};

}  // namespace relight::worker
