#pragma once

#include <functional>
#include <string>
#include <vector>

#include "relight/bus/address.hpp"
#include "relight/bus/loop.hpp"

// ZeroMQ would look names up on its I/O thread, and stall every link meanwhile. So it is only ever
// given numeric addresses.
namespace relight::bus {

struct Resolution {
  /// Numeric, those of IPv4 first. Empty if there is a `problem`.
  std::vector<Address> addresses;
  std::string problem;
};

bool needs_resolving(const Address& address);

/// Blocks.
Resolution resolve(const Address& address);

/// Resolves on a thread of its own, and calls back on the loop unless the handle has ended.
Handle resolve_later(Loop& loop, const Address& address,
                     std::function<void(const Resolution&)> callback);

}  // namespace relight::bus
