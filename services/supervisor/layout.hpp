#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "relight/supervisor/cluster_options.hpp"
#include "relight/supervisor/launch.hpp"

namespace relight::supervisor {

enum class Role : std::uint8_t { redis, dispatcher, planner, executor };

/// How to start one of the cluster's processes.
struct ProcessSpec {
  Role role;
  /// As in "planner-1"; also names its log.
  std::string name;
  std::vector<std::string> arguments;
  /// A folder that is removed whenever the process has ended.
  std::string scratch;
  /// As "NAME=value", on top of the supervisor's own.
  std::vector<std::string> variables;
};

/// Where a cluster's processes listen, and how each is started. An embedded cluster is on Unix
/// sockets; a shared one is on TCP, with a key, and its Redis on loopback, with a password.
class Layout {
 public:
  /// Writes the configuration of Redis. The working directory must be the folder's `state()`.
  Layout(Folder folder, const ClusterOptions& options, bool embedded);

  const Folder& folder() const { return folder_; }
  bool embedded() const { return embedded_; }
  const std::string& planner_addresses() const { return planner_addresses_; }

  /// Redis, the dispatchers and the planners. None on a machine that joins a cluster.
  const std::vector<ProcessSpec>& control_plane() const { return control_plane_; }
  /// Executor `number`, from 1, with its share of a machine that runs `executors`.
  ProcessSpec executor(std::uint32_t number, std::uint32_t executors) const;
  /// The executors up to this number have named resources.
  std::uint32_t executors_with_resources() const;

 private:
  /// Returns a port of `host` for the service `name`, which no other program can take while it
  /// restarts. Without a `port` that is its earlier one, if that is free, or else any.
  std::uint16_t reserve(const std::string& name, const std::string& host, std::uint16_t port = 0);
  void remember_ports() const;
  std::string socket_address(const std::string& name) const;
  void add_redis();
  /// Adds a leader and its standbys, and returns their addresses, separated by commas.
  std::string add_replicas(Role role, const std::string& role_name);
  ProcessSpec service(Role role, const std::string& role_name, std::uint32_t number) const;

  Folder folder_;
  ClusterOptions options_;
  bool embedded_;
  std::string programs_;
  std::vector<Fd> reserved_ports_;
  std::map<std::string, std::uint16_t> ports_;
  std::vector<std::string> redis_flags_;
  std::string dispatcher_addresses_;
  std::string planner_addresses_;
  std::vector<ProcessSpec> control_plane_;
};

}  // namespace relight::supervisor
