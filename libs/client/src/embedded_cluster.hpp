#pragma once

#include <cstdint>
#include <string>

#include "relight/client/settings.hpp"
#include "relight/core/process.hpp"

namespace relight::client {

/// A private cluster on Unix sockets, which needs no key. It ends with this object or this process,
/// however that dies, and leaves no file behind.
class EmbeddedCluster {
 public:
  /// Returns once it can run a job. Throws an Error that says why if it cannot start.
  explicit EmbeddedCluster(const Settings& settings);
  EmbeddedCluster(const EmbeddedCluster&) = delete;
  EmbeddedCluster& operator=(const EmbeddedCluster&) = delete;
  ~EmbeddedCluster();

  const std::string& planner_address() const { return planner_address_; }
  std::uint32_t slots() const { return slots_; }

 private:
  std::uint32_t slots_;
  std::string planner_address_;
  pid_t owner_ = 0;
  Child supervisor_;
};

}  // namespace relight::client
