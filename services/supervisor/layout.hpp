#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "relight/supervisor/launch.hpp"
#include "relight/supervisor/shape.hpp"

namespace relight::supervisor {

enum class Role : std::uint8_t { redis, dispatcher, planner, executor };

/// A process to keep running.
struct Unit {
  Role role;
  /// As in "planner-1"; also names its log.
  std::string name;
  std::vector<std::string> arguments;
  /// A folder that is removed whenever the process has ended.
  std::string scratch;
};

/// Where a cluster's processes listen, and how each is started. An embedded cluster is on Unix
/// sockets; a shared one is on loopback TCP, with a key and a password.
class Layout {
 public:
  /// Writes the configuration of Redis. The working directory must be the folder's `state()`.
  Layout(Folder folder, const Shape& shape, bool embedded);

  const Folder& folder() const { return folder_; }
  bool embedded() const { return embedded_; }
  const std::string& planner_addresses() const { return planner_addresses_; }

  /// Redis, the dispatchers and the planners.
  const std::vector<Unit>& control_units() const { return control_units_; }
  Unit executor(std::uint32_t number) const;

 private:
  /// An address that stays this cluster's own across restarts.
  std::string reserve(const std::string& name, std::uint16_t port = 0);
  std::string socket_address(const std::string& name) const;
  void add_redis();
  /// Returns their addresses.
  std::string add_replicas(Role role, const std::string& role_name);
  Unit service(Role role, const std::string& role_name, std::uint32_t number) const;

  Folder folder_;
  Shape shape_;
  bool embedded_;
  std::string programs_;
  std::vector<Fd> reserved_ports_;
  std::vector<std::string> redis_flags_;
  std::string dispatcher_addresses_;
  std::string planner_addresses_;
  std::vector<Unit> control_units_;
};

}  // namespace relight::supervisor
