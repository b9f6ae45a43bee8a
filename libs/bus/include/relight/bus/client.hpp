#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "relight/bus/leader_link.hpp"

namespace relight::bus {

/// Blocking requests to the leader of a service, for programs that have no loop.
class Client {
 public:
  Client(std::string_view addresses, Channel channel, const NetworkOptions& options,
         Duration patience = std::chrono::seconds(5));

  /// Sends one encoded frame, and returns the next that arrives. Throws an Error that says why if
  /// there is no leader or no answer within `patience`, or if the session ends first.
  std::string request(std::string message);

 private:
  Duration patience_;
  std::deque<std::string> answers_;
  std::optional<std::string> break_reason_;
  Loop loop_;
  Network network_;
  LeaderLink link_;
};

}  // namespace relight::bus
