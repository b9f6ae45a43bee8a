#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "relight/core/flags.hpp"

namespace relight::supervisor {

inline constexpr std::uint32_t max_executors = 1024;

/// What a supervisor runs on its machine: a whole cluster, or executors for one that runs
/// elsewhere.
struct ClusterOptions {
  void add_executor_flags(Flags& flags);
  void add_control_plane_flags(Flags& flags);
  bool joins() const { return !joined_dispatcher.empty(); }
  /// The flags that pass these options to `relight-supervisor`.
  std::vector<std::string> arguments() const;

  std::uint32_t executors = 1;
  /// Slots of each executor. Zero divides the machine's cores among the executors.
  std::uint32_t slots = 0;
  /// Bytes for each slot. Zero lets each executor divide its own memory.
  std::uint64_t slot_memory = 0;
  /// The machine's named resources, as in "gpu=0,1". The first `executors` divide the addresses.
  std::string resources;
  std::uint32_t standbys = 0;
  /// The first planner's ports, for drivers and for the web page. Zero picks a free one.
  std::uint16_t port = 0;
  std::uint16_t http_port = 0;
  /// The host that the services listen on. The supervisor needs it numeric; empty is loopback.
  std::string listen;
  /// The host at which others reach the services, if that is not `listen`.
  std::string advertise;
  /// The replicas of the cluster that the executors join, with commas.
  std::string joined_planner;
  std::string joined_dispatcher;
};

}  // namespace relight::supervisor
