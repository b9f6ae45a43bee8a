#pragma once

#include <cstdint>
#include <span>

#include "relight/api/batch.hpp"
#include "relight/worker/task.hpp"

namespace relight {

/// The task that a function is running in.
class TaskContext {
 public:
  explicit TaskContext(worker::Task& task) : task_(&task) {}

  /// The partition of the stage's last dataset that the task computes, from 0.
  int partition() const { return static_cast<int>(task_->partition()); }
  /// How many earlier attempts there were at this partition.
  int attempt() const { return static_cast<int>(task_->attempt()); }
  /// Different for every attempt at every partition.
  std::uint64_t id() const { return task_->id(); }
  /// The cores that are set aside for it.
  int cpus() const { return static_cast<int>(task_->grant().cpus); }
  /// The addresses that it has of each resource that it asked for, as in `resources().at("gpu")`.
  NamedResources resources() const { return task_->grant().resources; }

 private:
  worker::Task* task_;
};

/// The task that the calling function runs in. Throws an Error outside a task.
TaskContext this_task();

}  // namespace relight

namespace relight::detail {

/// Thrown by a sink that needs no more records, and caught by whoever set up that sink.
struct StopReading {};

/// A worker computing one partition of one node. Records are pushed: a node's code reads its
/// parents into sinks of its own, which hand their results to the node's sink.
class Step {
 public:
  /// The function that a node's Code starts with. `sink` points to the Sink for the node's records.
  /// It is null if the node writes to output() instead.
  using Thunk = void (*)(Step& step, engine::Reader& values, const void* sink);

  Step(const worker::Stage& stage, worker::Task& task, const worker::Node& node,
       Partition partition, worker::Output* output)
      : stage(stage), task(task), node(node), partition(partition), output_(output) {}

  void run(const void* sink);

  /// Passes batches of the partitions that this one depends on to `consume(std::span<T>)`.
  template <class T, class Consume>
  void read(Consume&& consume, std::size_t parent = 0) const {
    const Sink<T> sink(consume);
    read_into(&sink, parent);
  }
  void read_into(const void* sink, std::size_t parent) const;

  /// Calls `consume(T&)` for each record.
  template <class T, class Consume>
  void read_each(Consume&& consume, std::size_t parent = 0) const {
    read<T>(
        [&](std::span<T> records) {
          for (T& record : records) consume(record);
        },
        parent);
  }

  bool reads_shuffle(std::size_t parent) const;
  std::unique_ptr<worker::Input> read_shuffle(std::size_t parent) const;

  /// For a wide operation that is Splitting::possible, once for each batch of its output: whether
  /// to hand that on. In a piece of a partition, most batches belong to other pieces.
  bool takes_batch() const {
    worker::Piece* const piece = task.piece();
    return piece == nullptr || piece->take_unit();
  }

  /// Where a shuffle node, a result node or a data node that is being stored writes.
  worker::Output& output() const { return *output_; }

  /// An arena for bytes that must last to the end of the step. Past its share of the task's memory,
  /// it continues on disk.
  engine::Arena lasting_arena() const;

  const worker::Stage& stage;
  worker::Task& task;
  const worker::Node& node;
  const Partition partition;

 private:
  worker::Output* output_;
};

/// The body of a node that forwards its parents' records unchanged.
void forward_records(Step& step, engine::Reader& values, const void* sink);

/// Calls a Body. It is a constructor, since arguments in braces are evaluated from left to right.
template <class Body>
struct BodyCall {
  template <class... Arguments>
  explicit BodyCall(Arguments&&... arguments) {
    Body{}(arguments...);
  }
};

template <class Body, class... Args, class... First>
void run_body(engine::Reader& values, First&... first) {
  const BodyCall<Body> call{first..., engine::decode<Args>(values)...};
}

template <class U, class Body, class... Args>
void run_data(Step& step, engine::Reader& values, const void* sink) {
  run_body<Body, Args...>(values, step, *static_cast<const Sink<U>*>(sink));
}

template <class Body, class... Args>
void run_shuffle(Step& step, engine::Reader& values, const void*) {
  run_body<Body, Args...>(values, step);
}

template <class R, class Body, class... Args>
void run_result(Step& step, engine::Reader& values, const void*) {
  write_records<R>([&](std::string_view chunk) { step.output().write(0, chunk); },
                   [&](const Sink<R>& sink) { run_body<Body, Args...>(values, step, sink); });
}

/// The body of a node that may be cached or checkpointed. Only such nodes are ever stored.
template <class T>
void run_stored(Step& step, engine::Reader& values, const void* sink) {
  if (sink == nullptr) {
    write_records<T>([&](std::string_view chunk) { step.output().write(0, chunk); },
                     [&](const Sink<T>& encode) { step.read_into(&encode, 0); });
  } else if (!step.node.stored) {
    forward_records(step, values, sink);
  } else {
    const auto input = step.task.load(step.node, step.partition);
    Batch<T> batch(*static_cast<const Sink<T>*>(sink));
    for (auto chunk = input->next(); !chunk.empty(); chunk = input->next()) {
      detail::read_records(chunk, batch);
    }
  }
}

template <class T>
void send_one(const Sink<T>& sink, std::type_identity_t<T> record) {
  sink({&record, 1});
}

}  // namespace relight::detail
