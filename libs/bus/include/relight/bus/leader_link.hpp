#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "relight/bus/network.hpp"
#include "relight/core/ids.hpp"

namespace relight::bus {

/// Keeps one session with whichever replica of a service leads it, for as long as the link lives.
///
/// It stays in touch with every replica, follows the highest epoch, prefers the leader to a standby
/// that relays, and tells replicas that are behind of the epoch it has seen. Its owner sees only
/// `up`, frames and `down`, in turn, again and again. Send and close through the network.
class LeaderLink {
 public:
  /// `addresses` is a list with commas. A name stands for all its addresses, and is looked up again
  /// every so often. Throws an Error if an address is bad, or is TCP and the network has no key.
  LeaderLink(Network& network, std::string_view addresses, Channel channel,
             SessionHandlers handlers);
  /// Ends the session without calling a handler.
  ~LeaderLink();

  /// Zero between `down` and `up`.
  SessionId session() const;
  /// The numeric address of the replica that the session is with, or empty.
  std::string address() const;
  /// The highest that any replica has announced.
  Epoch epoch() const;

  /// For an owner that leads a service itself: gets what Listener::report_epoch() says of that one.
  void on_higher_epoch(std::function<void(Epoch)> callback);

  /// Why there is no session, for people: what last happened at each address.
  std::string problem() const;
  /// Whether waiting is pointless: all that answer keep refusing this key or protocol version.
  bool refused() const;

 private:
  class Follower;
  std::unique_ptr<Follower> follower_;
};

}  // namespace relight::bus
