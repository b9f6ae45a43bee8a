#pragma once

#include <vector>

#include "chunks.hpp"
#include "relight/engine/key_sampler.hpp"
#include "relight/engine/spill.hpp"
#include "step_function.hpp"

/// The wide operations: Python's pairs on their way through the engine. Where an argument is named
/// `entries`, it is an unread iterator from iterate_pairs(). Results are from iterate_wide().
namespace relight::python {

/// Where the pairs of a map task go: to a shuffle, or else to a spool for the same task to read.
class PairSink {
 public:
  explicit PairSink(TaskPtr task);
  /// A key's segment is `partition_of(key) % segments`; None stands for portable_hash.
  PairSink(TaskPtr task, worker::Output& output, Partition segments,
           const py::object& partition_of);

  /// With `for_table`, keys are encoded so that a hash table can group them without decoding.
  void add_pairs(py::handle pairs, bool for_table);

  /// Combines the values of each key, and adds the result; a key recurs if the table overflows.
  /// If `create` is None, the first value of a key starts its combiner.
  void add_combined(py::handle pairs, py::handle create, py::handle merge_value);

  /// Returns the entries of a spool, and None for a shuffle.
  py::object finish();

 private:
  void add_encoded(std::span<const engine::Entry> entries);
  Partition segment_of(py::handle key);
  Partition segment_of(runtime::Value key);
  Partition segment_numbered(std::int64_t number) const;
  Partition segment_numbered(py::handle number) const;

  TaskPtr task_;
  std::shared_ptr<engine::EntrySpool> spool_;
  std::unique_ptr<engine::ShuffleWriter> writer_;
  Partition segments_ = 0;
  std::unique_ptr<StepFunction> partition_of_;
  Decoder decoder_;
  engine::KeySampler keys_;
};

/// Merges the entries that add_combined() made into one pair for each key.
py::object merge_entries(const TaskPtr& task, py::handle entries, py::handle merge_combiners);

/// For each key a tuple: the key, then its values on each side, as a list or a LazyValues.
py::object group_entries(const TaskPtr& task, const std::vector<py::handle>& entries);

/// `(key, (left, right))` for each two entries with equal keys. An unmatched entry of a side that
/// is kept has None for its partner. They come key by key, as in PySpark, unless the reader cannot
/// see the order or the task would have to spill for that: then the larger side streams.
py::object join_entries(const TaskPtr& task, py::handle left, py::handle right, bool keep_left,
                        bool keep_right);

/// The pairs in the order of their keys, as Python's sorted() would give them.
py::object sort_entries(const TaskPtr& task, py::handle entries, bool ascending);

}  // namespace relight::python
