#pragma once

#include <memory>
#include <optional>
#include <string>

#include "data_plane.hpp"
#include "detached_drivers.hpp"
#include "executor/executor.hpp"
#include "metrics.hpp"
#include "relight/bus/leader_link.hpp"
#include "relight/metrics/service.hpp"
#include "resources.hpp"
#include "workers.hpp"

namespace relight::executor {

struct ShellSettings {
  std::string dispatcher = "127.0.0.1:7078";
  /// Empty: any port of the host from which the dispatcher is dialled.
  std::string listen;
  std::string advertise;
  std::string key_file;
  std::string directory = "/var/tmp";
  /// Empty for `directory`.
  std::string program_directory;
  Duration peer_timeout = bus::NetworkOptions{}.peer_timeout;
  Duration drain_timeout = Settings{}.drain_timeout;
  bool finish_tasks = false;
  Resources resources;
  std::string named_resources;
  DetachedDrivers::Settings drivers;
  /// Zero: as many as the memory holds.
  std::uint32_t idle_workers = 0;
};

/// Feeds the core from the dispatcher and the workers, and carries out its effects.
class Shell {
 public:
  Shell(const ShellSettings& settings, metrics::Service& service);
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;
  ~Shell() {
    service_.stop_serving();
    disk_->close();
  }

  /// Returns once the executor has drained.
  void run();

 private:
  Settings core_settings(const ShellSettings& settings) const;
  Disk& open_disk();
  bus::SessionHandlers dispatcher_handlers();
  void on_stop_signal();
  void report_waiting();
  void flush();
  void poll_after_work(const Counters& counters);
  void run_batch(Effects::Batch batch);
  void carry_out(Effects& effects);
  void change_blocks(std::vector<Effects::BlockChange> changes);

  metrics::Service& service_;
  ExecutorId id_ = random_id();
  std::shared_ptr<Folder> folder_;
  /// May be `folder_` itself.
  std::shared_ptr<Folder> program_folder_;
  Resources resources_;
  blocks::Store store_;
  bus::NetworkOptions network_options_;
  bus::Loop loop_;
  bus::Network network_;
  /// It must outlive the reservations of the members below, and yet refers to them. So it stands
  /// here, and open_disk() makes it once they exist.
  std::optional<Disk> disk_;
  Janitor janitor_;
  DataPlane data_;
  Executor core_;
  Workers workers_;
  Metrics metrics_;
  bus::LeaderLink dispatcher_;
  std::optional<DetachedDrivers> drivers_;
  bus::Timer wake_{loop_, [] {}};
  bus::Timer waiting_{loop_, [this] { report_waiting(); }};
  bool draining_ = false;
  /// Running and queued, at the end of the last turn.
  std::uint64_t tasks_ = 0;
  /// Whose batch came last, and until when applications count as taking turns.
  AppId last_app_ = 0;
  Time shared_until_;
};

}  // namespace relight::executor
