#include "folder.hpp"

#include <filesystem>
#include <vector>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "relight/core/error.hpp"

namespace relight::executor {
namespace {

namespace fs = std::filesystem;

constexpr const char* own_prefix = "relight-executor-";

Fd locked_directory(const std::string& path) {
  Fd directory = open_file(path, O_RDONLY | O_DIRECTORY);
  if (flock(directory.get(), LOCK_EX) != 0) throw_errno("cannot lock " + path);
  return directory;
}

void remove_if_abandoned(const fs::path& path) {
  if (!path.filename().string().starts_with(own_prefix)) return;
  const Fd directory{open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
  struct stat status{};
  if (!directory || fstat(directory.get(), &status) != 0 || status.st_uid != geteuid()) return;
  std::error_code ignored;
  if (flock(directory.get(), LOCK_EX | LOCK_NB) == 0) fs::remove_all(path, ignored);
}

}  // namespace

Folder::Folder(std::string path) : path_(std::move(path)) {
  if (mkdir(path_.c_str(), 0700) != 0) throw_errno("cannot make " + path_);
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::unique_ptr<Folder> Folder::claim_in(const std::string& parent, const std::string& name) {
  std::error_code error;
  fs::create_directories(parent, error);
  if (error) throw Error("cannot make " + parent + ": " + error.message());
  const fs::path place = fs::absolute(parent);
  for (const auto& entry : fs::directory_iterator{place, error}) remove_if_abandoned(entry.path());
  // It gets the name that others look for only once it is locked.
  auto folder = std::make_unique<Folder>(place / ("." + name));
  folder->lock_ = locked_directory(folder->path_);
  const fs::path path = place / (own_prefix + name);
  fs::rename(folder->path_, path);
  folder->path_ = path;
  return folder;
}

void Folder::link(const std::string& target, const std::string& name) const {
  const fs::path relative = fs::path{name}.lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
    throw FatalError("a program's file may not be named " + name);
  }
  const fs::path path = path_ / relative;
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (!error) fs::create_hard_link(target, path, error);
  if (error) throw Error("cannot make " + path.string() + ": " + error.message());
}

bool copy_if_size_is(std::uint64_t size, const std::string& from, const std::string& to) {
  std::error_code error;
  return fs::is_regular_file(from, error) && fs::file_size(from, error) == size &&
         fs::copy_file(from, to, fs::copy_options::overwrite_existing, error);
}

}  // namespace relight::executor
