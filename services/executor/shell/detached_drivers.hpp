#pragma once

#include <list>
#include <string>

#include "folder.hpp"
#include "relight/bus/leader_link.hpp"
#include "relight/core/process.hpp"

namespace relight::executor {

/// Claims drivers from `relight submit --detach` while it has room, and has `relight detached host`
/// run each. They die with this process; their claims then lapse, and other executors take them.
class DetachedDrivers {
 public:
  struct Settings {
    /// Empty if this executor runs no drivers.
    std::string planner;
    std::uint32_t most = 2;
  };

  DetachedDrivers(bus::Network& network, Settings settings, std::string key_file,
                  std::string folder);
  ~DetachedDrivers();

  void stop_claiming() { poll_.cancel(); }

 private:
  struct Hosted {
    std::unique_ptr<Folder> folder;
    Child host;
    bus::Handle watch;
  };

  void claim();
  void on_reply(const bus::Frame& frame);
  void host(const std::string& id, std::uint64_t claimant);

  bus::Network& network_;
  Settings settings_;
  std::string key_file_;
  std::string folder_;
  std::list<Hosted> hosted_;
  bool awaiting_reply_ = false;
  bus::LeaderLink planner_;
  bus::Timer poll_{network_.loop(), [this] { claim(); }};
};

}  // namespace relight::executor
