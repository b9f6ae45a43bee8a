#include "relight/api/job.hpp"

#include <future>

#include "application.hpp"
#include "debugger.hpp"

namespace relight::detail {
namespace {

std::shared_ptr<client::Job> submit(const Action& action) {
  const Lineage& result = *action.result;
  client::JobSpec spec{.result = result.node, .options = result.application->job_options()};
  if (const auto& wanted = action.options.partitions) {
    spec.partitions.emplace(wanted->begin(), wanted->end());
  }
  if (is_being_debugged()) {
    // The second attempt gets the debugger, and may take any time.
    spec.options.max_failures = 2;
    spec.options.speculation = false;
    spec.options.task_deadline = {};
  }
  return result.application->session().submit(std::move(spec));
}

void deliver_results(client::Job& job, const ResultHandler& handler) {
  for (auto results = job.next(); !results.empty(); results = job.next()) {
    for (const auto& [partition, bytes] : results) handler(static_cast<int>(partition), bytes);
  }
}

}  // namespace

Action::Action(LineagePtr result) : result(std::move(result)) {}
Action::Action(const Action&) = default;
Action::~Action() = default;

Action make_action(const Lineage& dataset, Call call, Code code, bool reads_all) {
  dataset.application->key_checks().throw_if_failed(dataset.node);
  NodeBuilder builder = narrow(dataset, call, Keys::changed);
  builder.spec.kind = NodeKind::result;
  builder.spec.reads_all = reads_all;
  return Action(builder.finish(std::move(code)));
}

std::vector<std::string> run_encoded(const Action& action) {
  if (may_run_locally(action)) return {run_locally(action).bytes};
  return submit(action)->wait();
}

void run_in_order(const Action& action,
                  const std::function<void(std::vector<std::string>&, bool, std::size_t)>& use) {
  // Room that is reserved and never used costs no memory, but the kernel refuses absurd amounts.
  constexpr std::size_t max_guess = 2 * GiB;
  const auto job = may_run_locally(action) ? nullptr : submit(action);
  const auto& wanted = action.options.partitions;
  const std::size_t partitions = wanted ? wanted->size() : action.result->partitions();
  for (bool last = false; !last;) {
    client::ResultRun run =
        job ? job->next_run() : client::ResultRun{.results = run_encoded(action), .last = true};
    last = run.last;
    std::size_t bytes = 0;
    for (const std::string& records : run.results) bytes += records.size();
    if (!last && bytes > 0) {
      bytes = std::min(bytes / run.results.size() * (partitions + (partitions / 4)), max_guess);
    }
    use(run.results, run.starts_over, bytes);
  }
}

void run_encoded(const Action& action, const ResultHandler& handler) {
  if (!may_run_locally(action)) return deliver_results(*submit(action), handler);
  const client::PartitionResult result = run_locally(action);
  handler(static_cast<int>(result.partition), result.bytes);
}

}  // namespace relight::detail

namespace relight {

struct JobWaiter::State {
  ~State() {
    if (job) job->cancel();
    ended.wait();
  }

  /// Null if the job runs in the driver.
  std::shared_ptr<client::Job> job;
  std::shared_future<void> ended;
};

JobWaiter::JobWaiter(const detail::Action& action, detail::ResultHandler handler) {
  auto job = detail::may_run_locally(action) ? nullptr : detail::submit(action);
  auto ended = std::async(std::launch::async, [job, action, handler = std::move(handler)] {
    if (!job) return detail::run_encoded(action, handler);
    try {
      detail::deliver_results(*job, handler);
    } catch (...) {
      job->cancel();
      throw;
    }
  });
  state_ = std::make_unique<State>(std::move(job), std::move(ended));
}

JobWaiter::JobWaiter(JobWaiter&&) noexcept = default;
JobWaiter& JobWaiter::operator=(JobWaiter&&) noexcept = default;
JobWaiter::~JobWaiter() = default;

void JobWaiter::wait() { state_->ended.get(); }

bool JobWaiter::wait_for(Duration timeout) {
  return state_->ended.wait_for(timeout) == std::future_status::ready;
}

void JobWaiter::cancel() {
  if (state_->job) state_->job->cancel();
}

}  // namespace relight
