#pragma once

#include "dispatcher/dispatcher.hpp"
#include "metrics.hpp"
#include "relight/replica/replica.hpp"

namespace relight::dispatcher {

/// The leader's term: feeds the core and carries out its effects. It starts with nothing; the
/// planner and the executors state what they hold.
class Leader : public replica::Term {
 public:
  Leader(replica::Replica& replica, Metrics& metrics, const Settings& settings, Epoch epoch);
  ~Leader() override { metrics_.core.end_term(core_.counters()); }

  void up(bus::Channel channel, bus::SessionId session) override;
  void frame(bus::Channel channel, bus::SessionId session, const bus::Frame& frame) override;
  void down(bus::Channel channel, bus::SessionId session, const std::string& reason) override;
  void publish_metrics() override { metrics_.core.publish(core_.counters()); }

 private:
  void note_planner_epoch(bus::SessionId session, Epoch epoch);
  void flush();

  replica::Replica& replica_;
  Metrics& metrics_;
  Dispatcher core_;
  bool touched_ = false;
  Epoch planner_epoch_ = 0;
  bus::Timer wake_timer_;
  bus::Handle turn_end_;
};

}  // namespace relight::dispatcher
