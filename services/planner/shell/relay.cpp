#include "relay.hpp"

namespace relight::planner {

Relay::Relay(replica::Replica& replica, const std::string& leader_address)
    : network_(replica.network()),
      leader_(network_, leader_address, bus::Channel::admin,
              {.up =
                   [this, &replica](bus::SessionId) {
                     replica.listener().announce(bus::Role::relay, leader_.epoch());
                   },
               .down =
                   [&replica](bus::SessionId, const std::string&) {
                     replica.listener().announce(bus::Role::standby, 0);
                   }}) {}

Relay::~Relay() {
  for (const auto& [caller, onward] : onward_) network_.close(onward, "the leader has changed");
}

void Relay::up(bus::Channel channel, bus::SessionId session) {
  bus::SessionHandlers back;
  back.frame = [&network = network_, session](bus::SessionId, const bus::Frame& frame) {
    network.send(session, std::string{frame.message}, frame.payload);
  };
  back.down = [&network = network_, session](bus::SessionId, const std::string& reason) {
    network.close(session, reason);
  };
  onward_[session] = network_.dial(leader_.address(), channel, std::move(back));
}

void Relay::frame(bus::Channel /*channel*/, bus::SessionId session, const bus::Frame& frame) {
  network_.send(onward_.at(session), std::string{frame.message}, frame.payload);
}

void Relay::down(bus::Channel /*channel*/, bus::SessionId session, const std::string& reason) {
  network_.close(onward_.extract(session).mapped(), reason);
}

}  // namespace relight::planner
