#include "attempt.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include <boost/core/demangle.hpp>
#include <cxxabi.h>
#include <fmt/core.h>

#include "checkpoint.hpp"
#include "relight/blocks/pieces.hpp"
#include "relight/core/hasher.hpp"
#include "relight/core/limits.hpp"
#include "relight/wire/locations.hpp"
#include "task_meter.hpp"

namespace relight::worker {
namespace {

using wire::TaskStatus;

/// The planner places reducers by segment sizes only below this many maps and segments. Past that,
/// no executor holds enough of a reducer's input for locality to matter.
constexpr Partition max_sized_partitions = 1000;
/// The small blocks of one task go to files past this.
constexpr std::uint64_t max_made_in_memory = 8 * MiB;
/// A piece may store this much, however little it reads.
constexpr std::uint64_t min_piece_allowance = 16 * MiB;

/// A map output is compressed while the disk is slow. A cached partition never is, since tasks read
/// it in place, again and again.
class BlockOutput final : public Output {
 public:
  BlockOutput(blocks::BlockWriter& writer, bool is_shuffle)
      : writer_(writer), is_shuffle_(is_shuffle) {}
  void write(Partition segment, std::string_view chunk) override {
    const bool compress = is_shuffle_ && blocks::is_disk_slow();
    const ActivityScope scope{Activity::writing, chunk.size()};
    blocks::write_in_pieces(
        chunk, [&](std::string_view piece) { writer_.write(segment, piece, compress); });
  }

 private:
  blocks::BlockWriter& writer_;
  bool is_shuffle_;
};

class ResultOutput final : public Output {
 public:
  explicit ResultOutput(blocks::Spool& spool) : spool_(spool) {}
  void write(Partition /*segment*/, std::string_view chunk) override {
    if (!hasher_ && spool_.size() + chunk.size() > limits::inline_bytes) {
      static_assert(limits::inline_bytes <= blocks::small_bytes, "so far it is all in memory");
      hasher_.emplace().add(spool_.bytes());
    }
    if (hasher_) hasher_->add(chunk);
    spool_.append(chunk);
  }

  /// Only a result that is too large to travel inline has one.
  Digest digest() const { return hasher_.value().digest(); }

 private:
  blocks::Spool& spool_;
  std::optional<Hasher> hasher_;
};

wire::BlockContentT content_of(blocks::Spool& spool) {
  if (spool.overflowed()) return {};
  if (spool.in_file()) return {.path = spool.release_file()};
  return {.bytes = spool.release_memory()};
}

std::string shortened(std::string error) {
  constexpr std::size_t half = limits::error_bytes / 2;
  if (error.size() > limits::error_bytes) error.replace(half, error.size() - (2 * half), " [...] ");
  return error;
}

std::string type_of_current_exception() {
  return boost::core::demangle(abi::__cxa_current_exception_type()->name());
}

}  // namespace

template <class Read>
auto Attempt::reading_input(const Read& read) {
  try {
    return read();
  } catch (const FetchError& error) {
    fail_input(error);
  } catch (const Error& error) {
    if (input_error_.empty()) input_error_ = error.what();
    throw;
  }
}

/// Chunks of blocks, each checked just before it is used, which also brings it into the cache.
class Attempt::ChunkInput final : public Input {
 public:
  ChunkInput(Attempt& attempt, std::shared_ptr<FetchedChunks> fetched, Partition segment)
      : attempt_(attempt),
        fetched_(std::move(fetched)),
        segment_(segment),
        joiner_(attempt.scratch_directory()) {}

  std::string_view next() override {
    return joiner_.next([this] { return next_piece(); });
  }

  std::uint64_t bytes() const override { return fetched_->record_bytes(segment_); }

 private:
  std::string_view next_piece() {
    const blocks::Chunk* chunk =
        attempt_.reading_input([&] { return fetched_->chunk(segment_, next_); });
    if (chunk == nullptr) return {};
    const ActivityScope scope{Activity::reading, chunk->bytes.size()};
    if (!chunk->intact()) attempt_.fail_input(fetched_->wrong_checksum(*chunk));
    ++next_;
    return chunk->bytes;
  }

  Attempt& attempt_;
  std::shared_ptr<FetchedChunks> fetched_;
  Partition segment_;
  std::size_t next_ = 0;
  blocks::PieceJoiner<> joiner_;
};

wire::FinishedT Attempt::run() {
  const auto started = std::chrono::system_clock::now().time_since_epoch();
  const Time start = Clock::now();
  auto status = TaskStatus::failed;
  TaskMeter meter{executor_.mailbox().gauges(), *this, start};
  std::string error;
  try {
    stage_.open(executor_);
    if (stage_.last().builtin == wire::Builtin::make_piece) {
      make_piece();
    } else if (static_cast<NodeKind>(stage_.last().kind) == NodeKind::result) {
      make_result();
    } else {
      shuffle_written_bytes_ = make_block(stage_.stage().last(), partition()).info.bytes;
    }
    // No task of a gang succeeds before all have done their work.
    if (executor_.grant().gang != 0) executor_.pass_barrier({}, /*last=*/true);
    status = TaskStatus::succeeded;
  } catch (const FatalError& fatal) {
    status = TaskStatus::fatal;
    error = fatal.what();
  } catch (const Error& own) {
    error = own.what();
  } catch (const std::exception& other) {
    error = type_of_current_exception() + ": " + other.what();
  } catch (...) {
    error = "an exception of type " + type_of_current_exception();
  }
  // The partition is then computed whole, and an error of the user's gets its retries there.
  if (piece_ && status == TaskStatus::failed) status = TaskStatus::fatal;
  if (fetch_failure_) {
    status = TaskStatus::fetch_failed;
    error = input_error_;
  }
  if (status != TaskStatus::succeeded) stage_.runner().reset();
  wire::FinishedT finished = conclude(status, std::move(error));
  finished.outcome.front().spent_us = meter.spent_us();
  finished.outcome.front().metrics = {
      to_micros(started),  to_micros(Clock::now() - start), input_bytes,
      shuffle_read_bytes_, shuffle_written_bytes_,          spilled_bytes};
  return finished;
}

Grant Attempt::grant() const {
  const wire::GrantT& given = executor_.grant();
  Grant grant{.cpus = given.cpus, .gang = given.gang_addresses};
  for (const wire::ResourceT& resource : given.resources) {
    grant.resources[resource.name] = resource.addresses;
  }
  return grant;
}

wire::FinishedT Attempt::conclude(TaskStatus status, std::string error) {
  wire::FinishedT finished;
  wire::OutcomeT& outcome = finished.outcome.emplace_back();
  outcome.task = id();
  outcome.status = status;
  outcome.fetch_wait_us = to_micros(fetch_wait_);
  outcome.error = shortened(std::move(error));
  outcome.shuffled_records = shuffled_records;
  for (HotKey& key : hot_keys) {
    outcome.hot_keys.push_back(
        {.hash = key.hash, .records = key.records, .text = std::move(key.text)});
  }
  if (stage_.runner()) stage_.runner()->report_steps(outcome.step_reports);
  if (fetch_failure_) outcome.fetch_failure.push_back(*fetch_failure_);
  for (const auto& block : made_) {
    outcome.blocks.push_back(std::move(block->info));
    finished.contents.push_back(content_of(*block->spool));
  }
  if (result_) {
    if (result_->block_bytes > 0) finished.contents.push_back(content_of(*result_bytes_));
    outcome.result.push_back(std::move(*result_));
  }
  return finished;
}

void Attempt::make_piece() {
  const PieceId id = PieceId::of(task_.partition());
  piece_.emplace(id.index, id.count);
  tasks_ = tasks_.first(1);  // Nothing is read ahead for other pieces.
  const Node& node = stage_.stage().node(stage_.plan().split_node);
  blocks::BlockWriter block{result_bytes_.emplace(scratch_directory())};
  BlockOutput output{block, /*is_shuffle=*/false};
  const auto max_bytes = [&] {
    return std::max(min_piece_allowance, limits::piece_growth * shuffle_read_bytes_ / id.count);
  };
  PieceWriter writer{output, {node.id, memory_budget()}, max_bytes};
  Account account = account_for([&] { compute(node, id.partition, writer); });
  // The partition's own task reports those of all the pieces, within the limit for one task.
  if (accumulator_update_bytes_ > limits::accumulator_update_bytes / 2 / id.count) {
    throw Error("its accumulator updates are too large to be made in pieces");
  }
  writer.finish(
      {.reads = account.reads, .accumulator_updates = std::move(account.accumulator_updates)});
  const Digest digest = block.finish(account.reads);
  result_ = {.partition = id.task(),
             .block_bytes = result_bytes_->size(),
             .block_digest = digest,
             .reads = std::move(account.reads)};
}

void Attempt::make_result() {
  blocks::Spool& spool = result_bytes_.emplace(scratch_directory());
  ResultOutput output{spool};
  Account account = account_for([&] { write_result(output); });
  spool.finish();
  wire::ResultT result{.partition = partition(),
                       .reads = std::move(account.reads),
                       .accumulator_updates = std::move(account.accumulator_updates)};
  if (spool.size() <= limits::inline_bytes) {
    result.bytes = spool.release_memory();
  } else {
    result.block_bytes = spool.size();
    result.block_digest = output.digest();
  }
  result_ = std::move(result);
}

void Attempt::write_result(Output& output) {
  const wire::NodeT& last = stage_.last();
  if (last.builtin == wire::Builtin::none) {
    return compute(stage_.stage().last(), partition(), output);
  }
  const Node& parent = stage_.stage().node(last.edges.at(0).parent);
  const auto produce = [&](Output& part) {
    if (!parent.stored) return compute(parent, partition(), part);
    const auto input = load(parent, partition());
    for (auto chunk = input->next(); !chunk.empty(); chunk = input->next()) part.write(0, chunk);
  };
  if (last.builtin == wire::Builtin::write_checkpoint) {
    write_checkpoint(*this, last.code, produce, output);
  } else {
    load(parent, partition());
  }
}

Attempt::MadeBlock& Attempt::make_block(const Node& node, Partition partition) {
  using OnError = blocks::Spool::OnError;
  const bool is_shuffle = node.kind == NodeKind::shuffle;
  auto spool = std::make_unique<blocks::Spool>(
      scratch_directory(), is_shuffle ? OnError::fail : OnError::stay_in_memory);
  blocks::BlockWriter writer{*spool};
  BlockOutput output{writer, is_shuffle};
  Account account = account_for([&] { compute(node, partition, output); });

  wire::BlockInfoT info;
  info.id = {executor_.settings().app, node.id, partition};
  info.digest = writer.finish(account.reads, made_in_memory_ > max_made_in_memory);
  info.bytes = spool->size();
  info.reads = std::move(account.reads);
  info.accumulator_updates = std::move(account.accumulator_updates);
  if (is_shuffle && std::max(node.partitions, node.segments) < max_sized_partitions) {
    info.segment_sizes = writer.segment_sizes(node.segments);
  }
  if (is_shuffle) {
    for (const auto& [bytes, segment] : writer.large_segments(node.segments)) {
      info.large_segments.emplace_back(bytes, segment);
    }
  }
  if (!spool->in_file()) made_in_memory_ += info.bytes;
  made_.push_back(std::make_unique<MadeBlock>(MadeBlock{std::move(info), std::move(spool)}));
  return *made_.back();
}

void Attempt::compute(const Node& node, Partition partition, Output& output) {
  std::unique_ptr<Runner>& runner = stage_.runner();
  if (!runner) runner = make_runner_(stage_.stage());
  runner->compute(*this, node, partition, output);
}

Attempt::Account Attempt::account_for(const std::function<void()>& work) {
  collect_accumulator_updates();
  Account outer = std::exchange(account_, {});
  try {
    work();
    // Whatever swallowed the failure has computed from less than its whole input.
    if (!input_error_.empty()) throw Error(input_error_);
    if (pieces_) account_for_pieces();
    collect_accumulator_updates();
  } catch (...) {
    if (stage_.runner())
      stage_.runner()->take_accumulator_updates();  // Or the next task would count them.
    account_ = std::move(outer);
    throw;
  }
  std::ranges::sort(account_.reads);
  account_.reads.erase(std::ranges::unique(account_.reads).begin(), account_.reads.end());
  return std::exchange(account_, std::move(outer));
}

void Attempt::collect_accumulator_updates() {
  if (!stage_.runner()) return;
  for (AccumulatorUpdate& update : stage_.runner()->take_accumulator_updates()) {
    add_accumulator_update({.accumulator = update.accumulator, .value = std::move(update.value)});
  }
}

void Attempt::account_for_pieces() {
  for (wire::ResultT& piece : std::exchange(pieces_, {})->finish()) {
    account_.reads.insert(account_.reads.end(), piece.reads.begin(), piece.reads.end());
    for (auto& update : piece.accumulator_updates) add_accumulator_update(std::move(update));
  }
}

void Attempt::add_accumulator_update(wire::AccumulatorUpdateT update) {
  accumulator_update_bytes_ += update.value.size();
  account_.accumulator_updates.push_back(std::move(update));
  if (accumulator_update_bytes_ > limits::accumulator_update_bytes) {
    throw FatalError(fmt::format("the accumulator updates of one task exceed the limit of {}",
                                 format_bytes(limits::accumulator_update_bytes)));
  }
}

std::unique_ptr<Input> Attempt::read_shuffle(const Node& shuffle, Partition segment) {
  const Time start = Clock::now();
  const auto fetched = reading_input(
      [&] { return stage_.read_ahead().segment(stage_.planned(shuffle.id), segment, tasks_); });
  fetch_wait_ += Clock::now() - start;
  account_.reads.push_back({shuffle.id, Read::whole_shuffle, fetched->digest()});
  auto input = std::make_unique<ChunkInput>(*this, fetched, segment);
  shuffle_read_bytes_ += input->bytes();
  show_input();
  return input;
}

std::shared_ptr<Input> Attempt::read_pieces(const Node& node) {
  const wire::StagePlanT& plan = stage_.plan();
  if (node.id != plan.split_node) return nullptr;
  const std::span<const wire::HeldPiece> held = wire::pieces_of(plan, partition());
  if (held.empty()) return nullptr;
  const NodeId maker = piece_stage(stage_.last().id);
  auto merger = std::make_shared<PieceMerger>();
  for (const wire::HeldPiece& piece : held) {
    auto fetched = reading_input([&] {
      auto answer = executor_.fetch({.node = maker, .partitions = {piece.task()}});
      return std::make_shared<FetchedChunks>(executor_, maker, std::move(answer),
                                             std::array{Partition{0}});
    });
    if (merger->add(std::make_unique<ChunkInput>(*this, std::move(fetched), 0), node.id)) continue;
    fail_input({{.block = {executor_.settings().app, maker, piece.task()},
                 .holder = plan.executors.at(piece.holder())},
                "it was made with other settings"});
  }
  shuffle_read_bytes_ += merger->bytes();
  show_input();
  return pieces_ = std::move(merger);
}

std::unique_ptr<Input> Attempt::load(const Node& node, Partition partition) {
  const wire::NodeT& planned = stage_.planned(node.id);
  if (!planned.checkpoint.empty())
    return read_checkpoint(*this, wire::checkpoint_part(stage_.plan(), planned, partition));
  const std::pair key{node.id, partition};
  if (const auto made = made_by_id_.find(key); made != made_by_id_.end()) {
    return open_made(*made->second);
  }
  const bool computable =
      !planned.cut && (!node.edges.empty() || stage_.holder(node.id, partition) == 0);
  // The rest of a gang may lack their partitions, and would wait for this task at a barrier.
  const auto cached = planned.barrier ? nullptr : reading_input([&] {
    return stage_.read_ahead().cached(node.id, partition, computable, tasks_);
  });
  if (!cached) {
    MadeBlock& block = make_block(node, partition);
    made_by_id_.emplace(key, &block);
    return open_made(block);
  }
  account_.reads.push_back({node.id, partition, cached->digest()});
  auto input = std::make_unique<ChunkInput>(*this, cached, 0);
  input_bytes += input->bytes();
  show_input();
  return input;
}

void Attempt::show_input() {
  Gauges& gauges = executor_.mailbox().gauges();
  gauges.input_bytes.store(input_bytes, std::memory_order_release);
  gauges.shuffle_read_bytes.store(shuffle_read_bytes_, std::memory_order_release);
}

std::unique_ptr<Input> Attempt::open_made(MadeBlock& block) {
  const BlockId& id = block.info.id;
  account_.reads.push_back({id.node, id.partition, block.info.digest});
  return std::make_unique<ChunkInput>(
      *this, std::make_shared<FetchedChunks>(executor_, id, block.spool->bytes()), 0);
}

void Attempt::fail_input(const FetchError& error) {
  if (!fetch_failure_) {
    const BlockId& block = fetch_failure_.emplace(error.failure).block;
    input_error_ =
        fmt::format("cannot read {}partition {} of node {}: {}",
                    is_piece_stage(block.node) ? "a piece of " : "",
                    PieceId::of(block.partition).partition, served_stage(block.node), error.what());
  }
  throw Error(input_error_);
}

}  // namespace relight::worker
