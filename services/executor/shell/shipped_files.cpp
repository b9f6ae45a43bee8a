#include "shipped_files.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <functional>

#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "relight/core/environment.hpp"
#include "relight/core/error.hpp"
#include "relight/core/shipped_files.hpp"

namespace relight::executor {
namespace {

using namespace std::string_view_literals;

/// bare_names.cpp, compiled.
constexpr std::string_view bare_names_library =
#include "bare_names_library.inc"
    ""sv;

/// Returns why the command failed, or nothing. It calls `watch` now and then while the command
/// runs, and kills the command if that throws.
std::string run_unpacker(std::vector<std::string> arguments, const Peers::Cancelled& cancelled,
                         const std::function<void()>& watch) {
  constexpr std::size_t max_message_bytes = 500;
  constexpr int poll_period_ms = 100;
  const Fd messages{memfd_create("unpacker", MFD_CLOEXEC)};
  Child child;
  try {
    child = spawn({.arguments = arguments,
                   .environment = current_environment(),
                   .descriptors = {-1, -1, messages.get()}});
  } catch (const Error& error) {
    return error.what();
  }
  try {
    for (pollfd ended{child.ended.get(), POLLIN, 0}; poll(&ended, 1, poll_period_ms) <= 0;) {
      if (cancelled()) throw transfer::Cancelled{};
      watch();
    }
  } catch (...) {
    kill(child.pid, SIGKILL);
    wait_for_exit(child.pid);
    throw;
  }
  const int status = wait_for_exit(child.pid);
  if (cancelled()) throw transfer::Cancelled{};
  if (status == 0) return {};
  const MappedFile printed{messages.get(), "the unpacker's messages"};
  return fmt::format("{} {}: {}", arguments.front(), describe_exit(status),
                     printed.bytes().substr(0, max_message_bytes));
}

/// Python is the second choice for a zip file, since it is slower and drops modes and links. It is
/// none for a tar file, whose members it lets out of the folder.
std::vector<std::vector<std::string>> unpackers(const std::string& archive, const std::string& to) {
  if (MappedFile{archive}.bytes().starts_with("PK\3\4")) {
    return {{"unzip", "-q", "-o", archive, "-d", to},
            {"python3", "-I", "-m", "zipfile", "-e", archive, to}};
  }
  return {{"tar", "-x", "--no-same-owner", "--no-same-permissions", "-f", archive, "-C", to}};
}

/// Returns the room that a folder's content takes. It also opens read-only folders to their owner,
/// who could not remove them otherwise.
std::uint64_t open_and_measure(const std::string& folder) {
  constexpr std::uint64_t stat_block_bytes = 512;
  chmod(folder.c_str(), S_IRWXU);
  std::uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{folder}) {
    struct stat status{};
    if (lstat(entry.path().c_str(), &status) != 0) continue;
    if (S_ISDIR(status.st_mode)) chmod(entry.path().c_str(), status.st_mode | S_IRWXU);
    bytes += status.st_blocks * stat_block_bytes;
  }
  return bytes;
}

/// Reserves disk for a folder while an unpacker fills it, so that an archive which is too large is
/// stopped before it has filled the disk.
class GrowingFolder {
 public:
  explicit GrowingFolder(std::string path) : path_(std::move(path)) {}

  /// Throws an Error if there is no room.
  void reserve() {
    const std::uint64_t bytes = std::max(reserved_, open_and_measure(path_));
    room_.grow(bytes - reserved_);
    reserved_ = bytes;
  }

  /// Measuring a large environment is slow, so this gives it a fifth of the time at most.
  void reserve_if_due() {
    const Time start = Clock::now();
    if (start < due_) return;
    try {
      reserve();
    } catch (const std::filesystem::filesystem_error&) {
      return;  // The unpacker has just replaced or closed a folder.
    }
    due_ = start + (5 * (Clock::now() - start));
  }

  DiskReservation take_room() { return std::move(room_); }

 private:
  std::string path_;
  DiskReservation room_;
  std::uint64_t reserved_ = 0;
  Time due_;
};

void remove_unpacked(const std::string& folder) {
  open_and_measure(folder);
  std::filesystem::remove_all(folder);
}

}  // namespace

bool ShippedFiles::is_shipped(std::string_view name) {
  return name.starts_with(shipped::files_folder) || is_archive(name);
}

bool ShippedFiles::is_archive(std::string_view name) {
  return name.starts_with(shipped::archives_folder);
}

ShippedFiles::ShippedFiles(std::string app_folder)
    : app_folder_(std::move(app_folder)),
      files_folder_((std::filesystem::path{app_folder_} / shipped::files_folder).parent_path()),
      library_(app_folder_ + "/preload/librelight-bare-names.so") {}

void ShippedFiles::offer_to(Command& command) const {
  std::vector<std::string>& variables = command.environment;
  overlay_variable(variables, fmt::format("{}={}", shipped::folder_variable, files_folder_));
  if (command.directory == app_folder_) {
    command.directory = files_folder_;
    return;
  }
  std::error_code gone;
  overlay_variable(variables,
                   fmt::format("{}={}", shipped::directory_variable,
                               std::filesystem::canonical(command.directory, gone).string()));
  std::filesystem::path preloaded = library_;
  if (library_.find(' ') != std::string::npos) {  // A blank separates the names in LD_PRELOAD.
    overlay_variable(variables, "LD_LIBRARY_PATH=" + preloaded.parent_path().string());
    preloaded = preloaded.filename();
  }
  const auto others = std::ranges::find_if(
      variables, [](const std::string& variable) { return variable.starts_with("LD_PRELOAD="); });
  if (others == variables.end()) {
    variables.push_back("LD_PRELOAD=" + preloaded.string());
  } else {
    *others += ":" + preloaded.string();
  }
}

void ShippedFiles::install() const {
  std::filesystem::create_directories(files_folder_);
  if (std::filesystem::exists(library_)) return;
  std::filesystem::create_directories(std::filesystem::path{library_}.parent_path());
  replace_file(library_, bare_names_library, 0500);
}

void ShippedFiles::make_own_copy(const std::string& file) {
  const std::string path = app_folder_ + "/" + file;
  const std::string draft = app_folder_ + "/copy-" + to_hex(random_id());
  const std::scoped_lock lock{mutex_};
  DiskReservation& room = reservations_[file] = DiskReservation{};
  try {
    room.grow(std::filesystem::file_size(path));
    std::filesystem::copy_file(path, draft);
    std::filesystem::rename(draft, path);
  } catch (const std::exception&) {
    std::error_code ignored;
    for (const std::string& left : {path, draft}) std::filesystem::remove(left, ignored);
    throw;
  }
}

std::string ShippedFiles::folder_of(const std::string& archive) const {
  return files_folder_ + "/" + archive.substr(shipped::archives_folder.size());
}

bool ShippedFiles::is_unpacked(const std::string& archive) const {
  return std::filesystem::exists(folder_of(archive));
}

void ShippedFiles::unpack(const std::string& archive, const Peers::Cancelled& cancelled) {
  const std::string packed = app_folder_ + "/" + archive;
  const std::string draft = packed + ".unpacking";
  std::string failures;
  for (std::vector<std::string>& command : unpackers(packed, draft)) {
    std::filesystem::create_directories(draft);
    GrowingFolder folder{draft};
    std::string failure;
    try {
      failure = run_unpacker(std::move(command), cancelled, [&] { folder.reserve_if_due(); });
      if (failure.empty()) folder.reserve();
    } catch (...) {
      remove_unpacked(draft);
      throw;
    }
    if (!failure.empty()) {
      failures += "\n" + failure;
      remove_unpacked(draft);
      continue;
    }
    std::filesystem::rename(draft, folder_of(archive));
    std::filesystem::remove(packed);
    const std::scoped_lock lock{mutex_};
    reservations_[archive] = folder.take_room();
    return;
  }
  throw Error(fmt::format("the executor cannot unpack {}:{}", archive, failures));
}

}  // namespace relight::executor
