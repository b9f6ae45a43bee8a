#include "embedded_cluster.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <sstream>

#include <sys/syscall.h>
#include <unistd.h>

#include "relight/core/error.hpp"
#include "relight/core/flags.hpp"
#include "relight/core/machine.hpp"
#include "relight/core/named_resources.hpp"
#include "relight/supervisor/cluster_options.hpp"
#include "relight/supervisor/launch.hpp"

/// Where Relight's programs were when this program was built. An outside project gets a definition
/// by linking relight::relight.
extern "C" [[gnu::weak]] const char relight_program_directory[];

namespace relight::client {
namespace {

std::string find_supervisor(const Settings& settings) {
  std::vector<std::string> directories;
  if (const auto chosen = variable("bin-dir")) directories.push_back(*chosen);
  directories.insert(directories.end(), settings.program_directories.begin(),
                     settings.program_directories.end());
  directories.push_back(own_directory());
  if (relight_program_directory != nullptr) directories.emplace_back(relight_program_directory);
  const char* path = std::getenv("PATH");
  std::istringstream on_path(path == nullptr ? "" : path);
  for (std::string directory; std::getline(on_path, directory, ':');) {
    directories.push_back(directory);
  }

  for (const std::string& directory : directories) {
    std::string program = directory + "/relight-supervisor";
    if (access(program.c_str(), X_OK) == 0) return program;
  }
  throw Error(
      "cannot start an embedded cluster: relight-supervisor is neither beside this program nor on "
      "PATH. Set RELIGHT_BIN_DIR to the folder of Relight's programs, or RELIGHT_PLANNER to the "
      "address of a running cluster");
}

}  // namespace

EmbeddedCluster::EmbeddedCluster(const Settings& settings)
    : slots_(settings.slots != 0 ? settings.slots : usable_cores()), owner_(getpid()) {
  const supervisor::ClusterOptions options{.slots = slots_,
                                           .slot_memory = settings.slot_memory,
                                           .resources = settings.offered_resources};
  parse_named_resources(options.resources);  // A mistake is then reported here, by name.
  Command command{.arguments = options.arguments(), .environment = current_environment()};
  command.arguments.insert(command.arguments.begin(), {find_supervisor(settings), "--embedded"});
  if (variable("log-level")) command.descriptors = {-1, -1, STDERR_FILENO};
  const Fd this_process = watch_process(owner_);
  if (!this_process) throw_errno("cannot start an embedded cluster");
  supervisor::Started started = supervisor::start(std::move(command), this_process.get());
  supervisor_ = std::move(started.supervisor);
  planner_address_ = std::move(started.planner);
}

EmbeddedCluster::~EmbeddedCluster() {
  if (getpid() != owner_) return;  // A forked child leaves its parent's cluster alone.
  // By descriptor: if the program reaps children itself, the pid may be another process's by now.
  if (syscall(SYS_pidfd_send_signal, supervisor_.ended.get(), SIGTERM, nullptr, 0) == 0) {
    wait_for_exit(supervisor_.pid);
  }
}

}  // namespace relight::client
