#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "blob_store.hpp"
#include "folder.hpp"
#include "relight/core/process.hpp"
#include "shipped_files.hpp"

namespace relight::executor {

/// How to start an application's workers, and the folder with its program, which lasts as long as
/// this object.
class Launch {
 public:
  /// `program` is an encoded Program, and `path` is for the new folder.
  Launch(AppId app, std::string_view program, const std::string& path);

  AppId app() const { return app_; }

  /// Checks each file of the program against its content id, and fetches those that are missing or
  /// damaged. It blocks, and is called before every start(), by one thread at a time.
  void install(BlobStore& blobs, const Peers::Cancelled& cancelled) const;
  /// Tries the launchers in order. Throws an Error if none can be executed.
  Child start(std::vector<int> descriptors, std::uint32_t cpus) const;

  /// The application has ended, so an installation that is under way may stop.
  void abandon() { abandoned_ = true; }
  bool abandoned() const { return abandoned_; }

 private:
  void install_file(const wire::ProgramFileT& file, BlobStore& blobs,
                    const Peers::Cancelled& cancelled) const;

  AppId app_;
  Folder folder_;
  std::vector<wire::ProgramFileT> files_;
  /// Null if the program has none.
  std::unique_ptr<ShippedFiles> shipped_;
  std::vector<std::string> launchers_;
  /// Without the launcher and the descriptors.
  Command command_;
  std::atomic<bool> abandoned_ = false;
};

}  // namespace relight::executor
