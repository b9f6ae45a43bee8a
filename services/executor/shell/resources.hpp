#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "relight/core/units.hpp"

namespace relight::executor {

/// What an executor may use. Zero stands for a value that complete() is to find.
struct Resources {
  std::uint32_t slots = 0;
  /// For the executor and all its workers.
  std::uint64_t memory = 0;
  /// What a task's tables and buffers may take before they spill.
  std::uint64_t slot_memory = 0;
  std::uint64_t disk_budget = 0;
  /// "on", "off", or "auto": on where the kernel would kill the whole cgroup for one worker's
  /// memory.
  std::string hard_memory_limit = "auto";

  /// Takes what is missing from the process's cgroups, or else the machine, and from the free space
  /// at `folder`. `root` is where /proc and /sys are.
  void complete(const std::string& folder, const std::string& root = "");

  /// A worker whose heap passes this is stopped. It leaves room for what the spilling operators do
  /// not count: the user's own data, and a language's runtime.
  std::uint64_t worker_limit(std::uint32_t its_slots = 1, std::uint64_t asked_for = 0) const {
    const std::uint64_t budget = std::max(asked_for, its_slots * slot_memory);
    return budget + (budget / 2) + (its_slots * runtime_memory);
  }

  /// What tasks may ask for in all: what `memory` holds, even if `slot_memory` was set lower.
  std::uint64_t task_memory() const { return slots * std::max(slot_memory, memory_per_slot()); }
  /// The largest `slot_memory` with which all workers fit in `memory`.
  std::uint64_t memory_per_slot() const;

  /// What the kernel lets a worker allocate, touched or not, so that a spike between two looks at
  /// its heap fails one allocation. Zero for no limit.
  std::uint64_t allocation_limit(std::uint32_t its_slots = 1, std::uint64_t asked_for = 0) const;

  /// The memory that each worker's fetched input arrives in. Larger input goes to disk.
  std::uint64_t inbox_bytes() const { return std::clamp(slot_memory / 8, 1 * MiB, 256 * MiB); }

  static constexpr std::uint64_t runtime_memory = 96 * MiB;
};

}  // namespace relight::executor
