#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "relight/core/flags.hpp"

namespace relight::supervisor {

inline constexpr std::uint32_t max_executors = 1024;

/// What a cluster on one machine consists of.
struct Shape {
  void add_flags(Flags& flags);
  /// The flags that give a supervisor this shape.
  std::vector<std::string> arguments() const;

  std::uint32_t executors = 1;
  /// Of each executor. Zero shares the cores among them.
  std::uint32_t slots = 0;
  /// Zero leaves it to the executors.
  std::uint64_t slot_memory = 0;
  std::uint32_t standbys = 0;
  /// Of the first planner, for drivers and for the web page. Zero picks a free one.
  std::uint16_t port = 0;
  std::uint16_t http_port = 0;
};

}  // namespace relight::supervisor
