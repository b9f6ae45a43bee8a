#include "task_resources.hpp"

#include <cmath>

#include <fmt/core.h>

#include "relight/core/error.hpp"

namespace relight::client {

wire::NeedsT needs_from(const TaskResources& resources) {
  wire::NeedsT needs{.cpus = resources.cpus, .memory = resources.memory};
  for (const auto& [name, amount] : resources.amounts) {
    if (!std::isfinite(amount) || amount < 0 || (amount > 1 && amount != std::floor(amount))) {
      throw Error(fmt::format(
          "a task cannot need {} {}: the amount must be a whole number, or between 0 and 1", amount,
          name));
    }
    if (amount > 0) needs.resources.push_back({.name = name, .amount = amount});
  }
  return needs;
}

}  // namespace relight::client
