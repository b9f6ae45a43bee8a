#pragma once

#include <cstdint>
#include <optional>
#include <string>

/// Where this process runs, and what it may use there.
#include "relight/core/file.hpp"

namespace relight {

/// Within the process's affinity and the limits of its cgroup, of version 1 or 2. Tests pass a
/// `root` under which to look for /proc and /sys.
std::uint32_t usable_cores(const std::string& root = "");
std::uint64_t usable_memory(const std::string& root = "");
/// In cores, if its cgroup has one.
std::optional<double> cpu_quota(const std::string& root = "");

std::string own_host_name();
/// TMPDIR, or else /tmp. It need not exist.
std::string temporary_directory();

/// The folder of the running program, where Relight's other programs are if it is one of them.
std::string own_directory();

/// The memory that a process has touched and that no file backs, from its open /proc/PID/statm.
/// Zero if that cannot be read.
std::uint64_t heap_bytes(const Fd& statm);

}  // namespace relight
