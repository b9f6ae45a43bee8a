// The part of the Planner that handles what the dispatcher reports of executors and tasks.

#include "planner/planner.hpp"

namespace relight::planner {

void Planner::dispatcher_up(Time now) {
  dispatcher_down(now);
  members_.link_up();
  env_.out.to_dispatcher(
      wire::PlannerHelloT{.epoch = epoch_, .bulk_address = env_.settings.bulk_address});
}

void Planner::dispatcher_down(Time now) {
  env_.clock.set(now);
  members_.link_down();
  history_.live().clear();
  env_.out.reset_dispatcher();
  for (auto& [id, app] : apps_) {
    app.suspend();
    app.scheduler().dispatcher_changed();
  }
}

void Planner::dispatcher_message(wire::FromDispatcher message, Time now) {
  env_.clock.set(now);
  if (members_.link() == Membership::Link::down) return;
  try {
    std::visit([this](auto& body) { handle(body); }, message);
  } catch (const ProtocolError& error) {
    dispatcher_down(now);
    env_.out.effects.dropped_dispatcher = error.what();
  }
}

// Executors join, report what they hold, and are lost.

void Planner::handle(wire::RosterT& message) {
  members_.roster_arrived();
  for (wire::ExecutorInfoT& info : message.executors) join_executor(std::move(info));
}

void Planner::handle(wire::ExecutorJoinedT& message) {
  for (wire::ExecutorInfoT& info : message.executor) join_executor(std::move(info));
}

void Planner::join_executor(wire::ExecutorInfoT info) {
  const ExecutorId id = info.id;
  if (members_.join(std::move(info)).draining()) mover_.start(id, blocks_on(id));
  mover_.redirect(id);
  records_.executor_changed(id);
}

void Planner::handle(wire::InventoryT& message) {
  const ExecutorId executor = message.executor;
  std::vector<wire::InventoryT> parts = members_.add_inventory(std::move(message));
  if (parts.empty()) return;
  for (auto& [id, app] : touch_all()) app.forget_pins(executor);
  boost::unordered_flat_set<BlockId> listed;
  for (wire::InventoryT& part : parts) {
    for (const wire::BlockInfoT& block : part.blocks) listed.insert(block.id);
    offer_inventory(executor, std::move(part));
  }
  const std::string why = members_.at(executor).describe() + " no longer has a block";
  for (const BlockId& id : blocks_on(executor)) {
    if (!listed.contains(id)) touch(id.app)->lose_block(executor, id, why);
  }
}

void Planner::offer_inventory(ExecutorId executor, wire::InventoryT part) {
  // An inventory lists blocks in any order, so they go through the backlog, which sorts them.
  const auto suspended = [this](AppId id) -> Application& {
    Application& app = expect_app(id);
    app.suspend();
    return app;
  };
  for (const AppId app : part.apps) {
    if (app != 0) expect_app(app);
  }
  for (wire::BlockInfoT& block : part.blocks) {
    if (const AppId app = block.id.app) suspended(app).offer_block(executor, std::move(block));
  }
  for (wire::TasksEndedT& report : part.results) {
    if (report.stage.app == 0) continue;
    Application& app = suspended(report.stage.app);
    for (wire::OutcomeT& outcome : report.outcomes) {
      // A cached partition that the executor had no room for is listed only with its reader.
      for (wire::BlockInfoT& block : outcome.blocks) {
        if (!block.stored && block.id.app == report.stage.app) app.offer_block(0, std::move(block));
      }
      if (outcome.result.empty()) continue;
      app.offer_result(executor, report.stage.node, std::move(outcome.result.front()));
    }
  }
}

/// The link has become ready. Executors that have not come back by now are lost.
void Planner::resume_scheduling() {
  for (auto entry = members_.executors().begin(); entry != members_.executors().end();) {
    const auto& [id, executor] = *entry++;
    if (!executor.joined()) lose_executor(id, "it did not come back after a failover");
  }
  touch_all();
}

void Planner::handle(wire::ExecutorLostT& message) {
  lose_executor(message.executor, message.reason, message.tasks);
}

void Planner::lose_executor(ExecutorId id, std::string_view reason,
                            std::span<const wire::LostTasksT> tasks) {
  const Executor* executor = members_.find(id);
  if (executor == nullptr) return;
  const std::string why = fmt::format("{} was lost ({})", executor->describe(), reason);
  if (executor->drain != Executor::Drain::dismissed) {
    env_.out.log(log::Level::warn, fmt::format("{}, with {} blocks", why, count_blocks_on(id)));
  }
  history_.executor_lost(id, why, tasks);
  for (auto& [app_id, app] : touch_all()) app.lose_executor(id, why);
  members_.remove(id);
  mover_.forget(id);
  mover_.redirect(id);
  records_.executor_changed(id);
}

void Planner::handle(wire::ExecutorLoadT& message) { members_.set_load(message); }

// Tasks and blocks.

void Planner::handle(wire::TasksEndedT& message) {
  env_.out.count_report();
  Application* app = touch(message.stage.app);
  if (app == nullptr || members_.find(message.executor) == nullptr) return;
  for (const ExecutorId unreachable : app->tasks_ended(std::move(message))) {
    for (auto& [id, other] : touch_all()) {
      if (&other != app) other.lose_unreachable(unreachable);
    }
  }
}

void Planner::handle(wire::TaskSetEndedT& message) {
  if (Application* app = touch(message.stage.app)) app->scheduler().task_set_ended(message);
}

void Planner::handle(wire::TaskOutputT& message) {
  message.node = served_stage(message.node);
  message.partition = PieceId::of(message.partition).partition;
  history_.task_output(message);
  const Application* app = lookup(apps_, message.app);
  const std::size_t bytes = message.text.size();
  if (app != nullptr) env_.out.to_driver(app->info(), std::move(message), bytes);
}

void Planner::handle(wire::TasksInProgressT& message) {
  if (members_.find(message.executor) != nullptr) history_.tasks_progressed(std::move(message));
}

void Planner::ask_for_stack(ExecutorId executor, TaskId task) {
  if (!history_.live().should_ask_for_stack(executor, task)) return;
  env_.out.to_dispatcher(wire::TakeStackT{.executor = executor, .task = task});
}

void Planner::handle(wire::BlocksGoneT& message) {
  const Executor* executor = members_.find(message.executor);
  if (executor == nullptr) return;
  const std::string why = executor->describe() + " evicted a block";
  for (const BlockId& id : message.blocks) {
    if (Application* app = touch(id.app)) app->lose_block(message.executor, id, why);
  }
}

void Planner::handle(wire::NodePinnedT& message) {
  if (Application* app = touch(message.node.app))
    app->node_pinned(message.executor, message.node.node);
}

std::vector<BlockId> Planner::blocks_on(ExecutorId executor) const {
  std::vector<BlockId> ids;
  for (const auto& [id, app] : apps_) {
    std::ranges::copy(app.blocks().blocks_on(executor), std::back_inserter(ids));
  }
  return ids;
}

std::size_t Planner::count_blocks_on(ExecutorId executor) const {
  std::size_t count = 0;
  for (const auto& [id, app] : apps_) count += app.blocks().count_on(executor);
  return count;
}

// Draining.

void Planner::handle(wire::DrainingT& message) {
  if (!members_.advance_drain(message.executor, Executor::Drain::finishing_tasks)) return;
  mover_.start(message.executor, blocks_on(message.executor));
  mover_.redirect(message.executor);
}

void Planner::handle(wire::ExecutorIdleT& message) {
  members_.advance_drain(message.executor, Executor::Drain::idle);
}

void Planner::handle(wire::BlocksCopiedT& message) {
  if (members_.find(message.executor) == nullptr) return;
  for (const BlockId& id : message.failed) mover_.copy_ended(message.executor, id);
  for (wire::BlockInfoT& block : message.blocks) {
    mover_.copy_ended(message.executor, block.id);
    if (Application* app = touch(block.id.app))
      app->offer_block(message.executor, std::move(block));
  }
}

/// Orders copies, and dismisses each idle executor on which no application depends any more.
void Planner::drain_executors() {
  for (const ExecutorId id : mover_.sources()) {
    const Executor& executor = members_.at(id);
    if (executor.presence != Executor::Presence::reported) continue;
    mover_.order_copies(executor, [this](ExecutorId holder, const BlockId& block) {
      const Application* app = lookup(apps_, block.app);
      return app != nullptr ? app->blocks().copy_of(holder, block) : std::nullopt;
    });
    const auto depends = [&](const auto& entry) { return entry.second.depends_on(id); };
    if (executor.drain != Executor::Drain::idle || std::ranges::any_of(apps_, depends)) continue;
    members_.advance_drain(id, Executor::Drain::dismissed);
    // New plans go out first, so that few tasks look for blocks where they no longer are.
    for (auto& [app_id, app] : apps_) {
      app.scheduler().replan();
      app.schedule();
    }
    env_.out.to_dispatcher(wire::DrainedT{.executor = id});
    env_.out.log(log::Level::info, executor.describe() + " is drained");
  }
}

}  // namespace relight::planner
