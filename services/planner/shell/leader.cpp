#include "leader.hpp"

#include "admin.hpp"

namespace relight::planner {
namespace {

/// How often the stored data of applications that no longer exist is deleted. It is far longer than
/// drivers take to find a new leader, so a live application is never taken for one of those.
constexpr Duration store_sweep_period = std::chrono::minutes{1};

}  // namespace

Leader::Leader(Shell& shell, Epoch epoch)
    : shell_(shell),
      network_(shell.replica.network()),
      epoch_(epoch),
      wake_timer_(network_.loop(), [this] { touch(); }),
      sweep_timer_(network_.loop(),
                   [this] { shell_.gateway.end_apps_except({apps_.begin(), apps_.end()}); }),
      turn_end_(network_.loop().on_turn_end([this] { flush(); })),
      recorder_(
          shell.replica.settings().redis, epoch,
          {[this, post = shell.replica.poster(alive_)](std::vector<state::Write> records) {
             post([this, records = std::move(records)]() mutable { begin(std::move(records)); });
           },
           [this, post = shell.replica.poster(alive_)] {
             post([this] {
               flush();
               rewriting_ = true;
               touch().rewrite_records(Clock::now());
               flush();
             });
           }}) {}

Leader::~Leader() {
  shell_.gateway.give_all_back();
  if (core_) shell_.metrics.core.end_term(core_->counters());
  shell_.metrics.dispatcher_up.set(0);
  shell_.metrics.unwritten_bytes.set(0);
}

void Leader::begin(std::vector<state::Write> records) {
  Takeover takeover{
      .epoch = epoch_,
      .incarnation = random_id(),
      .now = Clock::now(),
      .wall_clock_us = to_micros(std::chrono::system_clock::now().time_since_epoch())};
  for (state::Write& record : records) {
    if (!record.key.starts_with(key_prefix)) continue;
    takeover.records.push_back(
        {std::move(record.key), std::move(record.field), std::move(*record.value)});
  }
  log::info("loaded {} records from Redis", takeover.records.size());
  core_.emplace(shell_.settings, takeover);
  touch();
  dispatcher_.emplace(network_, shell_.dispatcher_addresses, bus::Channel::planner,
                      dispatcher_handlers());
  dispatcher_->on_higher_epoch([this](Epoch seen) { shell_.replica.lease().move_above(seen); });
  sweep_timer_.every(store_sweep_period);
  shell_.replica.listener().announce(bus::Role::leader, epoch_);
}

bus::SessionHandlers Leader::dispatcher_handlers() {
  return {[this](bus::SessionId) {
            log::info("connected to the dispatcher at {}", dispatcher_->address());
            touch().dispatcher_up(Clock::now());
          },
          [this](bus::SessionId, const bus::Frame& frame) {
            const Time now = Clock::now();
            for (auto& message : wire::decode<wire::FromDispatcher>(frame.message)) {
              touch().dispatcher_message(std::move(message), now);
            }
          },
          [this](bus::SessionId, const std::string& reason) {
            log::warn("lost the dispatcher: {}", reason);
            flush();
            touch().dispatcher_down(Clock::now());
            flush();
          }};
}

void Leader::up(bus::Channel channel, bus::SessionId session) {
  if (channel == bus::Channel::driver) {
    touch().driver_up(session, Clock::now());
  } else if (channel != bus::Channel::admin) {
    std::set<std::string> addresses;
    for (const auto& executor : core_->executors()) addresses.insert(executor.bulk_address);
    shell_.gateway.borrow(session, std::move(addresses));
  }
}

void Leader::frame(bus::Channel channel, bus::SessionId session, const bus::Frame& frame) {
  if (channel == bus::Channel::driver) {
    from_driver(session, frame.message);
  } else if (channel == bus::Channel::admin) {
    for (const wire::Admin& request : wire::decode<wire::Admin>(frame.message)) {
      network_.send_all<wire::Admin>(session,
                                     {answer(request, touch(), shell_.replica, shell_.web_token)});
    }
  } else {
    shell_.gateway.pass(channel, session, frame);
  }
}

void Leader::down(bus::Channel channel, bus::SessionId session, const std::string& reason) {
  if (channel == bus::Channel::driver) {
    log::debug("a driver's session has ended: {}", reason);
    touch().driver_down(session, Clock::now());
  } else if (channel != bus::Channel::admin) {
    shell_.gateway.give_back(session);
  }
}

void Leader::driver_silent(bus::SessionId session) { touch().driver_silent(session, Clock::now()); }

void Leader::from_driver(bus::SessionId session, std::string_view frame) {
  const Time now = Clock::now();
  for (auto& message : wire::decode<wire::FromDriver>(frame)) {
    if (const auto* open = std::get_if<wire::OpenAppT>(&message)) {
      // Flushing first keeps a pending end of the same application from removing it again.
      flush();
      apps_.insert(open->app);
    }
    touch().driver_message(session, std::move(message), now);
  }
}

Planner& Leader::touch() {
  touched_ = true;
  return *core_;
}

void Leader::flush() {
  if (!std::exchange(touched_, false)) return;
  Effects effects = core_->flush(Clock::now());
  for (auto& messages : effects.to_dispatcher) {
    network_.send_all(dispatcher_->session(), std::move(messages));
  }
  for (auto& [session, messages] : effects.to_drivers) {
    network_.send_all(session, std::move(messages));
  }
  for (const auto& [session, reason] : effects.dropped_drivers) network_.close(session, reason);
  if (effects.dropped_dispatcher) {
    network_.close(dispatcher_->session(), *effects.dropped_dispatcher);
  }
  record(std::move(effects.writes));
  for (const AppId app : effects.ended_apps) {
    apps_.erase(app);
    shell_.gateway.end_app(app);
  }
  replica::write_log(effects.log);
  wake_timer_.at(effects.wake_at);
}

void Leader::record(std::vector<Write> writes) {
  std::vector<state::Write> converted;
  converted.reserve(writes.size());
  for (auto& [key, field, value] : writes) {
    converted.push_back({std::move(key), std::move(field), std::move(value)});
  }
  if (std::exchange(rewriting_, false)) {
    recorder_.rewrite(std::move(converted));
  } else if (!converted.empty()) {
    recorder_.write(std::move(converted));
  }
}

void Leader::publish_metrics() {
  if (!core_) return;
  shell_.metrics.core.publish(core_->counters());
  shell_.metrics.dispatcher_up.set(dispatcher_->session() != 0 ? 1 : 0);
  shell_.metrics.unwritten_bytes.set(static_cast<double>(recorder_.queued_bytes()));
}

}  // namespace relight::planner
