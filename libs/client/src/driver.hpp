#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "accumulator_ledger.hpp"
#include "job_results.hpp"
#include "relight/core/units.hpp"
#include "relight/wire/driver.hpp"

namespace relight::client {

/// The driver's state machine, with no socket, thread or clock. It owns the lineage and the jobs,
/// which it states again to each new planner. A job's JobResults knows which results have arrived,
/// and the AccumulatorLedger which updates count.
class Driver {
 public:
  /// A large result, to be read from the executor that holds it. Answer with fetched().
  struct Fetch {
    BlockId block;
    Digest digest = 0;
    std::uint64_t bytes = 0;
    std::string address;
    /// JobResults::fetch_round() when it began.
    std::uint64_t round = 0;
  };

  struct Effects {
    /// In order, for the current session.
    std::vector<wire::FromDriver> sends;
    std::vector<Fetch> fetches;
    std::vector<wire::TaskOutputT> output;
  };

  /// How much of a job's results may be held at once, and what to tell a user who passes that.
  struct ResultLimit {
    std::uint64_t bytes;
    std::string advice;
  };

  /// Its `state` changes once, in end(): from running to succeeded, failed or cancelled.
  struct Job {
    wire::SubmitJobT request;
    ResultLimit limit;
    JobResults results;
    wire::JobState state = wire::JobState::running;
    std::string error;
    std::optional<wire::JobProgressT> progress;
  };

  static constexpr std::uint32_t max_failed_fetches = 8;

  explicit Driver(wire::OpenAppT app) : app_(std::move(app)) {}

  /// Takes an encoded Program. It has no effect once a job has started workers.
  void set_program(std::string program);

  /// Defines a node, or replaces its definition. Its parents must be defined.
  void define(wire::NodeT node);
  /// Releases a defined data or shuffle node. Its children must be gone and its jobs ended.
  void release(NodeId node);
  /// The local checkpoints whose lineage the planner permits to be cut. It may take a permit back,
  /// so check this and define the node as cut with no message received in between.
  const std::set<NodeId>& cuttable() const { return cuttable_; }

  /// Starts a job on a defined result node, which names it from then on.
  void submit(wire::SubmitJobT request, ResultLimit limit = {~std::uint64_t{0}, {}});
  /// Ends a job as `failed` or `cancelled`, unless it has ended.
  void stop_job(NodeId job, wire::JobState state, std::string error);
  /// A job is known from submit() until forget(), for which it must have ended. Results are taken
  /// with either `results.hand_over()` or `results.lend()`.
  Job& job(NodeId node) { return jobs_.at(node); }
  void forget(NodeId job);
  std::vector<NodeId> running_jobs() const;
  /// The jobs that have got results or have ended since the last call.
  std::set<NodeId> take_changed_jobs() { return std::exchange(changed_jobs_, {}); }

  /// The accumulator updates that have become due, which happens when a job ends.
  std::vector<wire::AccumulatorUpdateT> take_due_accumulator_updates() {
    return ledger_.take_due();
  }

  /// The sums of the step reports that have come since the last call.
  std::vector<wire::StepReportT> take_step_reports() { return std::exchange(step_reports_, {}); }

  /// Ends the application. Every job must have ended.
  void close();

  /// A session with the planner has begun or broken.
  void connected();
  void disconnected();
  void receive(wire::ToDriver message);
  /// `bytes` is empty if the result could not be had, and then `error` says why.
  void fetched(const Fetch& fetch, std::optional<std::string> bytes, const std::string& error = {});

  Effects take_effects();
  /// Whether the pending effects must be carried out now. Mere clean-up may wait for the next job.
  bool urgent() const { return urgent_; }
  bool has_sends() const { return !effects_.sends.empty(); }

  bool is_connected() const { return connected_; }
  /// Empty until a planner has answered.
  const std::optional<wire::ClusterSizeT>& cluster() const { return cluster_; }
  /// Whether it has no node and no job.
  bool empty() const { return nodes_.empty() && jobs_.empty() && ledger_.empty(); }

 private:
  void handle(wire::ClusterSizeT& size);
  void handle(wire::ResultsT& results);
  void handle(wire::RecallResultsT& recall);
  void handle(wire::BlockAccumulatorUpdatesT& block);
  void handle(wire::JobFailedT& failure);
  void handle(wire::NodeCachedT& cached);
  void handle(wire::JobProgressT& progress);
  void handle(wire::TaskOutputT& output);
  void handle(wire::StepReportsT& steps);

  Job* running(NodeId node);
  void end(Job& job, wire::JobState state, std::string error);
  void send(wire::FromDriver message);
  void send_node(const wire::NodeT& node);
  /// The last pending message if it is a `Message`, and otherwise a new one.
  template <class Message>
  Message& extend();

  wire::OpenAppT app_;
  std::map<NodeId, wire::NodeT> nodes_;
  std::map<NodeId, Job> jobs_;
  std::set<NodeId> changed_jobs_;
  std::set<NodeId> cuttable_;
  AccumulatorLedger ledger_;
  std::vector<wire::StepReportT> step_reports_;

  std::optional<wire::ClusterSizeT> cluster_;
  bool connected_ = false;
  Effects effects_;
  bool urgent_ = false;
};

}  // namespace relight::client
