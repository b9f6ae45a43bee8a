#include <csignal>
#include <cstdlib>
#include <filesystem>

#include <fcntl.h>
#include <unistd.h>

#include "relight/core/error.hpp"
#include "relight/core/log.hpp"
#include "relight/core/machine.hpp"
#include "supervisor.hpp"

namespace relight::supervisor {
namespace {

/// A new folder that only this user can enter, and that goes with this object.
class PrivateFolder {
 public:
  PrivateFolder() {
    const auto parent = std::filesystem::absolute(temporary_directory());
    path_ = parent / "relight-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) throw_errno("cannot make a folder in " + parent.string());
  }
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

Fd lock_folder(const Folder& folder) {
  Fd file = open_file(folder.lock(), O_RDWR | O_CREAT);
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(file.get(), F_SETLK, &lock) != 0) throw Error("one is running in " + folder.path);
  return file;
}

void report(std::string_view text) {
  const Fd pipe{report_descriptor};
  if (write(pipe.get(), text.data(), text.size()) < 0) log::info("{}", text);
}

void supervise(Folder folder, const Shape& shape, bool embedded) {
  std::signal(SIGPIPE, SIG_IGN);
  Fd signals = catch_signals({SIGCHLD, SIGHUP, SIGINT, SIGTERM});
  std::optional<PrivateFolder> private_folder;
  if (embedded) folder.path = private_folder.emplace().path();
  std::filesystem::create_directories(folder.logs());
  std::filesystem::create_directories(folder.state());
  std::filesystem::current_path(folder.state());
  const Fd lock = lock_folder(folder);

  Supervisor supervisor(Layout(std::move(folder), shape, embedded), std::move(signals));
  supervisor.start(shape.executors);
  report(std::string{ready_word} + supervisor.layout().planner_addresses());
  supervisor.run();
}

}  // namespace
}  // namespace relight::supervisor

int main(int argc, char** argv) {
  using namespace relight;
  supervisor::Folder folder;
  supervisor::Shape shape;
  bool embedded = false;
  Flags flags("relight-supervisor",
              "Runs a cluster on this machine, for `relight up` or for a program that embeds one.");
  flags.text("dir", folder.path, "The folder of a shared cluster");
  flags.toggle("embedded", embedded, "Run a private cluster that ends with its owner");
  shape.add_flags(flags);
  flags.parse(argc, argv);

  log::configure("supervisor", "info", "text");
  if (fcntl(supervisor::report_descriptor, F_GETFD) < 0) {
    log::error("this program is not run by hand; use `relight up`");
    return 2;
  }
  try {
    supervisor::supervise(folder, shape, embedded);
    return 0;
  } catch (const std::exception& error) {
    supervisor::report(error.what());
    return 1;
  }
}
