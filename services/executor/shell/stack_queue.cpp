#include "stack_queue.hpp"

#include <algorithm>
#include <csignal>

#include <sys/mman.h>

#include "stack/reader.hpp"

namespace relight::executor {
namespace {

constexpr std::size_t max_queued_stacks = 32;
constexpr Duration reader_patience = std::chrono::seconds{20};
/// The pause after a reader, for each unit of its time.
constexpr int reader_pause_factor = 3;

}  // namespace

StackQueue::~StackQueue() {
  if (!reader_) return;
  kill(reader_->child.pid, SIGKILL);
  wait_for_exit(reader_->child.pid);
}

void StackQueue::add(TaskId task) {
  const bool known = std::ranges::count(queue_, task) > 0 || (reader_ && reader_->task == task);
  if (known || queue_.size() == max_queued_stacks) return;
  queue_.push_back(task);
  if (!reader_ && !timer_.is_set()) timer_.after({});
}

void StackQueue::on_timer() {
  if (reader_) kill(reader_->child.pid, SIGKILL);
  while (!reader_ && !queue_.empty()) {
    const TaskId task = queue_.front();
    queue_.pop_front();
    try {
      if (const WorkerProcess* worker = find_worker_(task)) start_reader(task, *worker);
    } catch (const Error& error) {
      host_.core.stack_taken({.task = task, .problem = error.what()});
    }
  }
}

void StackQueue::start_reader(TaskId task, const WorkerProcess& worker) {
  Fd output{memfd_create("relight-stack", MFD_CLOEXEC)};
  if (!output) throw_errno("cannot make room for a stack");
  Child child =
      spawn({.arguments = {"/proc/self/exe", stack::reader_flag, std::to_string(worker.pid()),
                           std::to_string(worker.gauges().python_layout)},
             .environment = current_environment(),
             .descriptors = {-1, output.get()}});
  reader_.emplace(Reader{task, Clock::now(), std::move(output), std::move(child)});
  reader_->exit_watch = host_.loop.watch(reader_->child.ended.get(), [this] { on_exit(); });
  timer_.after(reader_patience);
}

void StackQueue::on_exit() {
  const Reader reader = std::move(*reader_);
  reader_.reset();
  timer_.after(reader_pause_factor * (Clock::now() - reader.started));
  const int status = wait_for_exit(reader.child.pid);
  // Otherwise the stack may be that of the worker's next task.
  if (find_worker_(reader.task) == nullptr) return;
  wire::StackTakenT stack;
  try {
    if (status != 0) throw Error("the process that reads it " + describe_exit(status));
    stack =
        wire::decode_table<wire::StackTakenT>(MappedFile{reader.output.get(), "a stack"}.bytes());
  } catch (const Error& error) {
    stack.problem = error.what();
  }
  stack.task = reader.task;
  host_.core.stack_taken(std::move(stack));
}

}  // namespace relight::executor
