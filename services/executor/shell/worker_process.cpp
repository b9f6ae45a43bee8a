#include "worker_process.hpp"

#include <algorithm>
#include <csignal>
#include <cstdio>

#include <boost/core/demangle.hpp>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relight/blocks/spool.hpp"
#include "relight/core/log.hpp"
#include "relight/core/machine.hpp"
#include "relight/wire/needs.hpp"
#include "task_progress.hpp"

namespace relight::executor {
namespace {

using wire::TaskStatus;

/// The longest that a finished task waits in the mailbox behind a running one.
constexpr Duration mailbox_delay = std::chrono::milliseconds{1};
constexpr Duration start_patience = std::chrono::minutes{2};
constexpr std::size_t max_function_name_bytes = 160;

/// The user's part of a worker's crash report, a line for each frame.
std::string readable_trace(std::string_view report) {
  std::string trace;
  for (auto end = report.find('\n'); end != std::string_view::npos; end = report.find('\n')) {
    const std::string_view line = report.substr(0, end);
    report.remove_prefix(end + 1);
    const std::string symbol{line.substr(0, line.find('\t'))};
    std::string name = symbol.starts_with("_Z") ? boost::core::demangle(symbol.c_str()) : symbol;
    if (name.starts_with("relight::worker::Attempt::compute")) break;
    if (name.size() > max_function_name_bytes)
      name.replace(max_function_name_bytes, name.size(), "...");
    trace += fmt::format("\n    at {} ({})", name, line.substr(line.find('\t') + 1));
  }
  return trace;
}

/// If the kernel has to kill for memory after all, a worker is a smaller loss than the executor.
void offer_to_oom_killer(pid_t pid) {
  const Fd score{open(fmt::format("/proc/{}/oom_score_adj", pid).c_str(), O_WRONLY | O_CLOEXEC)};
  if (score) dprintf(score.get(), "1000");
}

/// RLIMIT_DATA counts private memory that can be written, and so not the files that tasks map. Only
/// the soft limit is set, since a fork server inherits it, and may fork a worker that has more.
void limit_allocations(pid_t pid, std::uint64_t bytes) {
  rlimit limit{};
  if (bytes == 0 || getrlimit(RLIMIT_DATA, &limit) != 0) return;
  limit.rlim_cur = std::min<rlim_t>(bytes, limit.rlim_cur);
  prlimit(pid, RLIMIT_DATA, &limit, nullptr);
}

const GrantPtr& or_one_slot(const GrantPtr& grant) {
  static const GrantPtr one_slot = std::make_shared<wire::GrantT>();
  return grant ? grant : one_slot;
}

}  // namespace

Ending ending_without_output(TaskId task, TaskStatus status, std::string error) {
  return {.outcome = {.task = task, .status = status, .error = std::move(error)}};
}

WorkerProcess::WorkerProcess(const WorkerHost& host, std::shared_ptr<const Launch> launch,
                             std::shared_ptr<OutputAllowance> allowance, const GrantPtr& grant,
                             const Start& start)
    : WorkerProcess(host, std::move(launch), std::move(allowance), grant, start,
                    worker::Mailbox::make_memory(), make_socket_pair()) {}

WorkerProcess::WorkerProcess(const WorkerHost& host, std::shared_ptr<const Launch> launch,
                             std::shared_ptr<OutputAllowance> allowance, const GrantPtr& grant,
                             const Start& start, const Fd& mailbox, SocketPair tasks)
    : host_(host),
      launch_(std::move(launch)),
      grant_(or_one_slot(grant)),
      scope_(std::make_shared<WorkerScope>(app(),
                                           host.store.folder() + "/worker-" + to_hex(random_id()),
                                           host.resources.inbox_bytes())),
      mailbox_(mailbox.get()),
      socket_(
          host.loop, std::move(tasks.executor_end),
          [this](wire::FromWorker& message) { handle(message); },
          [this](const std::string& fault) {
            if (!fault.empty()) stop_broken(fault);
          }),
      output_(
          host.loop, std::move(allowance), [this] { return label(); },
          [this](wire::TaskOutputT output) { host_.core.task_printed(std::move(output)); }),
      start_timer_(
          host.loop,
          [this] { stop_broken("it did not report in " + format_duration(start_patience)); }),
      mailbox_timer_(host.loop, [this] { look_in_mailbox(); }) {
  SocketPair data = make_socket_pair();
  host.data.attach(std::move(data.executor_end), scope_);
  const Pipe& out = output_.stdout_pipe();
  const Pipe& errors = output_.stderr_pipe();
  StartedWorker started =
      start({-1, out.write_end.get(), errors.write_end.get(), tasks.worker_end.get(),
             data.worker_end.get(), mailbox.get(), out.read_end.get(), errors.read_end.get(),
             scope_->inbox.descriptor()});
  child_ = std::move(started.child);
  program_ = std::move(started.program);
  offer_to_oom_killer(child_.pid);
  limit_allocations(child_.pid, host.resources.allocation_limit(grant_->slots, grant_->memory));
  memory_statistics_ =
      Fd{open(fmt::format("/proc/{}/statm", child_.pid).c_str(), O_RDONLY | O_CLOEXEC)};
  exit_watch_ = host.loop.watch(child_.ended.get(), [this] { on_exit(); });
  start_timer_.after(start_patience);
  const std::uint64_t budget =
      grant_->memory != 0 ? grant_->memory : grant_->slots * host.resources.slot_memory;
  socket_.send(wire::SetUpWorkerT{
      .app = app(),
      .scratch_directory = scope_->scratch.path(),
      .memory_budget = budget,
      .memory_limit = host.resources.worker_limit(grant_->slots, grant_->memory)});
}

WorkerProcess::~WorkerProcess() {
  if (!gone_) end_process_group(child_.pid);
  scope_->ended = true;
  release_disk();
  host_.janitor.dispose(std::move(scope_));
  host_.janitor.dispose(std::move(launch_));
  host_.janitor.dispose(std::move(program_));
}

bool WorkerProcess::suits(const Effects::Batch& batch) const {
  if (batch.set->stage.app != app()) return false;
  const wire::GrantT& other = *or_one_slot(batch.grant);
  const auto same = [](const wire::ResourceT& a, const wire::ResourceT& b) {
    return a.name == b.name && a.addresses == b.addresses;
  };
  return other.slots == grant_->slots && other.cpus == grant_->cpus &&
         other.memory == grant_->memory &&
         std::ranges::equal(other.resources, grant_->resources, same);
}

bool WorkerProcess::competes_with(const wire::GrantT& other) const {
  for (const wire::ResourceT& own : grant_->resources) {
    const auto theirs = std::ranges::find(other.resources, own.name, &wire::ResourceT::name);
    if (theirs != other.resources.end() && own.share + theirs->share > wire::whole_address &&
        std::ranges::find_first_of(own.addresses, theirs->addresses) != own.addresses.end()) {
      return true;
    }
  }
  return false;
}

void WorkerProcess::measure_heap() {
  heap_bytes_ = relight::heap_bytes(memory_statistics_);
  worked_since_measured_ = batch_.has_value();
}

Duration WorkerProcess::frozen_for() {
  siginfo_t state{};
  if (!stopped_) waitid(P_PID, child_.pid, &state, WSTOPPED | WNOHANG | WNOWAIT);
  if (state.si_pid == 0) {
    frozen_since_.reset();
    return {};
  }
  if (!frozen_since_) frozen_since_ = Clock::now();
  return Clock::now() - *frozen_since_;
}

const wire::Task* WorkerProcess::unended(TaskId task) const {
  for (Place place = first_unended_; batch_ && place < ended_.size(); ++place) {
    if (!ended_[place] && batch_->tasks[place].id() == task) return &batch_->tasks[place];
  }
  return nullptr;
}

void WorkerProcess::run(Effects::Batch batch) {
  wire::RunTasksT order{.set = batch.set->id, .tasks = batch.tasks};
  if (batch.grant) order.grant.push_back(*batch.grant);
  order.first_ticket = mailbox_.begin_batch(batch.tasks.size());
  if (std::ranges::count(sent_plans_, order.set) == 0) {
    if (sent_plans_.size() == worker::kept_plans) sent_plans_.pop_front();
    sent_plans_.push_back(order.set);
    order.plan = batch.set->encoded_plan;
  }
  scope_->set = batch.set;
  worked_since_measured_ = true;
  unended_ = batch.tasks.size();
  ended_.assign(unended_, false);
  first_unended_ = 0;
  batch_ = std::move(batch);
  if (unended_ > 1) mailbox_timer_.after(mailbox_delay);
  socket_.send(std::move(order));
}

void WorkerProcess::handle(wire::FromWorker& message) {
  if (const auto* ready = std::get_if<wire::WorkerReadyT>(&message)) {
    if (ready->protocol != worker::protocol) {
      throw Error("it was built against another release of Relight than " + std::string{version()});
    }
    ready_ = true;
    start_timer_.cancel();
    if (batch_) host_.core.worker_ready(batch_->slot, Clock::now());
  } else if (std::holds_alternative<wire::PrintedT>(message)) {
    output_.read();
    socket_.send(wire::OutputTakenT{});
  } else if (auto* arrival = std::get_if<wire::BarrierReachedT>(&message)) {
    reach_barrier(std::move(*arrival));
  } else {
    collect();
    if (auto* finished = std::get_if<wire::FinishedT>(&message)) accept(*finished);
    if (const auto* wanted = std::get_if<wire::ReserveDiskT>(&message)) reserve_disk(wanted->bytes);
    if (batch_ && unended_ > 1) mailbox_timer_.after(mailbox_delay);
  }
}

void WorkerProcess::reach_barrier(wire::BarrierReachedT arrival) {
  if (stopped_) return;
  if (!batch_ || !batch_->grant || batch_->grant->gang == 0 ||
      arrival.message.size() > worker::max_barrier_message(batch_->grant->gang_addresses.size())) {
    throw wire::Malformed("an invalid barrier call");
  }
  // What it printed before the barrier then precedes what its peers print after it.
  output_.read();
  host_.core.barrier_reached(batch_->slot, std::move(arrival));
}

void WorkerProcess::reserve_disk(std::uint64_t bytes) {
  wire::DiskReservedT answer;
  try {
    reserved_disk_ += answer.bytes = host_.disk.reserve_for_task(bytes);
  } catch (const Error& error) {
    answer.error = error.what();
  }
  host_.disk.after_evictions([this, answer, alive = std::weak_ptr{alive_}] {
    if (!alive.expired()) socket_.send(answer);
  });
}

bool WorkerProcess::collect() {
  if (!batch_) return false;
  const std::vector<std::string> letters = mailbox_.collect();
  for (const std::string& letter : letters) {
    auto finished = wire::decode_table<wire::FinishedT>(letter);
    accept(finished);
  }
  return !letters.empty();
}

void WorkerProcess::look_in_mailbox() {
  try {
    // Behind a long task it is the worker that calls, so that nothing polls.
    if (!collect()) {
      mailbox_.ask_for_ring();
      if (!collect()) return;
    }
    if (batch_) mailbox_timer_.after(mailbox_delay);
  } catch (const Error& error) {
    stop_broken(error.what());
  }
}

void WorkerProcess::accept(wire::FinishedT& finished) {
  if (stopped_ && !batch_) return;
  if (!batch_ || finished.outcome.size() != 1) throw wire::Malformed("an outcome out of turn");
  wire::OutcomeT& outcome = finished.outcome.front();
  Place place = first_unended_;
  while (place < ended_.size() && (ended_[place] || batch_->tasks[place].id() != outcome.task)) {
    ++place;
  }
  const bool result_is_block = !outcome.result.empty() && outcome.result.front().block_bytes > 0;
  const auto is_own = [&](const wire::BlockInfoT& block) { return block.id.app == app(); };
  if (place == ended_.size() || outcome.status > TaskStatus::fetch_failed ||
      finished.contents.size() != outcome.blocks.size() + (result_is_block ? 1 : 0) ||
      !std::ranges::all_of(outcome.blocks, is_own)) {
    throw wire::Malformed("an invalid outcome");
  }
  // What the task has written now counts as blocks.
  release_disk();
  std::uint64_t block_bytes = result_is_block ? outcome.result.front().block_bytes : 0;
  for (const wire::BlockInfoT& block : outcome.blocks) block_bytes += block.bytes;
  if (block_bytes > 0) host_.disk.prepare_for_blocks(block_bytes);
  Ending ending{std::move(outcome)};
  for (wire::BlockContentT& content : finished.contents) ending.contents.push_back(keep(content));
  has_finished_a_task_ = true;
  // If the core refuses a large block, the janitor holds its last reference, and deletes the file.
  std::vector<Content> large =
      block_bytes > blocks::small_bytes ? ending.contents : std::vector<Content>{};
  end_task(place, std::move(ending));
  std::erase_if(large, [](const Content& content) { return content.use_count() != 1; });
  if (!large.empty()) host_.janitor.dispose(std::move(large));
}

Content WorkerProcess::keep(wire::BlockContentT& content) {
  try {
    if (!content.bytes.empty()) return host_.store.keep_bytes(std::move(content.bytes));
    if (content.path.empty()) return nullptr;
    const std::string name = content.path.substr(content.path.rfind('/') + 1);
    return host_.store.keep_file(scope_->scratch.path() + "/" + name);
  } catch (const Error& error) {
    log::warn("{}", error.what());
    return nullptr;
  }
}

void WorkerProcess::end_task(Place place, Ending ending) {
  ended_[place] = true;
  while (first_unended_ < ended_.size() && ended_[first_unended_]) ++first_unended_;
  wire::OutcomeT& outcome = ending.outcome;
  std::string printed = output_.take_tail(batch_->tasks[place].partition());
  if (outcome.status != TaskStatus::succeeded) outcome.printed = std::move(printed);
  output_.flush(--unended_ == 0);
  host_.core.task_ended(batch_->slot, std::move(ending));
  if (unended_ > 0) return;
  batch_.reset();
  mailbox_timer_.cancel();
}

void WorkerProcess::withdraw(std::span<const TaskId> sorted_tasks) {
  for (Place place = first_unended_; batch_ && place < ended_.size(); ++place) {
    const TaskId task = batch_->tasks[place].id();
    if (!ended_[place] && std::ranges::binary_search(sorted_tasks, task) &&
        mailbox_.withdraw(place)) {
      end_task(place, ending_without_output(task, TaskStatus::returned));
    }
  }
}

void WorkerProcess::catch_up() {
  collect();
  socket_.catch_up();
}

void WorkerProcess::recall(std::span<const TaskId> tasks, bool kill) {
  std::vector<TaskId> chosen{tasks.begin(), tasks.end()};
  std::ranges::sort(chosen);
  withdraw(chosen);
  const auto one_still_runs = [&] {
    catch_up();
    return batch_ && std::ranges::binary_search(chosen, batch_->tasks[first_unended_].id());
  };
  try {
    if (!kill || !one_still_runs()) return;
    // The kill must not hit the next task instead.
    std::vector<TaskId> all;
    for (const wire::Task& task : batch_->tasks) all.push_back(task.id());
    std::ranges::sort(all);
    withdraw(all);
    if (one_still_runs()) stop();
  } catch (const Error& error) {
    stop_broken(error.what());
  }
}

void WorkerProcess::stop(TaskStatus status, const std::string& error) {
  if (std::exchange(stopped_, true)) return;
  kill(-child_.pid, SIGKILL);
  scope_->ended = true;
  abandon_batch(status, error, status != TaskStatus::killed && !has_finished_a_task_);
}

void WorkerProcess::stop_broken(const std::string& fault) {
  if (ready_) return stop(TaskStatus::failed, "the worker was stopped over " + fault);
  stop(TaskStatus::failed, "the program cannot run on the executor: " + fault);
}

void WorkerProcess::on_exit() {
  const int status = end_process_group(child_.pid);
  exit_watch_ = {};
  gone_ = true;
  if (std::exchange(stopped_, true)) return;
  try {
    catch_up();
  } catch (const Error& error) {
    log::debug("a dead worker left {}", error.what());
  }
  output_.read();
  const bool from_outside = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  const bool cannot_load = !ready_ && !from_outside;
  std::string error = cannot_load ? "the program cannot start on the executor: it " : "the worker ";
  error += describe_exit(status);
  if (from_outside) error += ", perhaps for lack of memory";
  if (const std::string printed = output_.last_errors(); !printed.empty()) {
    error += " after printing:\n" + printed;
  }
  error += readable_trace(mailbox_.crash_report());
  abandon_batch(TaskStatus::failed, error, !has_finished_a_task_);
}

void WorkerProcess::abandon_batch(TaskStatus status, const std::string& error,
                                  bool even_unstarted) {
  start_timer_.cancel();
  if (!batch_) return;
  std::vector<bool> started(ended_.size());
  for (Place place = 0; place < ended_.size(); ++place) started[place] = !mailbox_.withdraw(place);
  try {
    catch_up();
  } catch (const Error& damage) {
    log::debug("a stopped worker left {}", damage.what());
  }
  output_.read();
  std::optional<Place> culprit;
  for (Place place = 0; place < ended_.size(); ++place) {
    if (!ended_[place] && (started[place] || (even_unstarted && !culprit))) culprit = place;
  }
  const wire::TaskProgressT last = read_gauges(gauges());
  while (batch_) {
    const Place place = first_unended_;
    const TaskId task = batch_->tasks[place].id();
    Ending ending = place == culprit ? ending_without_output(task, status, error)
                                     : ending_without_output(task, TaskStatus::returned);
    if (task == last.task) {
      ending.outcome.metrics = last.metrics;
      ending.outcome.spent_us = last.spent_us;
    }
    end_task(place, std::move(ending));
  }
}

wire::TaskOutputT WorkerProcess::label() const {
  wire::TaskOutputT label{.app = app()};
  if (batch_) {
    label.node = batch_->set->stage.node;
    label.partition =
        batch_->tasks[std::min<std::size_t>(mailbox_.current(), ended_.size() - 1)].partition();
  }
  return label;
}

}  // namespace relight::executor
