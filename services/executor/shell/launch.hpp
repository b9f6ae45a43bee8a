#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "blob_cache.hpp"
#include "folder.hpp"
#include "relight/core/process.hpp"

namespace relight::executor {

/// An application's program, installed. Its folder lasts as long as this object.
struct Launch {
  Launch(AppId id, std::string path) : app(id), folder(std::move(path)) {}

  /// Tries the launchers in order. Throws a FatalError if none can be executed.
  Child start(std::vector<int> descriptors) const;

  AppId app;
  Folder folder;
  std::vector<std::string> launchers;
  /// Without the launcher and the descriptors.
  Command command;
};

/// Either a launch, or why there is none.
struct Installation {
  std::shared_ptr<const Launch> launch;
  std::string error;
  bool fatal = false;
};

/// Gathers the files of an encoded Program in a new folder at `path`. `done` is called once, unless
/// the application ends first.
void install(AppId app, std::string_view program, const std::string& path, BlobCache& blobs,
             std::function<void(Installation)> done);

}  // namespace relight::executor
