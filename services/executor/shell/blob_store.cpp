#include "blob_store.hpp"

#include <algorithm>
#include <filesystem>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "relight/core/log.hpp"

namespace relight::executor {
namespace {

/// Of the programs of applications that have ended.
constexpr std::uint64_t max_spare_bytes = 512 * MiB;
/// What a file takes on disk, however short it is.
constexpr std::uint64_t file_overhead = 4 * KiB;

Fd open_if_size_is(std::uint64_t size, const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) ||
      std::filesystem::file_size(path, error) != size) {
    return {};
  }
  return Fd{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
}

/// A copy and not a link, since the original may be rebuilt while workers run it.
bool copy_bytes(std::uint64_t size, const Fd& original, const Fd& to) {
  for (std::uint64_t left = size; left > 0;) {
    const ssize_t copied = sendfile(to.get(), original.get(), nullptr, left);
    if (copied <= 0) {
      lseek(to.get(), 0, SEEK_SET);
      return false;
    }
    left -= copied;
  }
  return true;
}

}  // namespace

BlobFile::~BlobFile() { unlink(path.c_str()); }

BlobStore::File BlobStore::get(const Request& request) {
  File discarded;
  std::unique_lock lock{mutex_};
  auto found = entries_.find(request.id);
  for (; found != entries_.end(); found = entries_.find(request.id)) {
    Entry& entry = *found->second;
    if (entry.state == Entry::State::arriving) {
      progress_.wait_for(lock, transfer::Patience::poll_period);
      if (request.cancelled()) throw transfer::Cancelled{};
    } else if (entry.file->path == request.damaged) {
      log::warn("{} is not what the driver shared, and is fetched again", request.damaged);
      discarded = remove(found);
    } else {
      entry.apps.insert(request.app);
      entry.last_use = ++uses_;
      return entry.file;
    }
  }
  const std::string path = fmt::format("{}/{}-{}", folder_, to_hex(request.id), ++uses_);
  const File file = std::make_shared<BlobFile>(path);
  const auto entry = entries_[request.id] = std::make_shared<Entry>(Entry{
      .file = file, .of_program = request.of_program, .apps = {request.app}, .last_use = uses_});
  bytes_ += request.id.size;
  if (request.of_program) program_bytes_ += request.id.size;
  lock.unlock();
  discarded.reset();
  try {
    fill(*entry, request);
  } catch (...) {
    lock.lock();
    entry->state = Entry::State::failed;
    remove(entries_.find(request.id));
    progress_.notify_all();
    throw;
  }
  lock.lock();
  entry->arrived = request.id.size;
  entry->state = Entry::State::complete;
  progress_.notify_all();
  return file;
}

void BlobStore::fill(Entry& entry, const Request& request) {
  // Whatever cleans temporary folders may have removed this one.
  std::error_code reported_by_open;
  std::filesystem::create_directories(folder_, reported_by_open);
  // First, since in another container an origin under /proc could name the new file itself.
  const Fd original = open_if_size_is(request.id.size, request.origin);
  const Fd file = open_file(entry.file->path, O_WRONLY | O_CREAT | O_EXCL, 0500);
  entry.reservation.allocate(file, 0, request.id.size, entry.file->path);
  if (!original || !copy_bytes(request.id.size, original, file)) download(entry, request, file);
}

void BlobStore::download(Entry& entry, const Request& request, const Fd& file) {
  // Only this thread changes `arrived`, so it may read it without the lock.
  const auto read = [&](transfer::Reader& holder, bool accepts_peer) {
    holder.ask(
        wire::ReadBlobT{.blob = request.id, .reader = address_, .accepts_peer = accepts_peer},
        entry.arrived);
    const wire::ReadAnswerT answer = holder.next_answer();
    holder.read_all([&](std::string_view bytes) {
      write_all(file.get(), bytes, entry.file->path);
      const std::scoped_lock lock{mutex_};
      entry.arrived += bytes.size();
      progress_.notify_all();
    });
    return answer;
  };
  const auto read_from_driver = [&](bool accepts_peer) {
    try {
      return read(*peers_.driver(request.app, request.cancelled), accepts_peer);
    } catch (const transfer::Broken& error) {
      throw Error(std::string{"cannot fetch shared data from the driver: "} + error.what());
    }
  };
  const wire::ReadAnswerT answer = read_from_driver(request.damaged.empty());
  if (answer.status == wire::ReadStatus::elsewhere) {
    try {
      read(*peers_.executor(answer.peer, request.cancelled), false);
    } catch (const transfer::Broken& error) {
      log::debug("the executor at {} does not pass a blob on: {}", answer.peer, error.what());
    }
    if (entry.arrived < request.id.size) read_from_driver(false);
  }
  if (entry.arrived != request.id.size) {
    throw Error("cannot fetch shared data from the driver: the driver no longer has it");
  }
}

transfer::Reply BlobStore::serve(const BlobId& id) {
  std::unique_lock lock{mutex_};
  const auto found = entries_.find(id);
  if (found == entries_.end()) return transfer::Reply::missing();
  const std::shared_ptr<Entry> entry = found->second;
  const File pin = entry->file;
  const auto await = [this, entry](std::unique_lock<std::mutex>& held, std::uint64_t offset) {
    progress_.wait(
        held, [&] { return entry->arrived > offset || entry->state != Entry::State::arriving; });
    return entry->arrived - std::min(entry->arrived, offset);
  };
  if (await(lock, 0) == 0) return transfer::Reply::missing();
  lock.unlock();
  const auto file = std::make_shared<Fd>(open(pin->path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!*file) return transfer::Reply::missing();
  transfer::Reply reply = transfer::Reply::of_file(file, id.size);
  reply.source = [this, pin, await, read = std::move(reply.source)](std::uint64_t offset,
                                                                    std::size_t max_size) {
    std::unique_lock held{mutex_};
    const std::uint64_t available = await(held, offset);
    held.unlock();
    if (available == 0) throw Error("a blob that was being passed on has stopped arriving");
    return read(offset, std::min<std::uint64_t>(max_size, available));
  };
  return reply;
}

std::vector<BlobStore::File> BlobStore::drop(AppId app, const std::vector<BlobId>& ids) {
  std::vector<File> files;
  const std::scoped_lock lock{mutex_};
  for (const BlobId& id : ids) {
    const auto found = entries_.find(id);
    if (found == entries_.end()) continue;
    Entry& entry = *found->second;
    if (entry.of_program || entry.state == Entry::State::arriving) continue;
    entry.apps.erase(app);
    if (entry.apps.empty()) files.push_back(remove(found));
  }
  return files;
}

std::vector<BlobStore::File> BlobStore::end_app(AppId app) {
  std::vector<File> files;
  std::uint64_t spare_bytes = 0;
  const std::scoped_lock lock{mutex_};
  std::vector<Entries::iterator> newest_first = by_last_use();
  std::ranges::reverse(newest_first);
  for (const Entries::iterator found : newest_first) {
    Entry& entry = *found->second;
    entry.apps.erase(app);
    if (!entry.apps.empty() || entry.state == Entry::State::arriving) continue;
    if (entry.of_program) spare_bytes += found->first.size + file_overhead;
    if (!entry.of_program || spare_bytes > max_spare_bytes) files.push_back(remove(found));
  }
  return files;
}

std::vector<BlobStore::File> BlobStore::evict(std::uint64_t bytes) {
  std::vector<File> files;
  std::uint64_t freed = 0;
  const std::scoped_lock lock{mutex_};
  for (const Entries::iterator found : by_last_use()) {
    if (freed >= bytes) break;
    // A program that runs has other links to its files, so evicting them would free nothing.
    const Entry& entry = *found->second;
    if (entry.file.use_count() > 1 || (entry.of_program && !entry.apps.empty())) continue;
    if (!entry.of_program) freed += found->first.size;
    files.push_back(remove(found));
  }
  return files;
}

BlobStore::File BlobStore::remove(Entries::iterator entry) {
  const auto removed = entries_.extract(entry);
  bytes_ -= removed.key().size;
  if (removed.mapped()->of_program) program_bytes_ -= removed.key().size;
  removed.mapped()->reservation = {};
  return removed.mapped()->file;
}

std::vector<BlobStore::Entries::iterator> BlobStore::by_last_use() {
  std::vector<Entries::iterator> all;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) all.push_back(entry);
  std::ranges::sort(all, {}, [](Entries::iterator entry) { return entry->second->last_use; });
  return all;
}

}  // namespace relight::executor
