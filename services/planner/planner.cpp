#include "planner/planner.hpp"

namespace relight::planner {
namespace {

constexpr Duration progress_interval = std::chrono::milliseconds{250};
constexpr Duration progress_interval_per_stage = std::chrono::microseconds{50};

template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};

}  // namespace

Planner::Planner(Settings settings, const Takeover& takeover)
    : env_(std::move(settings), takeover), epoch_(takeover.epoch) {
  for (const Record& record : takeover.records) {
    try {
      load(record);
    } catch (const wire::Malformed& error) {
      env_.out.log(log::Level::warn, fmt::format("deleting field {:?} of Redis key {:?}: {}",
                                                 record.field, record.key, error.what()));
      env_.out.effects.writes.push_back({record.key, record.field, std::nullopt});
    }
  }
  for (const AppId id : history_.finish_loading()) expect_app(id);
}

void Planner::load(const Record& record) {
  if (const auto executor = Records::load_executor(record)) {
    members_.expect(*executor);
  } else if (auto page = records_.load_page(record)) {
    Application& app = expect_app(page->app);
    for (wire::BlockInfoT& block : page->blocks) app.offer_block(0, std::move(block));
  } else {
    history_.load(record);
  }
}

Application* Planner::touch(AppId id) {
  Application* app = lookup(apps_, id);
  if (app != nullptr) touched_.insert(id);
  return app;
}

std::map<AppId, Application>& Planner::touch_all() {
  for (const auto& [id, app] : apps_) touched_.insert(id);
  return apps_;
}

Application& Planner::expect_app(AppId id) {
  const auto [entry, added] = apps_.try_emplace(id, id, env_, members_, history_, records_, mover_);
  if (added) expiry_timer_.arm(entry->second.deadline());
  return *touch(id);
}

void Planner::driver_up(SessionId session, Time now) {
  env_.clock.set(now);
  sessions_.emplace(session, 0);
}

void Planner::driver_message(SessionId session, wire::FromDriver message, Time now) {
  env_.clock.set(now);
  const AppId* id = lookup(sessions_, session);
  if (id == nullptr) return;
  try {
    if (Application* app = touch(*id)) return handle(*app, message);
    auto* open = std::get_if<wire::OpenAppT>(&message);
    if (open == nullptr) throw ProtocolError("a message came before OpenApp");
    open_app(session, std::move(*open));
  } catch (const Error& error) {
    drop_driver(session, error.what());
  }
}

void Planner::open_app(SessionId session, wire::OpenAppT message) {
  const AppId id = message.app;
  if (id == 0) throw ProtocolError("an application has no id");
  if (!message.program.empty()) wire::decode_table<wire::ProgramT>(message.program);
  Application& app =
      apps_.try_emplace(id, id, env_, members_, history_, records_, mover_).first->second;
  if (app.info().session != 0) drop_driver(app.info().session, "the driver has a newer session");
  sessions_[session] = id;
  silent_.erase(id);
  app.connect(session, std::move(message));
}

void Planner::handle(Application& app, wire::FromDriver& message) {
  std::visit(Overloaded{
                 [&](wire::OpenAppT& again) { app.set_program(std::move(again)); },
                 [&](wire::DefineNodesT& define) {
                   for (wire::NodeT& node : define.nodes) app.define_node(std::move(node));
                 },
                 [&](wire::ReleaseNodesT& release) {
                   for (const NodeId node : release.nodes) app.release_node(node);
                 },
                 [&](wire::SubmitJobT& job) {
                   app.submit_job(std::move(job));
                   progress_timer_.arm(env_.now() + progress_interval);
                 },
                 [&](wire::WantResultsT& wanted) { app.want_results(wanted); },
                 [&](wire::EndJobT& end) { app.end_job(end); },
                 [&](wire::ReconciledT&) { app.reconcile(); },
                 [&](wire::CloseAppT&) { end_app(app, "its driver has finished"); },
             },
             message);
}

void Planner::driver_silent(SessionId session, Time now) {
  const AppId* id = lookup(sessions_, session);
  if (id != nullptr && apps_.contains(*id)) silent_[*id] = session;
  env_.clock.set(now);
  if (const auto entry = sessions_.extract(session)) disconnect_app(entry.mapped());
}

void Planner::driver_down(SessionId session, Time now) {
  env_.clock.set(now);
  if (const auto entry = sessions_.extract(session)) return disconnect_app(entry.mapped());
  const auto silent =
      std::ranges::find_if(silent_, [&](auto& one) { return one.second == session; });
  if (silent != silent_.end()) disconnect_app(silent_.extract(silent).key());
}

void Planner::disconnect_app(AppId id) {
  Application* app = lookup(apps_, id);
  if (app == nullptr) return;
  app->disconnect();
  expiry_timer_.arm(app->deadline());
}

void Planner::drop_driver(SessionId session, std::string reason) {
  driver_down(session, env_.now());
  env_.out.effects.dropped_drivers.push_back({session, std::move(reason)});
}

void Planner::end_app(Application& app, std::string_view why) {
  app.end(why);
  if (app.info().session != 0) sessions_[app.info().session] = 0;
  apps_.erase(AppId{app.info().id});
}

void Planner::expire_apps() {
  for (auto entry = apps_.begin(); entry != apps_.end();) {
    Application& app = (entry++)->second;
    if (app.phase() != AppPhase::disconnected) continue;
    if (app.deadline() > env_.now()) {
      expiry_timer_.arm(app.deadline());
    } else if (silent_.contains(app.info().id)) {
      app.abandon_jobs("its driver is silent; the job starts again if the driver returns");
    } else {
      end_app(app, "its driver is gone");
    }
  }
}

bool Planner::cancel_job(const NodeKey& job, std::string_view why, Time now) {
  env_.clock.set(now);
  Application* app = touch(job.app);
  if (app == nullptr || !app->scheduler().jobs().contains(job.node)) return false;
  app->scheduler().fail_job(job.node, wire::JobState::cancelled, why);
  return true;
}

void Planner::rewrite_records(Time now) {
  env_.clock.set(now);
  records_.rewrite_all();
  history_.rewrite_all();
}

Effects Planner::flush(Time now) {
  env_.clock.set(now);
  const bool resumed = members_.finish_waiting();
  const bool ready = members_.link() == Membership::Link::ready;
  if (resumed) resume_scheduling();
  if (expiry_timer_.fire(now)) expire_apps();
  if (members_.update_size()) {
    for (const auto& [id, app] : apps_) env_.out.to_driver(app.info(), members_.size());
  }
  if (ready) {
    for (const AppId id : touched_) {
      if (Application* app = lookup(apps_, id)) app->schedule();
    }
    drain_executors();
  }
  touched_.clear();
  if (progress_timer_.fire(now)) report_progress();
  // Clean-up waits for the link to be ready, or an executor that has yet to rejoin would miss it.
  if ((env_.out.cleanup_due(now) && ready) || resumed) env_.out.send_cleanup();
  records_.write([this](AppId id) {
    const Application& app = apps_.at(id);
    return app.has_unchecked_blocks() ? nullptr : &app.blocks();
  });
  if (history_.wake_at().value_or(Time::max()) <= now) {
    history(now);
    history_.write();
  }

  // The inventories of the next session show what the discarded orders would have removed.
  if (members_.link() == Membership::Link::down) env_.out.reset_dispatcher();
  Effects effects = env_.out.take();
  for (const auto& due : {members_.wake_at(), expiry_timer_.due(), progress_timer_.due(),
                          env_.out.wake_at(), records_.wake_at(), history_.wake_at()}) {
    if (due) wake_by(effects.wake_at, *due);
  }
  return effects;
}

void Planner::report_progress() {
  std::int64_t stages = 0;
  for (const auto& [id, app] : apps_) stages += std::ssize(app.scheduler().stages());
  // A report visits every stage, so at a fixed rate a job would cost the square of its stages.
  const Duration interval =
      std::max<Duration>(progress_interval, stages * progress_interval_per_stage);
  for (const auto& [id, app] : apps_) {
    app.report_progress();
    if (!app.scheduler().jobs().empty()) progress_timer_.arm(env_.now() + interval);
  }
}

const History& Planner::history(Time now) {
  env_.clock.set(now);
  for (const auto& [id, app] : apps_) app.scheduler().update_history();
  return history_;
}

std::vector<wire::ExecutorInfoT> Planner::executors() const {
  std::vector<wire::ExecutorInfoT> joined;
  for (const auto& [id, executor] : members_.executors()) {
    if (executor.joined()) joined.push_back(executor.info);
  }
  return joined;
}

Counters Planner::counters() const {
  Counters counters = env_.out.totals;
  counters.apps = apps_.size();
  for (const auto& [id, executor] : members_.executors()) counters.executors += executor.joined();
  for (const auto& [id, app] : apps_) app.count(counters);
  return counters;
}

void Planner::validate() const {
  members_.validate();
  mover_.validate();
  history_.validate();
  for (const auto& [id, app] : apps_) {
    const SessionId session = app.info().session;
    RELIGHT_CHECK(session != 0 ? sessions_.at(session) == id
                               : silent_.contains(id) || expiry_timer_.due().has_value());
    // An active application that has work to do is scheduled by the next flush.
    RELIGHT_CHECK(app.phase() != AppPhase::active || app.scheduler().up_to_date() ||
                  touched_.contains(id) || app.blocks().awaits_pins() ||
                  app.blocks().awaits_permits());
    app.validate();
  }
}

}  // namespace relight::planner
