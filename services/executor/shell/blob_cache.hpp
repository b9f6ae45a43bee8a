#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "peers.hpp"
#include "relight/blocks/spool.hpp"

namespace relight::executor {

/// The files that drivers have shared, by content. Each is fetched once and checked. Past the
/// budget the least recently used go, so a user links to a file rather than keep its path.
class BlobCache {
 public:
  struct Request {
    AppId app = 0;
    BlobId blob;
    /// A program's file stays when its application ends, for the next run.
    bool of_program = false;
    /// A file on this machine that may have the same content.
    std::string origin;
    /// Gets a path, or else an error. It may be called at once.
    std::function<void(const std::string& path, const std::string& error)> done;
  };

  BlobCache(bus::Loop& loop, Peers& peers, const std::string& folder, std::uint64_t budget)
      : loop_(loop), peers_(peers), folder_(folder), budget_(budget) {}

  void set_planner(std::string address) { planner_ = std::move(address); }
  void get(Request request);
  void end_app(AppId app);

 private:
  struct Held {
    std::set<AppId> apps;
    bool of_program = false;
    std::uint64_t last_use = 0;
  };
  struct Download {
    Download(bus::Loop& loop, const std::string& folder, bus::Callback resume)
        : content(folder), retry(loop, std::move(resume)) {}

    std::vector<Request> waiting;
    blocks::Spool content;
    /// Set if `content` could not be written.
    std::string error;
    bus::Timer retry;
    Time last_progress = Clock::now();
  };

  std::string path_of(const BlobId& blob) const { return folder_ + "/" + to_hex(blob); }
  void resume(const BlobId& blob);
  void pull_ended(const BlobId& blob, AppId app, wire::ChunkStatus status,
                  const std::string& error);
  void complete(const BlobId& blob);
  /// Takes the file at `path` if it has the right content, and removes it otherwise.
  bool adopt(const BlobId& blob, const std::string& path);
  void grant(const Request& request);
  void remove(const BlobId& blob);
  void trim();

  bus::Loop& loop_;
  Peers& peers_;
  const std::string& folder_;
  std::uint64_t budget_;
  std::string planner_;
  std::map<BlobId, Held> held_;
  std::map<std::uint64_t, BlobId> by_last_use_;
  std::map<BlobId, Download> downloads_;
  std::uint64_t bytes_ = 0;
  std::uint64_t uses_ = 0;
};

}  // namespace relight::executor
