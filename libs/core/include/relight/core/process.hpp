#pragma once

#include <string>
#include <vector>

#include <sys/types.h>

#include "relight/core/file.hpp"

namespace relight {

struct Command {
  /// The first is the program: a path, or a name to look for on PATH.
  std::vector<std::string> arguments;
  /// The child's whole environment, as "NAME=value".
  std::vector<std::string> environment;
  /// `descriptors[i]` becomes the child's descriptor `i`; -1 stands for /dev/null, as do missing
  /// ones below 3. It inherits no other.
  std::vector<int> descriptors;
  /// Empty for the parent's.
  std::string directory;
  /// Leads a session and process group of its own, out of the terminal's reach.
  bool new_session = false;
  /// Gets SIGKILL when the *thread* that spawned it ends.
  bool dies_with_parent = true;
};

struct Pipe {
  Fd read_end;
  Fd write_end;
};

/// Both ends are closed on exec.
Pipe make_pipe();

struct Child {
  pid_t pid = 0;
  /// Readable once the child has ended.
  Fd ended;
};

/// Starts the program with default signal handling. Throws if it cannot be executed.
Child spawn(const Command& command);

/// Blocks until the child has ended, and returns its status as waitpid(2) gives it.
int wait_for_exit(pid_t pid);

/// "exited with status 3" or "was killed by SIGSEGV (Segmentation fault)".
std::string describe_exit(int status);

/// Blocks `signals` in this thread and those that it starts. The result is readable while one of
/// them is pending.
Fd catch_signals(const std::vector<int>& signals);
/// Takes a pending signal and returns its number, or zero if there is none.
int take_signal(const Fd& caught);

/// Readable once the process has ended. Empty if there is no such process.
Fd watch_process(pid_t pid);

std::vector<std::string> current_environment();

/// The path of the running program.
std::string current_executable();

}  // namespace relight
