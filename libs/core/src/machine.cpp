#include "relight/core/machine.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <vector>

#include <sched.h>
#include <unistd.h>

#include "relight/core/process.hpp"

namespace relight {
namespace {

/// The folders of this process's cgroup and all above it, under version 2 and for `controller`
/// under version 1. A container may see its own cgroup at the top, so some need not exist.
std::vector<std::string> cgroup_folders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream memberships{root + "/proc/self/cgroup"};
  for (std::string number, controllers, path; std::getline(memberships, number, ':') &&
                                              std::getline(memberships, controllers, ':') &&
                                              std::getline(memberships, path);) {
    std::string top = root + "/sys/fs/cgroup";
    if (!controllers.empty()) {
      if (("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
      top += "/" + controller;
    }
    for (std::size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      folders.push_back(top + path);
    }
  }
  return folders;
}

/// The number at that place in a file. Zero if there is none, as for "max".
double number_in(const std::string& path, int place = 0) {
  std::ifstream file{path};
  double number = 0;
  for (int i = 0; i <= place; ++i) file >> number;
  return file ? number : 0;
}

}  // namespace

std::optional<double> cpu_quota(const std::string& root) {
  std::optional<double> cores;
  const auto limit = [&](double quota, double period) {
    if (quota > 0 && period > 0) cores = std::min(cores.value_or(HUGE_VAL), quota / period);
  };
  for (const std::string& folder : cgroup_folders(root, "cpu")) {
    limit(number_in(folder + "/cpu.max"), number_in(folder + "/cpu.max", 1));
    limit(number_in(folder + "/cpu.cfs_quota_us"), number_in(folder + "/cpu.cfs_period_us"));
  }
  return cores;
}

std::uint32_t usable_cores(const std::string& root) {
  cpu_set_t allowed;
  const auto cores = static_cast<double>(sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                             ? CPU_COUNT(&allowed)
                                             : sysconf(_SC_NPROCESSORS_ONLN));
  return static_cast<std::uint32_t>(std::min(cores, std::ceil(cpu_quota(root).value_or(cores))));
}

std::uint64_t usable_memory(const std::string& root) {
  // A machine runs more than this executor, where a container does not.
  double bytes = 0.75 * static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const std::string& folder : cgroup_folders(root, "memory")) {
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
      if (const double limit = number_in(folder + file); limit > 0) bytes = std::min(bytes, limit);
    }
  }
  return static_cast<std::uint64_t>(bytes);
}

std::string temporary_directory() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

std::string own_host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string own_directory() {
  const std::string program = current_executable();
  return program.substr(0, program.rfind('/'));
}

std::uint64_t heap_bytes(const Fd& statm) {
  std::array<char, 128> text{};
  std::size_t resident = 0;
  std::size_t file_backed = 0;
  if (pread(statm.get(), text.data(), text.size() - 1, 0) <= 0 ||
      std::sscanf(text.data(), "%*u %zu %zu", &resident, &file_backed) != 2) {
    return 0;
  }
  return (resident - std::min(resident, file_backed)) * getpagesize();
}

}  // namespace relight
