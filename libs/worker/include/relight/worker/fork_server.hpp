#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

/// The worker's side of fork_link.hpp.
namespace relight::worker {

/// What a language says about the process that it has loaded.
struct ForkOptions {
  pid_t executor = 0;
  /// False if it has loaded native code that may rely on pthread_atfork, whose handlers do not run.
  bool can_fork = false;
  /// Nothing but the runtime's own code has run, so the working directory has not mattered yet.
  bool any_directory = false;
  /// Lists the files and folders that the process's state came from. Once one has changed, the
  /// server exits in place of its next fork.
  std::function<std::vector<std::string>()> sources;
  std::function<void()> before_fork;
  std::function<void()> after_fork_in_parent;
  std::function<void()> after_fork_in_child;
};

/// Leaves a fork server behind, if this process can be forked safely. It returns nothing in this
/// process, and returns again in each worker that the server forks, with that one's driver path.
std::optional<std::string> leave_fork_server(const ForkOptions& options);

}  // namespace relight::worker
