#include <algorithm>
#include <future>
#include <set>

#include <fmt/core.h>

#include "paths.hpp"
#include "relight/core/error.hpp"
#include "relight/core/units.hpp"
#include "s3_api.hpp"
#include "s3_ranges.hpp"
#include "s3_staging.hpp"

namespace relight::io {
namespace {

/// Older Hadoop connectors and EMR write an object NAME_$folder$ for each directory NAME.
constexpr std::string_view folder_marker_suffix = "_$folder$";

bool has_objects_below(const std::string& path) {
  bool found = false;
  s3::list(path + "/", s3::Depth::first, [&](const FileInfo&) { found = true; });
  return found;
}

class S3Sink final : public ByteSink {
 public:
  explicit S3Sink(std::string path) : path_(std::move(path)) {}

  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (part_.size() == part_bytes()) upload_part();
      const std::string_view fitting = bytes.substr(0, part_bytes() - part_.size());
      part_ += fitting;
      bytes.remove_prefix(fitting.size());
    }
  }

  void finish() override {
    if (upload_) {
      upload_part();
      upload_->complete();
    } else {
      s3::put(path_, part_);
    }
  }

 private:
  /// An upload has at most 10,000 parts, so the part size doubles after every 2,000.
  std::size_t part_bytes() const { return 8 * MiB << (upload_ ? upload_->parts() / 2000 : 0); }

  void upload_part() {
    if (!upload_) upload_.emplace(path_, path_);
    upload_->add_part(part_);
    part_.clear();
  }

  std::string path_;
  std::string part_;
  std::optional<s3::MultipartUpload> upload_;
};

class S3FileSystem final : public FileSystem {
 public:
  std::optional<FileInfo> stat(const std::string& path) override {
    FileInfo directory{.path = path, .directory = true};
    auto is_directory =
        std::async(is_named_like_directory(path) ? std::launch::async : std::launch::deferred,
                   has_objects_below, path);
    std::optional<FileInfo> object;
    try {
      object = s3::head(path);
    } catch (const AccessDenied&) {
      // A policy may allow only the keys below `path`. And a refused listing, unlike HEAD, says
      // why.
      if (is_directory.get()) return directory;
      throw;
    }
    if (object && object->size > 0) return object;
    try {
      // Some tools write an empty object with the name of each directory.
      if (is_directory.get() || s3::key_of(path).empty()) return directory;
    } catch (const AccessDenied&) {
      if (!object) throw;
    }
    return object;
  }

  std::vector<FileInfo> list(const std::string& directory, std::string_view prefix,
                             const NameFilter& wanted) override {
    std::vector<FileInfo> files;
    std::set<std::string> directories;
    s3::list(fmt::format("{}/{}", directory, prefix), s3::Depth::children, [&](FileInfo file) {
      if (file.directory) {
        file.path.pop_back();
        directories.insert(file.path);
      } else if (file.path.ends_with('/') || file.path.ends_with(folder_marker_suffix)) {
        return;  // The object only marks a directory.
      }
      if (wanted(std::string_view(file.path).substr(directory.size() + 1))) {
        files.push_back(std::move(file));
      }
    });
    std::erase_if(files, [&](const FileInfo& file) {
      return !file.directory && file.size == 0 && directories.contains(file.path);
    });
    return files;
  }

  std::unique_ptr<RangeReader> open_ranges(const FileInfo& file) override {
    return open_s3_ranges(file);
  }

  std::unique_ptr<ByteSink> create(const std::string& path) override {
    return std::make_unique<S3Sink>(path);
  }

  void make_directory(const std::string&) override {}

  void remove_all(const std::string& path) override { remove_s3_tree(path); }

  std::unique_ptr<Staging> stage(const std::string& directory, SaveMode mode) override {
    if (s3::key_of(directory).empty()) {
      throw Error(fmt::format("cannot save to {}, which is a whole bucket; name a directory in it",
                              directory));
    }
    const std::optional<FileInfo> existing = stat(directory);
    if (existing && mode == SaveMode::error_if_exists) throw_output_exists(directory);
    if (existing && existing->size > 0 && mode != SaveMode::overwrite) {
      throw Error(fmt::format("cannot save to {}: it is a file, not a directory", directory));
    }
    return stage_on_s3(directory, mode);
  }
};

}  // namespace

FileSystem& s3_file_system() {
  static S3FileSystem files;
  return files;
}

}  // namespace relight::io
