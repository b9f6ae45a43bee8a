#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <list>

#include <malloc.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "attempt.hpp"
#include "crash.hpp"
#include "executor_link.hpp"
#include "relight/core/error.hpp"
#include "relight/io/s3_settings.hpp"
#include "relight/worker/task.hpp"

namespace relight::worker {
namespace {

/// The executor's large stack limit is meant for this thread alone.
void use_ordinary_thread_stacks() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 * MiB);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

/// By default malloc returns to the kernel what one task has freed, and the next task faults it in
/// again, page by page. That cost a quarter of a shuffle's time.
void keep_freed_heap(std::uint64_t memory_budget) {
  const auto kept = static_cast<int>(std::min(memory_budget / 16, 64 * MiB));
  mallopt(M_TRIM_THRESHOLD, kept);
  mallopt(M_MMAP_THRESHOLD, kept / 4);
}

/// A child of the executor reads them. Many systems let a process be traced only by its ancestors,
/// or below a process that it names.
void let_executor_read_stacks() {
  ucred executor{};
  socklen_t size = sizeof executor;
  if (getsockopt(task_socket, SOL_SOCKET, SO_PEERCRED, &executor, &size) == 0) {
    prctl(PR_SET_PTRACER, executor.pid);
  }
}

void run_batches(ExecutorLink& executor, const RunnerFactory& make_runner) {
  LongCode long_code;
  std::list<LoadedStage> stages;
  while (std::optional<wire::RunTasksT> batch = executor.next_batch()) {
    if (!batch->plan.empty()) {
      if (stages.size() == kept_plans) stages.pop_front();
      stages.emplace_back(batch->set, std::move(batch->plan), long_code);
    }
    const auto stage = std::ranges::find(stages, batch->set, &LoadedStage::set);
    RELIGHT_CHECK(stage != stages.end());
    for (std::uint32_t place = 0; place < batch->tasks.size(); ++place) {
      if (!executor.mailbox().start(place, batch->first_ticket + place)) continue;
      // The attempt ends before the report, so that its disk and its inputs are free by then.
      wire::FinishedT finished =
          Attempt{executor, *stage, make_runner, std::span{batch->tasks}.subspan(place)}.run();
      executor.report(std::move(finished));
    }
    stage->end_batch();
  }
}

}  // namespace

bool is_worker_process() {
  static const bool is_worker = std::getenv(worker_variable) != nullptr;
  return is_worker;
}

int serve(const RunnerFactory& make_runner, const PythonLayout* python) {
  if (!is_worker_process()) throw Error("only an executor can start a worker");
  // What a task starts is no worker.
  unsetenv(worker_variable);
  io::adopt_s3_settings();
  use_ordinary_thread_stacks();
  // A line that was printed before a crash is then not lost.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  // It stays until the process ends, since a crash report may be written at any time.
  static ExecutorLink& executor = *new ExecutorLink;
  DiskLedger::install(&executor);
  keep_freed_heap(executor.settings().memory_budget);
  report_crashes(executor.mailbox().crash_space());
  let_executor_read_stacks();
  executor.mailbox().gauges().python_layout = reinterpret_cast<std::uintptr_t>(python);
  run_batches(executor, make_runner);
  return 0;
}

}  // namespace relight::worker
