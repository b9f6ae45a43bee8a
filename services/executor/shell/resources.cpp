#include "resources.hpp"

#include <algorithm>
#include <fstream>

#include "relight/core/disk.hpp"
#include "relight/core/error.hpp"
#include "relight/core/machine.hpp"

namespace relight::executor {
namespace {

/// The executor's own heap: small blocks, kept results, and data in transit.
constexpr std::uint64_t executor_memory = 128 * MiB;
constexpr std::uint64_t min_slot_memory = 16 * MiB;

/// Kubernetes 1.28 and later set this up for every container under cgroup v2.
bool dies_as_a_group(const std::string& root) {
  std::ifstream memberships{root + "/proc/self/cgroup"};
  for (std::string line; std::getline(memberships, line);) {
    if (!line.starts_with("0::")) continue;
    std::ifstream setting{root + "/sys/fs/cgroup" + line.substr(3) + "/memory.oom.group"};
    return setting.get() == '1';
  }
  return false;
}

}  // namespace

void Resources::complete(const std::string& folder, const std::string& root) {
  if (slots == 0) slots = usable_cores(root);
  if (memory == 0) memory = usable_memory(root);
  if (slot_memory == 0) slot_memory = memory_per_slot();
  if (disk_budget == 0) disk_budget = default_disk_budget(folder);
  if (hard_memory_limit == "auto") hard_memory_limit = dies_as_a_group(root) ? "on" : "off";
  if (hard_memory_limit != "on" && hard_memory_limit != "off") {
    throw Error("--hard-memory-limit must be auto, on or off");
  }
}

std::uint64_t Resources::allocation_limit(std::uint32_t its_slots, std::uint64_t asked_for) const {
  if (hard_memory_limit != "on") return 0;
  const std::uint64_t share = (memory - std::min(memory, executor_memory)) / slots;
  return std::max(worker_limit(its_slots, asked_for), its_slots * share);
}

std::uint64_t Resources::memory_per_slot() const {
  // A tenth is left for the kernel, and for what a worker takes between two looks at it.
  const std::uint64_t usable = memory / 10 * 9;
  const std::uint64_t reserved = executor_memory + (slots * runtime_memory);
  const std::uint64_t per_slot = usable > reserved ? (usable - reserved) / slots : 0;
  return std::max(min_slot_memory, per_slot / 3 * 2 / MiB * MiB);
}

}  // namespace relight::executor
