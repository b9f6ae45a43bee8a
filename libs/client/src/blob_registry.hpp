#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "owner_process.hpp"
#include "relight/client/node.hpp"
#include "relight/core/file.hpp"
#include "relight/transfer/source.hpp"

namespace relight::client {

/// What a driver shares with its tasks, by content, and which executors have read each. Safe to
/// share between threads.
class BlobRegistry : public std::enable_shared_from_this<BlobRegistry> {
 public:
  /// Served for as long as the result is held.
  BlobPtr add(std::string bytes);
  BlobPtr add(std::string_view bytes, std::shared_ptr<const void> owner);
  struct AddedFile {
    BlobId id;
    /// Where other processes on this machine find it.
    std::string origin;
  };
  /// A file of the program: served from disk, for as long as the registry lives.
  AddedFile add_file(const std::string& path);

  /// Answers an executor. One that asks for a large blob is sent to the executor that asked before
  /// it, so readers form a chain, and the driver's link carries the blob once.
  transfer::Reply serve(const wire::ReadBlobT& request);

  /// Gets each blob that is no longer held, with the addresses of the executors that have read it.
  /// It is called under the registry's lock, on any thread. May be empty.
  using OnReleased = std::function<void(const BlobId&, std::vector<std::string> readers)>;
  void on_released(OnReleased callback);

 private:
  class HeldBlob;
  struct Entry {
    /// One of these has the bytes.
    std::weak_ptr<const Blob> held;
    std::shared_ptr<const Fd> file;
    /// In the order in which they last asked.
    std::vector<std::string> readers;
  };

  void release(const BlobId& id);

  const OwnerProcess owner_;
  std::mutex mutex_;
  std::map<BlobId, Entry> entries_;
  OnReleased on_released_;
};

}  // namespace relight::client
