#include "driver.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/core.h>

#include "relight/wire/step_reports.hpp"

namespace relight::client {
namespace {

/// With limits::inline_bytes of code each, this many make a message of 8 MiB.
constexpr std::size_t nodes_per_message = 256;
constexpr std::size_t max_untaken_step_reports = 4096;

bool awaits_cut(const wire::NodeT& node) { return node.pinned && !node.cut; }

}  // namespace

void Driver::set_program(std::string program) {
  app_.program = std::move(program);
  send(app_);
}

void Driver::define(wire::NodeT node) {
  if (!awaits_cut(node)) cuttable_.erase(node.id);
  send_node(node);
  nodes_[node.id] = std::move(node);
}

void Driver::release(NodeId node) {
  nodes_.erase(node);
  cuttable_.erase(node);
  ledger_.release(node);
  if (connected_) extend<wire::ReleaseNodesT>().nodes.push_back(node);
}

void Driver::submit(wire::SubmitJobT request, ResultLimit limit) {
  const NodeId node = request.node;
  JobResults results{request, nodes_.at(node).partitions};
  send(request);
  Job& job = jobs_.emplace(node, Job{std::move(request), std::move(limit), std::move(results)})
                 .first->second;
  if (job.results.complete()) end(job, wire::JobState::succeeded, {});
}

void Driver::stop_job(NodeId job, wire::JobState state, std::string error) {
  if (Job* found = running(job)) end(*found, state, std::move(error));
}

void Driver::forget(NodeId job) {
  RELIGHT_CHECK(running(job) == nullptr);
  jobs_.erase(job);
  changed_jobs_.erase(job);
}

std::vector<NodeId> Driver::running_jobs() const {
  std::vector<NodeId> nodes;
  for (const auto& [node, job] : jobs_) {
    if (job.state == wire::JobState::running) nodes.push_back(node);
  }
  return nodes;
}

void Driver::close() { send(wire::CloseAppT{}); }

void Driver::connected() {
  disconnected();
  connected_ = true;
  send(app_);
  for (const auto& [id, node] : nodes_) send_node(node);
  for (const NodeId node : running_jobs()) {
    wire::SubmitJobT request = job(node).request;
    job(node).results.describe(request);
    send(std::move(request));
  }
  send(wire::ReconciledT{});
}

// Results that were being fetched count as missing. A new planner finds them on their executors
// and offers them again; the same planner has them computed again.
void Driver::disconnected() {
  connected_ = false;
  effects_.sends.clear();
  effects_.fetches.clear();
  cuttable_.clear();
  for (const NodeId node : running_jobs()) job(node).results.abandon_fetches();
}

void Driver::receive(wire::ToDriver message) {
  std::visit([this](auto& body) { handle(body); }, message);
}

void Driver::handle(wire::ClusterSizeT& size) { cluster_ = size; }

void Driver::handle(wire::ResultsT& results) {
  Job* job = running(results.node);
  if (job == nullptr) return;
  changed_jobs_.insert(results.node);
  for (wire::ResultT& result : results.results) {
    if (!job->results.accept(result)) continue;
    if (job->results.bytes() > job->limit.bytes) {
      end(*job, wire::JobState::failed,
          fmt::format("the results of job {} are larger than {}; {}", job->request.number,
                      format_bytes(job->limit.bytes), job->limit.advice));
      return;
    }
    if (result.block_bytes != 0) {
      effects_.fetches.push_back({{app_.app, results.node, result.partition},
                                  result.block_digest,
                                  result.block_bytes,
                                  std::move(result.address),
                                  job->results.fetch_round()});
      urgent_ = true;
    }
  }
  if (job->results.complete()) end(*job, wire::JobState::succeeded, {});
}

void Driver::fetched(const Fetch& fetch, std::optional<std::string> bytes,
                     const std::string& error) {
  Job* job = running(fetch.block.node);
  if (job == nullptr || job->results.fetch_round() != fetch.round) return;
  const Partition partition = fetch.block.partition;
  if (bytes) {
    changed_jobs_.insert(fetch.block.node);
    job->results.finish_fetch(partition, std::move(*bytes));
    if (job->results.complete()) end(*job, wire::JobState::succeeded, {});
    return;
  }
  if (job->results.fail_fetch(partition) < max_failed_fetches) {
    send(wire::WantResultsT{.node = fetch.block.node, .partitions = {partition}});
    return;
  }
  end(*job, wire::JobState::failed,
      fmt::format("job {} failed: the result of partition {} was lost {} times on its way to the "
                  "driver, last from {}: {}",
                  job->request.number, partition, max_failed_fetches, fetch.address, error));
}

void Driver::handle(wire::RecallResultsT& recall) {
  if (nodes_.contains(recall.node) && !jobs_.contains(recall.node)) {
    // For a dataset this takes NodeCached back. The answer follows the cut, if there was one.
    cuttable_.erase(recall.node);
    return send(wire::WantResultsT{.node = recall.node});
  }
  Job* job = running(recall.node);
  if (job == nullptr) return;
  const bool too_late = job->results.any_handed_over();
  job->results.clear();
  if (too_late) {
    end(*job, wire::JobState::failed,
        fmt::format("job {} failed: its input changed after some results had been handed to the "
                    "program ({}). Checkpoint data that differs when it is computed again.",
                    job->request.number, recall.reason));
  }
}

void Driver::handle(wire::BlockAccumulatorUpdatesT& block) {
  const auto node = nodes_.find(block.node);
  if (node != nodes_.end()) ledger_.record(std::move(block), node->second.partitions);
}

void Driver::handle(wire::JobFailedT& failure) {
  const bool cancelled = failure.state == wire::JobState::cancelled;
  stop_job(failure.node, cancelled ? failure.state : wire::JobState::failed,
           std::move(failure.error));
}

void Driver::handle(wire::NodeCachedT& cached) {
  const auto node = nodes_.find(cached.node);
  if (node != nodes_.end() && awaits_cut(node->second)) cuttable_.insert(cached.node);
}

void Driver::handle(wire::JobProgressT& progress) {
  if (Job* job = running(progress.node)) job->progress = std::move(progress);
}

void Driver::handle(wire::TaskOutputT& output) { effects_.output.push_back(std::move(output)); }

void Driver::handle(wire::StepReportsT& steps) {
  for (const wire::StepReportT& report : steps.reports) {
    wire::add_to(step_reports_, report, max_untaken_step_reports);
  }
}

Driver::Job* Driver::running(NodeId node) {
  const auto found = jobs_.find(node);
  const bool runs = found != jobs_.end() && found->second.state == wire::JobState::running;
  return runs ? &found->second : nullptr;
}

void Driver::end(Job& job, wire::JobState state, std::string error) {
  job.state = state;
  job.error = std::move(error);
  changed_jobs_.insert(job.request.node);
  ledger_.count(job.results.take_accumulator_updates());
  nodes_.erase(job.request.node);

  const wire::EndJobT message{.node = job.request.node, .state = state, .error = job.error};
  if (state != wire::JobState::succeeded) {
    job.results.clear();
    send(message);
  } else if (connected_) {
    // After a success the message only frees the result node, so it is not urgent.
    effects_.sends.emplace_back(message);
  }
}

Driver::Effects Driver::take_effects() {
  urgent_ = false;
  return std::exchange(effects_, {});
}

void Driver::send(wire::FromDriver message) {
  if (!connected_) return;
  effects_.sends.push_back(std::move(message));
  urgent_ = true;
}

void Driver::send_node(const wire::NodeT& node) {
  if (!connected_) return;
  if (extend<wire::DefineNodesT>().nodes.size() == nodes_per_message) send(wire::DefineNodesT{});
  extend<wire::DefineNodesT>().nodes.push_back(node);
  urgent_ = true;
}

template <class Message>
Message& Driver::extend() {
  auto& sends = effects_.sends;
  if (sends.empty() || !std::holds_alternative<Message>(sends.back())) {
    sends.emplace_back(Message{});
  }
  return std::get<Message>(sends.back());
}

}  // namespace relight::client
