#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace relight::client {

/// How executors start this application's workers. In `launchers`, `arguments` and `environment`,
/// "{app}" stands for the folder that holds `files` there.
struct Program {
  struct File {
    /// Relative to "{app}".
    std::string name;
    /// On this machine.
    std::string path;
    bool executable = false;
  };

  /// The running program, with the shared libraries that it has loaded beyond the C runtime.
  static Program this_executable();

  /// Adds, under "lib/", the libraries beyond the C runtime that the loaded module at `path` needs,
  /// and puts that folder on the workers' library path.
  void add_libraries_of(const std::string& path);

  std::vector<File> files;
  /// Tried in order until one can be executed.
  std::vector<std::string> launchers;
  std::vector<std::string> arguments;
  /// As "NAME=value", on top of the executor's own variables less its secrets.
  std::vector<std::string> environment;
  /// Whether its workers leave a fork server when asked to; see relight/worker/fork_link.hpp.
  bool forks = false;
};

/// Whether a library's file name is of the C library, which only works with the executor's own
/// dynamic loader and so is never shipped.
bool is_c_runtime(std::string_view name);

/// Whether `code` lies in a module that Program::this_executable() ships and that workers therefore
/// have, byte for byte. The C runtime and whatever was loaded with dlopen() are not among them.
bool is_shipped(const void* code);

}  // namespace relight::client
