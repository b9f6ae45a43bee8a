#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "relight/core/ids.hpp"
#include "relight/state/redis.hpp"

namespace relight::state {

/// A process of the cluster that is not an executor.
struct Member {
  /// "planner", "dispatcher" or "redis".
  std::string role;
  std::string id;
  std::string host;
  std::uint32_t pid = 0;
  /// Where peers dial it.
  std::string address;
  std::string http;
  bool leader = false;
};

struct Leader {
  /// Whether it is this process.
  bool self = false;
  /// Zero, with no address, while nobody is known to lead.
  Epoch epoch = 0;
  std::string address;

  bool operator==(const Leader&) const = default;
};

struct Candidate {
  std::string role;
  /// Where peers dial this process. It must be listening there already: that proves that an earlier
  /// holder at the same host and address is dead, so its lease is taken at once.
  std::string address;
  std::string http;
  Duration lease_time = std::chrono::seconds{2};
};

/// Competes for the leadership of a role, on a thread of its own. A leader stays one while Redis is
/// down, and keeps its epoch if nobody else has led meanwhile, even when Redis returns empty.
/// Safe to share between threads.
class Lease {
 public:
  /// `on_change` is called on the lease's thread. A leader's epoch can rise without a change of
  /// holder. Throws an Error if the settings cannot be right.
  Lease(const RedisSettings& settings, Candidate self,
        std::function<void(const Leader&)> on_change);
  /// Releases the lease, so that a standby takes over at once.
  ~Lease();

  /// A peer has seen `epoch` from another process. If that is not below ours, this process stops
  /// leading until it holds the lease with a higher one.
  void move_above(Epoch epoch);

  /// Every planner and dispatcher, and Redis itself, as last read. Does not block.
  std::vector<Member> members() const;
  bool redis_reachable() const;

 private:
  class Keeper;
  std::unique_ptr<Keeper> keeper_;
};

}  // namespace relight::state
