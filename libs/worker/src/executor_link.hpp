#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "relight/core/file.hpp"
#include "relight/wire/worker.hpp"
#include "relight/worker/framed_socket.hpp"
#include "relight/worker/mailbox.hpp"

namespace relight::worker {

/// A worker's whole view of its executor. Every call blocks until it is answered.
class ExecutorLink {
 public:
  /// Takes over the descriptors that the process was started with, and greets the executor.
  ExecutorLink();

  const wire::SetUpWorkerT& settings() const { return settings_; }
  Mailbox& mailbox() { return mailbox_; }

  /// Nothing once the executor has let go.
  std::optional<wire::RunTasksT> next_batch();
  /// Hands over what the task printed, and then its outcome. Ends the task's use of blobs.
  void report(wire::FinishedT finished);

  wire::FetchedT fetch(NodeId node, std::vector<Partition> partitions);
  std::string_view blob(const BlobId& id);
  std::string blob_path(const BlobId& id);

 private:
  struct Blob {
    /// A link of the worker's own, which the executor cannot evict.
    std::string path;
    std::optional<MappedFile> mapping;
    std::uint64_t last_use = 0;
  };

  Blob& held_blob(const BlobId& id);
  void release_old_blobs();
  void ring();

  FramedSocket tasks_;
  FramedSocket data_;
  Mailbox mailbox_;
  wire::SetUpWorkerT settings_;
  bool posted_since_ring_ = false;
  std::map<BlobId, Blob> blobs_;
  std::uint64_t blob_uses_ = 0;
};

}  // namespace relight::worker
