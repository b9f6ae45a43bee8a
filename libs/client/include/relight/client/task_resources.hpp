#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace relight {

/// What each task needs. Zero asks for nothing: a task then has one slot, with its core and memory.
struct TaskResources {
  std::uint32_t cpus = 0;
  /// The bytes that it may hold before it spills. It takes as many slots as have that much.
  std::uint64_t memory = 0;
  /// Of resources that executors offer, as in `{{"gpu", 1}}`. An amount is a whole number of
  /// addresses, or a fraction of one, which tasks then share.
  std::map<std::string, double> amounts;
};

}  // namespace relight
