#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "relight/bus/network.hpp"
#include "relight/core/ids.hpp"

namespace relight::bus {

/// Accepts sessions on one address. Answer them through the network. Its destructor ends them
/// without calling a handler.
class Listener {
 public:
  /// Throws an Error if the address is bad or taken, or is TCP and the network has no key.
  Listener(Network& network, std::string_view address);
  ~Listener();

  /// With the port that was chosen.
  const std::string& address() const;

  /// Sessions of a channel that is not served are refused.
  void serve(Channel channel, SessionHandlers handlers);

  /// Tells every LeaderLink what this replica is; until then, it is the leader of epoch 0. A change
  /// of role ends all sessions. A standby refuses new ones, and points to `leader_address`.
  void announce(Role role, Epoch epoch, const std::string& leader_address = {});
  /// Called when a peer has seen a higher epoch than the one announced.
  void on_higher_epoch(std::function<void(Epoch)> callback);
  /// Tells a caller that leads a service of its own that this end has seen a later leader of it.
  void report_epoch(SessionId session, Epoch epoch);

 private:
  class Router;
  std::unique_ptr<Router> router_;
};

}  // namespace relight::bus
