#include "planner/application.hpp"

namespace relight::planner {

AppPhase next_phase(AppPhase phase, AppEvent event) {
  using enum AppPhase;
  switch (event) {
    case AppEvent::connect:
      return restating;
    case AppEvent::reconcile:
      if (phase != restating) throw ProtocolError("Reconciled came twice");
      return resuming;
    case AppEvent::suspend:
      return phase == active ? verifying : phase;
    case AppEvent::verify:
      return phase == resuming || phase == verifying ? active : phase;
    case AppEvent::disconnect:
      break;
  }
  return disconnected;
}

Application::Application(AppId id, Env& env, Membership& members, History& history,
                         Records& records, BlockMover& mover)
    : env_(env),
      members_(members),
      history_(history),
      records_(records),
      mover_(mover),
      info_{.id = id},
      blocks_(env, info_, members, *this),
      scheduler_(env, info_, lineage_, blocks_, members, history) {
  disconnect();
}

void Application::connect(SessionId session, wire::OpenAppT message) {
  phase_ = next_phase(phase_, AppEvent::connect);
  info_.session = session;
  info_.program = std::move(message.program);
  lineage_.unconfirm_all();
  scheduler_.unconfirm_all();
  blocks_.driver_connected();
  env_.out.to_driver(info_, members_.size());
  history_.app_opened(info_.id, message.name, message.user);
  env_.out.log(log::Level::info,
               fmt::format("application {} ({:?}) is connected", to_hex(info_.id), message.name));
}

void Application::set_program(wire::OpenAppT message) {
  if (message.app != info_.id || message.program.empty()) {
    throw ProtocolError("a later OpenApp must bring a program for the same application");
  }
  wire::decode_table<wire::ProgramT>(message.program);
  info_.program = std::move(message.program);
}

void Application::define_node(wire::NodeT&& definition) {
  const Node* before = lineage_.find(definition.id);
  const bool was_cached = before != nullptr && before->cached;
  const bool was_pinned = before != nullptr && before->pinned;
  const Node& node = lineage_.define(std::move(definition));
  blocks_.node_defined(node, was_cached, was_pinned);
  // No task will ever complete a node without partitions. In other phases verify() reports it.
  if (node.partitions == 0 && phase_ == AppPhase::active) blocks_.permit_cut(node.id);
  if (before != nullptr) scheduler_.replan();
}

void Application::release_node(NodeId id) {
  const Node* node = lineage_.find(id);
  if (node == nullptr) return;
  if (node->children > 0 || scheduler_.jobs().contains(id)) {
    throw ProtocolError(fmt::format("node {} is released while it is in use", id));
  }
  scheduler_.remove_stage(id);
  blocks_.node_released(id);
  records_.node_released({info_.id, id});
  lineage_.release(id);
}

void Application::submit_job(wire::SubmitJobT&& message) {
  const bool has_results_to_verify = !message.held_reads.empty();
  scheduler_.submit_job(std::move(message));
  if (has_results_to_verify) suspend();
}

void Application::want_results(const wire::WantResultsT& message) {
  if (!blocks_.has_permit(message.node)) return scheduler_.want_results(message);
  blocks_.permit_returned(message.node);
  // verify() gives the permit again if the node is still whole.
  suspend();
}

void Application::end_job(const wire::EndJobT& message) {
  const Node* node = lineage_.find(message.node);
  if (node != nullptr && !node->is(NodeKind::result)) {
    throw ProtocolError(fmt::format("node {} is not a job", message.node));
  }
  scheduler_.end_job(message);
  release_node(message.node);
}

/// Ends a job for which no EndJob will come.
void Application::abandon_job(const Job& job, std::string_view why) {
  if (job.tasks.missing() == 0)
    return end_job({.node = job.node, .state = wire::JobState::succeeded});
  end_job({.node = job.node, .state = wire::JobState::cancelled, .error = std::string{why}});
}

void Application::reconcile() {
  phase_ = next_phase(phase_, AppEvent::reconcile);
  for (auto entry = scheduler_.jobs().begin(); entry != scheduler_.jobs().end();) {
    const Job& job = (entry++)->second;
    if (!job.confirmed) abandon_job(job, "the driver ended it while it was disconnected");
  }
  for (const NodeId id : lineage_.unconfirmed()) release_node(id);
  blocks_.driver_reconciled();
  history_.app_reconciled(info_.id);
}

void Application::disconnect() {
  phase_ = next_phase(phase_, AppEvent::disconnect);
  info_.session = 0;
  deadline_ = std::max(env_.now() + env_.settings.driver_grace,
                       env_.clock.start() + env_.settings.takeover_grace);
}

void Application::abandon_jobs(std::string_view why) {
  while (!scheduler_.jobs().empty()) abandon_job(scheduler_.jobs().begin()->second, why);
}

void Application::end(std::string_view why) {
  abandon_jobs(why);
  records_.app_ended(info_.id);
  history_.app_ended(info_.id);
  env_.out.end_app(info_.id);
  env_.out.log(log::Level::info,
               fmt::format("application {} has ended: {}", to_hex(info_.id), why));
}

std::vector<ExecutorId> Application::tasks_ended(wire::TasksEndedT&& report) {
  history_.tasks_ended(report);
  report_steps(report);
  std::vector<ExecutorId> unreachable;
  for (wire::OutcomeT& outcome : report.outcomes) {
    const bool has_result =
        outcome.status == wire::TaskStatus::succeeded && !outcome.result.empty();
    // The job's earlier results go first. If the gang's blocks rolled them back, that would count
    // as a loss, and start another gang.
    if (has_result && phase_ == AppPhase::active) {
      scheduler_.gang_reported(report.stage.node, outcome.result.front().gang);
    }
    for (wire::BlockInfoT& block : outcome.blocks) {
      if (block.id.app != info_.id) continue;
      scheduler_.check_unfetched_copy(report, block);
      offer_block(report.executor, std::move(block));
    }
    if (has_result) {
      offer_result(report.executor, report.stage.node, std::move(outcome.result.front()));
    } else if (outcome.status == wire::TaskStatus::fetch_failed && !outcome.fetch_failure.empty() &&
               scheduler_.fetch_failed(report, outcome) == Discard::executor) {
      unreachable.push_back(outcome.fetch_failure.front().holder);
    }
  }
  return unreachable;
}

void Application::offer_block(ExecutorId from, wire::BlockInfoT&& info) {
  // A rollback could drop a local checkpoint just as the driver cuts its lineage.
  if (phase_ == AppPhase::active && blocks_.differs(info) && blocks_.recall_permits()) suspend();
  if (phase_ == AppPhase::active) return blocks_.offer(from, std::move(info));
  const BlockId id = info.id;
  backlog_blocks_.insert_or_assign({id.node, id.partition, from}, std::move(info));
}

void Application::offer_result(ExecutorId from, NodeId job, wire::ResultT&& result) {
  if (phase_ == AppPhase::active) return scheduler_.offer_result(from, job, std::move(result));
  backlog_results_.push_back({from, job, std::move(result)});
}

void Application::lose_block(ExecutorId holder, const BlockId& id, std::string_view why) {
  backlog_blocks_.erase({id.node, id.partition, holder});
  blocks_.lose(holder, id, why);
}

void Application::lose_executor(ExecutorId executor, std::string_view why) {
  std::erase_if(backlog_blocks_,
                [&](const auto& entry) { return std::get<2>(entry.first) == executor; });
  blocks_.lose_executor(executor, why);
  scheduler_.lose_pieces(executor);
  // Plans may still name a draining executor for blocks that have moved off it.
  if (members_.at(executor).draining()) scheduler_.replan();
}

void Application::node_completed(const NodeBlocks& entry) {
  if (entry.node.is(NodeKind::shuffle)) {
    scheduler_.revisit(entry.node.id);
  } else if (entry.last_loss.at != 0) {
    // The dataset is wholly cached again, so stages that recompute its ancestors can stop.
    scheduler_.replan();
  }
}

void Application::node_pinned(ExecutorId holder, NodeId id) {
  blocks_.node_pinned(holder, id);
  const NodeBlocks* entry = blocks_.find(id);
  // The pin may have held up the permit for a dataset that a job has just completed.
  if (phase_ == AppPhase::active && entry != nullptr && !entry->ordered_drops.empty()) {
    blocks_.permit_cut(id);
  }
}

void Application::schedule() {
  // The backlog may cause a rollback, so it waits until the driver can cut no lineage.
  const bool due = phase_ == AppPhase::resuming || phase_ == AppPhase::verifying;
  if (due && !blocks_.recall_permits()) verify();
  if (phase_ != AppPhase::active || blocks_.awaits_pins() || blocks_.awaits_permits()) return;
  scheduler_.schedule();
}

/// Checks the backlog's blocks, then the results that the driver has, then the backlog's results.
void Application::verify() {
  if (phase_ == AppPhase::resuming) blocks_.resend_to_driver();
  phase_ = next_phase(phase_, AppEvent::verify);
  check_backlog_blocks();
  blocks_.permit_cuts();
  for (const auto& [id, job] : scheduler_.jobs()) {
    blocks_.verify_results(id,
                           "what they were computed from changed or was lost during a failover");
  }
  for (auto& [from, job, result] : std::exchange(backlog_results_, {})) {
    scheduler_.offer_result(from, job, std::move(result));
  }
  scheduler_.replan();
  records_.app_verified(info_.id);
}

/// Within each node, copies that agree with what is known are offered before those that differ, so
/// that they win and nothing is rolled back. A record from Redis never replaces a known block.
void Application::check_backlog_blocks() {
  std::vector<std::pair<ExecutorId, wire::BlockInfoT>> differing;
  while (!backlog_blocks_.empty()) {
    auto offer = backlog_blocks_.extract(backlog_blocks_.begin());
    const auto [id, partition, from] = offer.key();
    if (!blocks_.differs(offer.mapped())) {
      blocks_.offer(from, std::move(offer.mapped()));
    } else if (from != 0) {
      differing.emplace_back(from, std::move(offer.mapped()));
    }
    if (!backlog_blocks_.empty() && std::get<0>(backlog_blocks_.begin()->first) == id) continue;
    for (auto& [executor, info] : std::exchange(differing, {}))
      blocks_.offer(executor, std::move(info));
  }
}

bool Application::depends_on(ExecutorId executor) const {
  const auto keeps_result = [&](const auto& entry) {
    return !entry.second.failure && entry.second.result_holders.contains(executor);
  };
  return blocks_.count_on(executor) > 0 || !backlog_blocks_.empty() || !backlog_results_.empty() ||
         std::ranges::any_of(scheduler_.jobs(), keeps_result) ||
         scheduler_.needs_pieces_on(executor);
}

void Application::count(Counters& counters) const {
  counters.nodes += lineage_.size();
  for (const auto& [id, entry] : blocks_.nodes()) {
    counters.blocks += entry.stored;
    (entry.node.cached ? counters.cached_bytes : counters.shuffle_bytes) += entry.stored_bytes;
  }
  for (const auto& [id, job] : scheduler_.jobs()) counters.running_jobs += job.failure ? 0 : 1;
  for (const auto& [id, stage] : scheduler_.stages()) {
    if (stage.state() == Stage::State::idle) continue;
    ++(stage.state() == Stage::State::waiting ? counters.waiting_stages : counters.running_stages);
  }
}

void Application::validate() const {
  const bool active = phase_ == AppPhase::active;
  RELIGHT_CHECK((info_.session == 0) == (phase_ == AppPhase::disconnected));
  RELIGHT_CHECK(!active || members_.link() == Membership::Link::ready);
  RELIGHT_CHECK(!active || (backlog_blocks_.empty() && backlog_results_.empty()));
  RELIGHT_CHECK(lineage_.size() == blocks_.nodes().size());
  lineage_.validate();
  blocks_.validate(active);
  scheduler_.validate();
}

}  // namespace relight::planner
