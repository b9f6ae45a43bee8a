#include "executor/executor.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "executor/block_manager.hpp"
#include "executor/kept_results.hpp"
#include "executor/slots.hpp"
#include "relight/core/effects.hpp"
#include "relight/core/split.hpp"
#include "relight/wire/locations.hpp"

namespace relight::executor {
namespace {

using wire::TaskStatus;

/// A later deadline would overflow a Time.
constexpr std::uint64_t max_deadline_ms = std::uint64_t{1} << 40;

bool is_valid(const TaskSet& set) {
  const wire::StagePlanT& plan = set.plan;
  bool valid = !plan.nodes.empty() && plan.nodes.back().id == set.stage.node &&
               std::ranges::is_sorted(plan.nodes, {}, &wire::NodeT::id) &&
               std::ranges::is_sorted(plan.locations, {}, &wire::LocationsT::node) &&
               plan.executors.size() == plan.addresses.size();
  for (const wire::LocationsT& locations : plan.locations) {
    for (const auto holder : locations.holders) valid &= holder <= plan.executors.size();
    for (const wire::HeldMaps& run : locations.runs) valid &= run.holder() < plan.executors.size();
  }
  for (const wire::HeldPiece& piece : plan.pieces) valid &= piece.holder() < plan.executors.size();
  for (const wire::NodeT& node : plan.nodes) {
    if (static_cast<NodeKind>(node.kind) != NodeKind::shuffle ||
        node.id == served_stage(set.stage.node)) {
      continue;
    }
    std::uint64_t maps = 0;
    for (const wire::HeldMaps& run : wire::locations_of(plan, node.id).runs)
      maps += run.maps().count();
    valid &= maps == node.partitions;
  }
  return valid;
}

/// Makes an outcome tell what a worker cannot know: that the task was killed for its deadline, or
/// that nobody wants its output.
void amend(wire::OutcomeT& outcome, const Launched& launched) {
  outcome.partition = launched.task.partition();
  outcome.attempt = launched.task.attempt();
  if (launched.overdue && outcome.status == TaskStatus::killed) {
    outcome.status = TaskStatus::failed;
    outcome.error = "the task ran past its deadline of " + format_duration(launched.set->deadline);
  }
  if (!launched.set->stopped) return;
  // The stage's nodes may have been dropped since, and nothing would drop these blocks again.
  outcome.blocks.clear();
  outcome.result.clear();
  if (outcome.status == TaskStatus::succeeded) outcome.status = TaskStatus::killed;
}

/// Marks what a task has made together with its gang. If the task has failed, so has the gang, and
/// none of that is kept.
void mark_with_gang(Ending& ending, const Launched& launched) {
  if (!launched.grant || launched.grant->gang == 0) return;
  wire::OutcomeT& outcome = ending.outcome;
  for (wire::ResultT& result : outcome.result) result.gang = launched.grant->gang;
  for (auto place = std::ssize(outcome.blocks); place-- > 0;) {
    const wire::NodeT* node =
        wire::find_node(launched.set->shared->plan, outcome.blocks[place].id.node);
    if (node == nullptr || !node->barrier) continue;
    outcome.blocks[place].gang = launched.grant->gang;
    if (outcome.status == TaskStatus::succeeded) continue;
    outcome.blocks.erase(outcome.blocks.begin() + place);
    ending.contents.erase(ending.contents.begin() + place);
  }
}

}  // namespace

/// Owns the parts, the applications' programs and the open task sets. It routes each order to its
/// part, and each ended task's output to the blocks, the kept results and the reports.
struct Executor::Parts {
  /// serving -> draining -> exiting.
  enum class Phase : std::uint8_t { serving, draining, exiting };

  explicit Parts(Settings chosen) : settings(std::move(chosen)) {}

  // The dispatcher's orders, which executor.fbs and tasks.fbs describe.

  void obey(wire::TakeInventoryT& order) {
    effects.planner_bulk_address = std::move(order.planner_bulk_address);
    std::set<AppId> apps;
    for (const auto& [app, program] : programs) apps.insert(app);
    blocks.add_apps_to(apps);
    results.add_apps_to(apps);
    reports.begin_inventory(order.round, apps);
    blocks.for_each_listed([&](const wire::BlockInfoT& block) { reports.add_to_inventory(block); });
    results.add_to_inventory(reports);
    reports.end_inventory();
  }

  void obey(wire::StartAppT& order) {
    programs.try_emplace(order.app, std::make_shared<const std::string>(std::move(order.program)));
  }

  void obey(const wire::EndAppT& order) {
    stop_stages([&](const NodeKey& stage) { return stage.app == order.app; });
    results.drop_app(order.app);
    blocks.drop_app(order.app);
    blocks.lift_cache_limit();
    if (programs.erase(order.app) > 0) effects.ended_apps.push_back(order.app);
  }

  void obey(wire::LaunchTasksT& order) {
    if (!order.plan.empty() && !sets.contains(order.set)) open_set(order);
    const auto set = sets.find(order.set);
    if (set == sets.end()) throw wire::Malformed("tasks of a set whose plan was not sent");
    GrantPtr grant;
    if (!order.grant.empty())
      grant = std::make_shared<wire::GrantT>(std::move(order.grant.front()));
    if (grant && (grant->slots == 0 || grant->slots > settings.self.slots)) {
      throw wire::Malformed("a grant of slots that this executor lacks");
    }
    for (const wire::Task& task : order.tasks) slots.launch(task, set->second, grant);
    if (phase != Phase::serving) return_unstarted_tasks();
  }

  void obey(wire::RecallTasksT& order) {
    std::ranges::sort(order.tasks);
    recall(
        [&](const Launched& one) { return std::ranges::binary_search(order.tasks, one.task.id()); },
        order.kill);
  }

  void obey(const wire::BarrierPassedT& passed) { slots.pass_barrier(passed, effects); }

  void obey(const wire::ForgetSetsT& order) {
    for (const TaskSetId set : order.sets) sets.erase(set);
  }

  void obey(const wire::StopStageT& order) {
    stop_stages([&](const NodeKey& stage) { return stage == order.stage; });
    results.drop_stage(order.stage);
    blocks.drop_results(order.stage);
    blocks.lift_cache_limit();
  }

  void obey(const wire::DropNodesT& order) {
    for (const NodeId node : order.nodes) blocks.drop_node({order.app, node});
  }

  void obey(const wire::DropBlocksT& order) {
    if (order.blocks.size() != order.digests.size()) throw wire::Malformed("blocks lack digests");
    for (std::size_t i = 0; i < order.blocks.size(); ++i) {
      const wire::BlockInfoT* block = blocks.find(order.blocks[i]);
      if (block != nullptr && block->digest == order.digests[i]) blocks.drop_block(order.blocks[i]);
    }
    report_gone_blocks();
  }

  void obey(const wire::PinNodeT& order) {
    blocks.pin(order.node);
    reports.add(wire::NodePinnedT{.node = order.node});
  }

  void obey(wire::CopyBlocksT& order) {
    for (wire::BlockInfoT& block : order.blocks) {
      blocks.begin_copy(block.id);
      effects.copies.push_back({order.address, std::move(block)});
    }
  }

  void obey(const wire::DrainedT& /*order*/) { exit("drained"); }

  void obey(const wire::PeerChangedT& change) { effects.peers.push_back(change); }

  void obey(const wire::TakeStackT& order) { effects.stacks.push_back(order.task); }

  // Tasks.

  void open_set(wire::LaunchTasksT& order) {
    const auto program = programs.find(order.stage.app);
    if (program == programs.end()) throw wire::Malformed("tasks of an unknown application");
    auto plan = wire::decode_table<wire::StagePlanT>(order.plan);
    auto set = std::make_shared<const TaskSet>(
        TaskSet{order.stage, order.set, std::move(order.plan), std::move(plan), program->second});
    if (!is_valid(*set)) {
      throw wire::Malformed(fmt::format("invalid plan for stage {}", order.stage.node));
    }
    blocks.touch(*set);
    const std::chrono::milliseconds deadline{std::min(order.task_deadline_ms, max_deadline_ms)};
    sets.emplace(order.set, std::make_shared<OpenSet>(OpenSet{std::move(set), deadline}));
  }

  void recall(const Slots::Choice& chosen, bool kill) {
    for (const Launched& launched : slots.recall(chosen, kill, effects)) {
      finish(launched, {.outcome = {.task = launched.task.id(), .status = TaskStatus::returned}});
    }
  }

  void return_unstarted_tasks() {
    recall([](const Launched&) { return true; }, false);
  }

  void stop_stages(const std::function<bool(const NodeKey&)>& chosen) {
    slots.for_each_set([&](OpenSet& set) { set.stopped |= chosen(set.shared->stage); });
    recall([&](const Launched& launched) { return chosen(launched.set->shared->stage); }, true);
    std::erase_if(sets, [&](const auto& set) { return chosen(set.second->shared->stage); });
  }

  void finish(const Launched& launched, Ending ending) {
    const TaskSet& set = *launched.set->shared;
    wire::OutcomeT& outcome = ending.outcome;
    amend(outcome, launched);
    mark_with_gang(ending, launched);
    totals.shuffle_read_bytes += outcome.metrics.shuffle_read_bytes();
    totals.shuffle_written_bytes += outcome.metrics.shuffle_written_bytes();
    totals.spilled_bytes += outcome.metrics.spilled_bytes();

    if (!ending.contents.empty()) store_output(set, ending);
    for (const wire::FetchFailureT& failure : outcome.fetch_failure) {
      // The planner would not drop a corrupt block that is a spare copy, since it lists none.
      if (failure.problem == wire::FetchProblem::corrupt && failure.holder == settings.self.id) {
        blocks.drop_block(failure.block);
      }
    }
    if (!outcome.result.empty()) results.keep(set, outcome);
    reports.add_outcome(set.stage, set.id, std::move(outcome));
    report_gone_blocks();
  }

  // Blocks.

  /// A cached partition that finds no room is only marked. A map output or a result fails its task.
  void store_output(const TaskSet& set, Ending& ending) {
    wire::OutcomeT& outcome = ending.outcome;
    auto content = ending.contents.begin();
    const auto store = [&](const wire::BlockInfoT& block) {
      RELIGHT_CHECK(content != ending.contents.end());
      const bool stored =
          blocks.put(block, std::move(*content++), wire::find_node(set.plan, block.id.node),
                     [&] { return nodes_in_use(&set); });
      if (stored || block.id.node != set.stage.node) return stored;
      outcome.status = TaskStatus::failed;
      outcome.error = fmt::format(
          "the executor has no room for {} of output: what running jobs need fills its disk budget "
          "of {} (--disk-budget)",
          format_bytes(block.bytes), format_bytes(settings.self.disk_budget));
      return false;
    };
    for (wire::BlockInfoT& block : outcome.blocks) {
      block.stored = store(block);
      const wire::BlockInfoT* stored = block.stored ? blocks.find(block.id) : nullptr;
      block.pinned = stored != nullptr && stored->pinned;
      if (stored != nullptr) block.number = stored->number;
    }
    std::erase_if(outcome.blocks, [&](const wire::BlockInfoT& block) {
      return !block.stored && block.id.node == set.stage.node;
    });
    if (outcome.result.empty() || outcome.result.front().block_bytes == 0) return;
    const wire::BlockInfoT result{.id = {set.stage.app, set.stage.node, outcome.partition},
                                  .digest = outcome.result.front().block_digest,
                                  .bytes = outcome.result.front().block_bytes};
    if (!store(result)) outcome.result.clear();
  }

  /// The nodes in the plans of the sets that are open or have tasks here, and of `also`.
  std::set<NodeKey> nodes_in_use(const TaskSet* also = nullptr) const {
    std::set<NodeKey> nodes;
    const auto add = [&](const TaskSet& set) {
      for (const wire::NodeT& node : set.plan.nodes) nodes.insert({set.stage.app, node.id});
    };
    if (also != nullptr) add(*also);
    for (const auto& [id, set] : sets) add(*set->shared);
    slots.for_each_set([&](const OpenSet& set) { add(*set.shared); });
    return nodes;
  }

  void report_gone_blocks() {
    std::vector<BlockId> gone = blocks.take_gone();
    if (!gone.empty()) reports.add(wire::BlocksGoneT{.blocks = std::move(gone)});
  }

  // The executor's own life.

  void drain(Time now) {
    if (phase != Phase::serving) return;
    phase = Phase::draining;
    if (!settings.finish_tasks) drain_deadline = now + settings.drain_timeout;
    reports.add(wire::DrainingT{});
    return_unstarted_tasks();
  }

  void exit(const char* reason) {
    if (phase != Phase::draining) return;
    phase = Phase::exiting;
    effects.exit = reason;
  }

  Settings settings;
  Slots slots{settings.self.slots, settings.batch_tasks};
  BlockManager blocks{settings.self.disk_budget};
  KeptResults results{settings.kept_result_bytes};
  Reports reports{settings.self.id};
  std::map<AppId, std::shared_ptr<const std::string>> programs;
  /// The sets that this session may launch more tasks of.
  std::map<TaskSetId, std::shared_ptr<OpenSet>> sets;
  Phase phase = Phase::serving;
  std::optional<Time> drain_deadline;
  std::uint64_t memory_bytes = 0;
  /// Only the fields that count since the start.
  Counters totals;
  Effects effects;
};

Executor::Executor(Settings settings) : parts_(std::make_unique<Parts>(std::move(settings))) {}
Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

void Executor::dispatcher_up() {
  dispatcher_down();
  wire::ExecutorInfoT self = parts_->settings.self;
  self.draining = parts_->phase != Parts::Phase::serving;
  parts_->reports.connect({.executor = {std::move(self)}, .running = parts_->slots.running()});
  for (wire::BarrierReachedT& arrival : parts_->slots.at_barriers()) {
    parts_->reports.add(std::move(arrival));
  }
}

void Executor::dispatcher_message(wire::ToExecutor message) {
  if (!parts_->reports.connected()) return;
  try {
    std::visit([&](auto& order) { parts_->obey(order); }, message);
  } catch (const wire::Malformed& error) {
    dispatcher_down();
    parts_->effects.dropped_dispatcher = error.what();
  }
}

void Executor::dispatcher_down() {
  parts_->reports.disconnect();
  parts_->sets.clear();
  // No later session would say that a peer has come back.
  parts_->effects.peers.clear();
  parts_->return_unstarted_tasks();
}

void Executor::task_ended(Slot slot, Ending ending) {
  const auto launched = parts_->slots.end(slot, ending.outcome.task, ending.outcome.status);
  if (launched) parts_->finish(*launched, std::move(ending));
}

void Executor::barrier_reached(Slot slot, wire::BarrierReachedT arrival) {
  parts_->reports.add(parts_->slots.reach_barrier(slot, std::move(arrival)));
}

void Executor::worker_ready(Slot slot, Time now) { parts_->slots.restart_deadline(slot, now); }
void Executor::task_printed(wire::TaskOutputT output) { parts_->reports.add(std::move(output)); }
void Executor::stack_taken(wire::StackTakenT stack) { parts_->reports.add(std::move(stack)); }

void Executor::tasks_progressed(wire::TasksInProgressT progress) {
  parts_->reports.add(std::move(progress));
}

void Executor::copy_ended(wire::BlockInfoT block, Content content) {
  const bool held = parts_->blocks.end_copy(block, std::move(content), [&] {
    std::set<NodeKey> nodes = parts_->nodes_in_use();
    nodes.insert(block.id.node_key());
    return nodes;
  });
  if (held) block.number = parts_->blocks.find(block.id)->number;
  parts_->report_gone_blocks();
  parts_->reports.add(held ? wire::BlocksCopiedT{.blocks = {std::move(block)}}
                           : wire::BlocksCopiedT{.failed = {block.id}});
}

void Executor::disk_taken(std::uint64_t bytes) { parts_->blocks.set_taken(bytes); }

bool Executor::evict(std::uint64_t required, std::uint64_t wanted) {
  if (required == 0 && wanted == 0) return true;
  const bool enough = parts_->blocks.evict(required, wanted, parts_->nodes_in_use());
  parts_->report_gone_blocks();
  return enough;
}

void Executor::memory_measured(std::uint64_t bytes) { parts_->memory_bytes = bytes; }
void Executor::drain(Time now) { parts_->drain(now); }

Effects Executor::flush(Time now) {
  Parts& parts = *parts_;
  Effects& effects = parts.effects;
  effects.wake_at = parts.slots.advance(now, effects);
  const wire::ExecutorLoadT load{.memory_bytes = parts.memory_bytes,
                                 .disk_bytes = parts.blocks.bytes(),
                                 .cached_bytes = parts.blocks.cached_bytes()};
  if (const auto later = parts.reports.add_load(load, now)) wake_by(effects.wake_at, *later);
  if (parts.phase == Parts::Phase::draining) {
    const Counters held = counters();
    if (held.tasks + held.blocks + held.kept_results == 0) parts.exit("it holds nothing");
    std::optional<Time>& deadline = parts.drain_deadline;
    if (!deadline && held.tasks == 0) deadline = now + parts.settings.drain_timeout;
    if (deadline && now >= *deadline) parts.exit("the time for draining is up");
    if (deadline) wake_by(effects.wake_at, *deadline);
  }
  effects.blocks = parts.blocks.take_changes();
  effects.to_dispatcher = parts.reports.take();
  return std::exchange(effects, {});
}

Counters Executor::counters() const {
  Counters counters = parts_->totals;
  counters.apps = parts_->programs.size();
  counters.task_sets = parts_->sets.size();
  counters.busy_slots = parts_->slots.busy();
  counters.tasks = parts_->slots.tasks();
  counters.kept_results = parts_->results.count();
  parts_->blocks.count_into(counters);
  return counters;
}

void Executor::validate() const {
  parts_->slots.validate();
  parts_->blocks.validate();
  RELIGHT_CHECK(parts_->reports.connected() || parts_->sets.empty());
  for (const auto& [id, set] : parts_->sets) {
    RELIGHT_CHECK(!set->stopped && parts_->programs.contains(set->shared->stage.app));
  }
}

}  // namespace relight::executor
