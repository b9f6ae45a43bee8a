#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "worker_process.hpp"

namespace relight::executor {

/// Takes the stacks of running tasks, one at a time and in at most a quarter of one core. Each is
/// read by a process of its own (see stack/), since that parses the user's program.
class StackQueue {
 public:
  /// Gives the worker that is running the task, or null.
  using FindWorker = std::function<const WorkerProcess*(TaskId)>;

  StackQueue(const WorkerHost& host, FindWorker find_worker)
      : host_(host), find_worker_(std::move(find_worker)) {}
  StackQueue(const StackQueue&) = delete;
  StackQueue& operator=(const StackQueue&) = delete;
  ~StackQueue();

  void add(TaskId task);

 private:
  struct Reader {
    TaskId task;
    Time started;
    Fd output;
    Child child;
    bus::Handle exit_watch;
  };

  void on_timer();
  void start_reader(TaskId task, const WorkerProcess& worker);
  void on_exit();

  const WorkerHost& host_;
  FindWorker find_worker_;
  std::deque<TaskId> queue_;
  std::optional<Reader> reader_;
  /// Ends a reader that takes too long, or else the pause before the next.
  bus::Timer timer_{host_.loop, [this] { on_timer(); }};
};

}  // namespace relight::executor
