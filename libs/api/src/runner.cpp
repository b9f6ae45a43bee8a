#include "runner.hpp"

#include <algorithm>

#include "debugger.hpp"
#include "relight/api/keyed.hpp"
#include "relight/api/ops/scheduling.hpp"
#include "relight/api/shared.hpp"
#include "relight/core/error.hpp"
#include "relight/core/units.hpp"
#include "relight/worker/broadcast_cache.hpp"

namespace relight::detail {
namespace {

/// A worker has one thread, but in a driver any thread may run a local job.
struct ThreadState {
  worker::Task* task = nullptr;
  std::vector<std::pair<AccumulatorId, std::unique_ptr<PendingUpdate>>> updates;
  worker::BroadcastCache broadcasts;
};

thread_local ThreadState thread_state;

class TaskScope {
 public:
  explicit TaskScope(worker::Task& task) : outer_(std::exchange(thread_state.task, &task)) {}
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;
  ~TaskScope() {
    if (outer_ == nullptr) thread_state.broadcasts.trim(*thread_state.task);
    thread_state.task = outer_;
  }

 private:
  worker::Task* outer_;
};

}  // namespace

void StageRunner::compute(worker::Task& task, const worker::Node& node, Partition partition,
                          worker::Output& output) {
  const TaskScope scope(task);
  if (in_worker_) {
    await_debugger_if_retried(task, stage_);
    engine::keep_freed_memory(std::min(task.memory_budget() / 6, 96 * MiB));
    engine::hold_large_records_in_files(task);
  }
  Step(stage_, task, node, partition, &output).run(nullptr);
}

std::vector<AccumulatorUpdate> StageRunner::take_accumulator_updates() {
  std::vector<AccumulatorUpdate> accumulator_updates;
  for (const auto& [id, update] : std::exchange(thread_state.updates, {})) {
    if (update) accumulator_updates.push_back({id, update->encoded()});
  }
  return accumulator_updates;
}

int serve_tasks() {
  return worker::serve(
      [](const worker::Stage& stage) { return std::make_unique<StageRunner>(stage, true); });
}

void Step::run(const void* sink) {
  engine::Reader values(node.code);
  engine::decode<Thunk>(values)(*this, values, sink);
}

void Step::read_into(const void* sink, std::size_t parent) const {
  const Edge& edge = node.edges.at(parent);
  const worker::Node& from = stage.node(edge.parent);
  const auto [begin, end] = parent_partitions(edge, partition, node.partitions, from.partitions);
  for (Partition next = begin; next < end; ++next) Step(stage, task, from, next, nullptr).run(sink);
}

bool Step::reads_shuffle(std::size_t parent) const {
  return node.edges.at(parent).mapping == Mapping::shuffle;
}

std::unique_ptr<worker::Input> Step::read_shuffle(std::size_t parent) const {
  return task.read_shuffle(stage.node(node.edges.at(parent).parent), partition);
}

engine::Arena Step::lasting_arena() const {
  return {engine::memory_share(task) / 2, task.scratch_directory()};
}

void forward_records(Step& step, engine::Reader&, const void* sink) {
  for (const Edge& edge : step.node.edges_of(step.partition)) {
    step.read_into(sink, &edge - step.node.edges.data());
  }
}

void EntryMaker::make_room(std::size_t entries) { entries_.resize(entries); }

Shuffler::Shuffler(const Step& step, engine::Layout layout, CodeView partitioner)
    : writer_(step.task, step.output(), step.node.segments, layout),
      router_(Router::open(partitioner, step.node.segments)) {}

Shuffler::~Shuffler() = default;

void Shuffler::operator()(std::span<const engine::Entry> entries) {
  if (!router_) return writer_.write_hashed(entries);
  if (segments_.size() < entries.size()) segments_.resize(entries.size());
  router_->route(entries, segments_.data());
  writer_.write(entries, segments_.data());
}

const void* load_broadcast(const BlobId& id, BroadcastDecoder decode) {
  if (thread_state.task == nullptr) throw Error("a broadcast cannot be part of a job's result");
  return thread_state.broadcasts
      .get(*thread_state.task, id, reinterpret_cast<const void*>(decode), decode)
      .get();
}

std::unique_ptr<PendingUpdate>& pending_update(AccumulatorId id) {
  auto& updates = thread_state.updates;
  for (auto& [known, update] : updates) {
    if (known == id) return update;
  }
  return updates.emplace_back(id, nullptr).second;
}

void throw_accumulator_read() {
  throw FatalError("a task can add to an accumulator, but only the driver can read its value");
}

}  // namespace relight::detail

namespace relight {

TaskContext this_task() {
  worker::Task* const task = detail::thread_state.task;
  if (task == nullptr) throw Error("this_task() was called outside a task");
  return TaskContext(*task);
}

BarrierTaskContext this_barrier_task() {
  worker::Task* const task = detail::thread_state.task;
  if (task == nullptr || task->grant().gang.empty()) {
    throw FatalError("this_barrier_task() was called outside a barrier stage; see barrier()");
  }
  return BarrierTaskContext(*task);
}

}  // namespace relight
