#pragma once

#include <map>
#include <mutex>
#include <string>

#include "peers.hpp"
#include "relight/core/disk.hpp"
#include "relight/core/process.hpp"

namespace relight::executor {

/// An application's --files and --archives, which all its workers here share. Names are those of
/// the Program's files; see relight/core/shipped_files.hpp. Safe to share between threads.
class ShippedFiles {
 public:
  static bool is_shipped(std::string_view name);
  static bool is_archive(std::string_view name);

  explicit ShippedFiles(std::string app_folder);

  /// Lets the worker that `command` starts open the files by their bare names.
  void offer_to(Command& command) const;
  /// Writes what offer_to() refers to, unless it is there.
  void install() const;

  /// Replaces a link into the executor's store with a copy, since tasks can change the file and
  /// other applications may have shipped the same content. Throws if that has no room.
  void make_own_copy(const std::string& file);

  bool is_unpacked(const std::string& archive) const;
  /// Replaces the archive with its content. Throws an Error if that fails, or has no room.
  void unpack(const std::string& archive, const Peers::Cancelled& cancelled);

 private:
  std::string folder_of(const std::string& archive) const;

  const std::string app_folder_;
  const std::string files_folder_;
  const std::string library_;
  std::mutex mutex_;
  std::map<std::string, DiskReservation> reservations_;
};

}  // namespace relight::executor
