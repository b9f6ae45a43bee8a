#include "s3_staging.hpp"

#include <chrono>
#include <map>
#include <set>

#include <fmt/core.h>

#include "parallel.hpp"
#include "paths.hpp"
#include "relight/core/error.hpp"
#include "relight/core/hash.hpp"
#include "relight/core/log.hpp"
#include "s3_api.hpp"
#include "s3_lock.hpp"
#include "table_change.hpp"

namespace relight::io {
namespace {

/// The paths of the object at `path`, if there is one, and of all objects below it.
std::vector<std::string> objects_at(const std::string& path) {
  std::vector<std::string> paths;
  s3::list(path + "/", s3::Depth::all,
           [&](FileInfo file) { paths.push_back(std::move(file.path)); });
  if (s3::head(path)) paths.push_back(path);
  return paths;
}

/// The paths of the objects in `directory` that SaveMode::replace_parts replaces.
std::vector<std::string> job_output_in(const std::string& directory) {
  std::vector<std::string> paths;
  s3::list(directory + "/", s3::Depth::children, [&](FileInfo file) {
    const std::string_view name = std::string_view(file.path).substr(directory.size() + 1);
    if (!file.directory && (is_job_output(name) || name == incomplete_marker)) {
      paths.push_back(std::move(file.path));
    }
  });
  return paths;
}

/// Also aborts the multipart uploads that killed processes noted among them.
void remove_objects(const std::vector<std::string>& paths, s3::Lock* lock = nullptr) {
  in_parallel(paths.size(), [&](std::size_t index) {
    if (lock != nullptr) lock->check();
    s3::MultipartUpload::abort_if_noted_in(paths[index]);
    s3::remove(paths[index]);
  });
}

class S3TableChange final : public TableChange {
 public:
  S3TableChange(const std::string& target, std::span<const FileInfo> staged, s3::Lock& lock)
      : TableChange(target), staged_(staged), lock_(lock) {}

 private:
  void place(std::size_t move, const std::string& path) override {
    lock_.check();
    s3::copy(staged_[move], path);
  }

  void put(const std::string& path, std::string_view content) override {
    lock_.check();
    s3::put(path, content);
  }

  void remove(const std::string& path) override { remove_objects(objects_at(path), &lock_); }

  std::span<const FileInfo> staged_;
  s3::Lock& lock_;
};

/// How the name of a staging folder that was made `age` ago starts. Such names sort by time.
std::string time_stamp(std::chrono::days age) {
  const auto time = std::chrono::system_clock::now() - age;
  return fmt::format("{:012}-", std::chrono::system_clock::to_time_t(time));
}

/// Tasks upload to a hidden prefix beside the target. S3 cannot rename, so publish() copies the
/// files one by one, and `_INCOMPLETE` makes Relight's readers refuse the target meanwhile.
class S3Staging final : public Staging {
 public:
  S3Staging(std::string target, SaveMode mode)
      : target_(std::move(target)),
        home_(fmt::format("{}/{}{}", target_.substr(0, target_.rfind('/')), staging_prefix,
                          to_hex(hash_bytes("s3" + target_.substr(target_.find(':')))))),
        attempts_(join_path(home_, time_stamp({}) + to_hex(random_id()))),
        mode_(mode) {}

  ~S3Staging() override {
    if (replacing_ && !published_) {
      // The staged files may be the only complete copy, since the old output can have been the
      // job's input.
      log::warn("{} is partly replaced; the new files stay in {}", target_, attempts_);
      return;
    }
    try {
      // A task that ends later sees that the marker is gone, and removes its own file.
      s3::remove(join_path(attempts_, open_marker));
      remove_objects(leftovers(), published_ ? &*lock_ : nullptr);
    } catch (const std::exception& error) {
      log::warn("files stay behind in {}: {}", attempts_, error.what());
    }
  }

  const std::string& folder() const override { return attempts_; }

  void publish(std::span<const Move> moves) override {
    s3::Lock& lock = lock_.emplace(home_ + "-lock/", target_);
    const std::vector<FileInfo> winners = find_staged(moves);
    S3TableChange change(target_, winners, lock);
    if (adds_to_table(mode_)) {
      change.apply(moves, mode_);
      published_ = true;
      return;
    }
    if (mode_ == SaveMode::replace_parts) change.clear_leftovers();
    std::vector<std::string> old =
        mode_ == SaveMode::replace_parts ? job_output_in(target_) : objects_at(target_);
    if (!old.empty() && mode_ == SaveMode::error_if_exists) throw_output_exists(target_);

    const std::string marker = join_path(target_, incomplete_marker);
    const std::string success = join_path(target_, success_marker);
    const auto final_path = [&](std::size_t index) {
      return join_path(target_, moves[index].final_name);
    };
    std::set<std::string> kept{marker};
    for (std::size_t index = 0; index < moves.size(); ++index) kept.insert(final_path(index));
    try {
      s3::put(marker, {});
      replacing_ = !old.empty();
      if (replacing_) s3::remove(success);
      in_parallel(moves.size(), [&](std::size_t index) {
        lock.check();
        s3::copy(winners[index], final_path(index));
      });
    } catch (const Error&) {
      if (old.empty()) {
        kept.erase(marker);
        remove_objects({kept.begin(), kept.end()}, &lock);
        s3::remove(marker);
      }
      throw;
    }
    std::erase_if(old, [&](const std::string& path) { return kept.contains(path); });
    remove_objects(old, &lock);
    lock.check();
    // At no time may a reader find neither marker, or it could miss this commit.
    s3::put(success, {});
    s3::remove(marker);
    published_ = true;
  }

 private:
  /// A success also removes the files that killed drivers staged for this target. Jobs that add to
  /// a table may run side by side, so they take a job for killed only after a week.
  std::vector<std::string> leftovers() const {
    std::vector<std::string> paths = objects_at(published_ ? home_ : attempts_);
    if (!adds_to_table(mode_)) return paths;
    const std::string recent = join_path(home_, time_stamp(std::chrono::days(7)));
    std::erase_if(paths, [&](const std::string& path) {
      return path > recent && !path.starts_with(attempts_);
    });
    return paths;
  }

  std::vector<FileInfo> find_staged(std::span<const Move> moves) const {
    std::map<std::string, FileInfo> staged;
    s3::list(attempts_ + "/", s3::Depth::all,
             [&](const FileInfo& file) { staged[file.path] = file; });
    std::vector<FileInfo> files;
    for (const Move& move : moves) {
      const auto file = staged.find(join_path(attempts_, move.staged_name));
      if (file == staged.end()) {
        throw Error(
            fmt::format("cannot publish {}: {} has gone; another job may have written there",
                        target_, move.final_name));
      }
      files.push_back(file->second);
    }
    return files;
  }

  std::string target_;
  /// Holds the staging folders of all jobs with this target.
  std::string home_;
  /// This job's staging folder.
  std::string attempts_;
  SaveMode mode_;
  /// Whether publish() has begun to change earlier output.
  bool replacing_ = false;
  bool published_ = false;
  /// Held from the start of publish() until the staged files are removed.
  std::optional<s3::Lock> lock_;
};

}  // namespace

std::unique_ptr<Staging> stage_on_s3(const std::string& directory, SaveMode mode) {
  return std::make_unique<S3Staging>(directory, mode);
}

void remove_s3_tree(const std::string& path) { remove_objects(objects_at(path)); }

}  // namespace relight::io
