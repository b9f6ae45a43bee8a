#include "blob_registry.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "relight/core/error.hpp"
#include "relight/core/hash.hpp"
#include "relight/core/limits.hpp"

namespace relight::client {
namespace {

/// Less than this is sent sooner than a reader could be directed to a peer.
constexpr std::uint64_t min_chained_bytes = 256 * KiB;

}  // namespace

class BlobRegistry::HeldBlob final : public Blob {
 public:
  HeldBlob(std::shared_ptr<BlobRegistry> registry, const BlobId& id, std::string_view bytes,
           std::shared_ptr<const void> owner)
      : registry_(std::move(registry)), id_(id), bytes_(bytes), bytes_owner_(std::move(owner)) {}

  ~HeldBlob() override {
    if (registry_->owner_.is_current()) registry_->release(id_);
  }

  const BlobId& id() const override { return id_; }
  std::string_view bytes() const override { return bytes_; }

 private:
  std::shared_ptr<BlobRegistry> registry_;
  BlobId id_;
  std::string_view bytes_;
  std::shared_ptr<const void> bytes_owner_;
};

BlobPtr BlobRegistry::add(std::string bytes) {
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  return add(*held, held);
}

BlobPtr BlobRegistry::add(std::string_view bytes, std::shared_ptr<const void> owner) {
  owner_.require();
  if (bytes.size() > limits::blob_bytes) {
    throw Error(fmt::format("cannot share {} with tasks; the limit is {}",
                            format_bytes(bytes.size()), format_bytes(limits::blob_bytes)));
  }
  const BlobId id = blob_id_of(bytes);
  const std::scoped_lock lock{mutex_};
  std::weak_ptr<const Blob>& entry = entries_[id].held;
  BlobPtr blob = entry.lock();
  if (!blob)
    entry = blob = std::make_shared<HeldBlob>(shared_from_this(), id, bytes, std::move(owner));
  return blob;
}

BlobRegistry::AddedFile BlobRegistry::add_file(const std::string& path) {
  Fd file = open_file(path, O_RDONLY);
  const BlobId id = blob_id_of(MappedFile{file.get(), path}.bytes());
  const std::scoped_lock lock{mutex_};
  std::shared_ptr<const Fd>& held = entries_[id].file;
  if (!held) held = std::make_shared<const Fd>(std::move(file));
  // To another process, such a path would name one of its own descriptors.
  const bool is_private = path.starts_with("/proc/self/") || path.starts_with("/dev/fd/");
  return {id, is_private ? fmt::format("/proc/{}/fd/{}", getpid(), held->get()) : path};
}

transfer::Reply BlobRegistry::serve(const wire::ReadBlobT& request) {
  BlobPtr blob;  // Declared first: if this is its last reference, the lock must be gone by then.
  const std::scoped_lock lock{mutex_};
  const auto found = entries_.find(request.blob);
  if (found == entries_.end()) return transfer::Reply::missing();
  Entry& entry = found->second;
  blob = entry.held.lock();
  if (!blob && !entry.file) return transfer::Reply::missing();

  std::vector<std::string>& readers = entry.readers;
  const bool is_new_reader = std::erase(readers, request.reader) == 0;
  readers.push_back(request.reader);
  // A reader that returns could be sent to one that is waiting for it.
  if (request.accepts_peer && is_new_reader && readers.size() > 1 &&
      request.blob.size >= min_chained_bytes) {
    return {{.status = wire::ReadStatus::elsewhere, .peer = readers[readers.size() - 2]}};
  }
  return blob ? transfer::Reply::of_memory(blob->bytes(), blob)
              : transfer::Reply::of_file(entry.file, request.blob.size);
}

void BlobRegistry::on_released(OnReleased callback) {
  const std::scoped_lock lock{mutex_};
  on_released_ = std::move(callback);
}

void BlobRegistry::release(const BlobId& id) {
  const std::scoped_lock lock{mutex_};
  // The same content may have been added again since the last reference to it went.
  const auto entry = entries_.find(id);
  if (entry == entries_.end() || !entry->second.held.expired() || entry->second.file) return;
  std::vector<std::string> readers = std::move(entry->second.readers);
  entries_.erase(entry);
  if (on_released_ && !readers.empty()) on_released_(id, std::move(readers));
}

}  // namespace relight::client
