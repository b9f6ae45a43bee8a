#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "executor_link.hpp"
#include "fetched_chunks.hpp"
#include "piece_block.hpp"
#include "read_ahead.hpp"
#include "relight/blocks/spool.hpp"
#include "relight/core/split.hpp"
#include "relight/wire/worker.hpp"
#include "relight/worker/task.hpp"

namespace relight::worker {

/// The code that comes as blobs, for as long as any stage holds it. It can have something for each
/// partition, so a program that runs a job for each partition must not load it for each job.
class LongCode {
 public:
  /// This object must outlive what it returns.
  std::shared_ptr<const std::string> load(ExecutorLink& executor, const BlobId& id);

 private:
  std::map<BlobId, std::weak_ptr<const std::string>> loaded_;
};

/// A stage as its tasks find it. Nothing is decoded before a task runs, so that a failure or a
/// crash always has a task to be charged to.
class LoadedStage {
 public:
  LoadedStage(TaskSetId set, std::string plan, LongCode& long_code)
      : set_(set), encoded_plan_(std::move(plan)), long_code_(long_code) {}

  TaskSetId set() const { return set_; }
  /// The rest is only for after this.
  void open(ExecutorLink& executor);

  /// Without the last node if the worker runs that itself.
  const Stage& stage() const { return *stage_; }
  const wire::StagePlanT& plan() const { return plan_; }
  const wire::NodeT& last() const { return plan_.nodes.back(); }
  const wire::NodeT& planned(NodeId id) const;
  /// Of a cached partition. Zero if the plan names none.
  ExecutorId holder(NodeId node, Partition partition) const;

  /// Made by the first task that needs it, and again after one has thrown.
  std::unique_ptr<Runner>& runner() { return runner_; }

  ReadAhead& read_ahead() { return *read_ahead_; }
  /// Unlike the rest, this may be called before open().
  void end_batch();

 private:
  TaskSetId set_;
  std::string encoded_plan_;
  LongCode& long_code_;
  std::vector<std::shared_ptr<const std::string>> held_code_;
  wire::StagePlanT plan_;
  std::optional<Stage> stage_;
  std::unique_ptr<Runner> runner_;
  std::optional<ReadAhead> read_ahead_;
};

/// Runs one task, and keeps account of what it reads and makes.
class Attempt final : public Task {
 public:
  /// `tasks` is this one and the rest of its batch.
  Attempt(ExecutorLink& executor, LoadedStage& stage, const RunnerFactory& make_runner,
          std::span<const wire::Task> tasks)
      : executor_(executor),
        stage_(stage),
        make_runner_(make_runner),
        task_(tasks.front()),
        tasks_(tasks) {}

  wire::FinishedT run();

  TaskId id() const override { return task_.id(); }
  Partition partition() const override { return PieceId::of(task_.partition()).partition; }
  std::uint32_t attempt() const override { return task_.attempt(); }
  std::unique_ptr<Input> read_shuffle(const Node& shuffle, Partition segment) override;
  std::unique_ptr<Input> load(const Node& node, Partition partition) override;
  Piece* piece() override { return piece_ ? &*piece_ : nullptr; }
  std::shared_ptr<Input> read_pieces(const Node& node) override;
  std::string_view blob(const BlobId& id) override { return executor_.blob(id); }
  std::string blob_path(const BlobId& id) const override { return executor_.blob_path(id); }
  Grant grant() const override;
  std::vector<std::string> all_gather(std::string message) override {
    return executor_.pass_barrier(std::move(message), /*last=*/false);
  }
  std::uint64_t memory_budget() const override { return executor_.settings().memory_budget; }
  std::uint64_t memory_limit() const override { return executor_.settings().memory_limit; }
  const std::string& scratch_directory() const override {
    return executor_.settings().scratch_directory;
  }

 private:
  /// What belongs to the one block or result that is being computed.
  struct Account {
    std::vector<Read> reads;
    std::vector<wire::AccumulatorUpdateT> accumulator_updates;
  };
  struct MadeBlock {
    wire::BlockInfoT info;
    std::unique_ptr<blocks::Spool> spool;
  };
  class ChunkInput;

  void make_piece();
  void make_result();
  void write_result(Output& output);
  MadeBlock& make_block(const Node& node, Partition partition);
  void compute(const Node& node, Partition partition, Output& output);
  /// Runs `work` on a new account, and returns that.
  Account account_for(const std::function<void()>& work);
  void collect_accumulator_updates();
  void add_accumulator_update(wire::AccumulatorUpdateT update);
  /// Adds what the pieces have read, and have added to accumulators, to the account.
  void account_for_pieces();

  /// Puts how much it has to read on the gauges.
  void show_input();
  std::unique_ptr<Input> open_made(MadeBlock& block);
  /// Notes why `read` failed before it lets the error pass, since the user's code may swallow it.
  template <class Read>
  auto reading_input(const Read& read);
  [[noreturn]] void fail_input(const FetchError& error);
  wire::FinishedT conclude(wire::TaskStatus status, std::string error);

  ExecutorLink& executor_;
  LoadedStage& stage_;
  const RunnerFactory& make_runner_;
  wire::Task task_;
  std::span<const wire::Task> tasks_;

  std::optional<Piece> piece_;
  /// From read_pieces(), until the block or result that reads them is done.
  std::shared_ptr<PieceMerger> pieces_;

  Account account_;
  /// In the order in which they were finished, so each comes after those that it read.
  std::vector<std::unique_ptr<MadeBlock>> made_;
  std::map<std::pair<NodeId, Partition>, MadeBlock*> made_by_id_;
  std::uint64_t made_in_memory_ = 0;
  std::optional<wire::ResultT> result_;
  std::optional<blocks::Spool> result_bytes_;
  std::optional<wire::FetchFailureT> fetch_failure_;
  /// Why input could not be read, whether or not a block is to blame.
  std::string input_error_;
  std::uint64_t accumulator_update_bytes_ = 0;
  Duration fetch_wait_{};
  std::uint64_t shuffle_read_bytes_ = 0;
  std::uint64_t shuffle_written_bytes_ = 0;
};

}  // namespace relight::worker
