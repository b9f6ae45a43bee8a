#pragma once

#include <iosfwd>
#include <list>
#include <memory>
#include <vector>

#include "janitor.hpp"
#include "launch.hpp"
#include "relight/bus/loop.hpp"
#include "relight/worker/fork_link.hpp"

namespace relight::executor {

/// A process that has loaded a program's runtime and runs no task. Forking it makes a worker. The
/// first worker leaves it behind, as fork_link.hpp describes; whenever there is no server, workers
/// start anew.
class ForkServer {
 public:
  /// For the workers of `launch` with `cpus` cores. `on_change` is called when it has a blank
  /// worker, or never will.
  ForkServer(bus::Loop& loop, Janitor& janitor, const Launch& launch, std::uint32_t cpus,
             bus::Callback on_change);
  ForkServer(const ForkServer&) = delete;
  ForkServer& operator=(const ForkServer&) = delete;
  ~ForkServer();

  /// For the first worker.
  Fd take_server_end() { return std::move(server_end_); }

  bool serves(const Launch& launch, std::uint32_t cpus) const;
  bool ends_with(AppId app) const { return app == owner_ && !shared_; }
  /// The first worker could not be forked, so neither could the application's others.
  bool refused() const { return state_ == State::refused; }
  bool retired() const { return state_ == State::retiring || state_ == State::gone; }
  bool gone() const { return state_ == State::gone; }
  Time last_used() const { return last_used_; }
  std::uint64_t heap_bytes() const;

  /// Has so many blank workers forked, and ends any others.
  void want_blanks(std::size_t count);
  bool has_blank() const { return !blanks_.empty(); }
  /// Makes a blank worker one of `launch`. `descriptors` are as for Launch::start().
  StartedWorker start(const Launch& launch, const std::vector<int>& descriptors);
  /// The workers that it has forked go on.
  void retire();

 private:
  enum class State { starting, refused, ready, retiring, gone };

  struct Blank {
    Child child;
    Fd socket;
  };

  void on_packet();
  void on_started(pid_t pid, std::istream& report);
  void on_blank(pid_t pid, worker::Packet& packet);
  void end_blanks(std::size_t kept);
  void close();

  Janitor& janitor_;
  AppId owner_;
  std::uint32_t cpus_;
  std::shared_ptr<const ForkKey> key_;
  std::string directory_;
  std::shared_ptr<const Folder> program_;
  bus::Callback on_change_;
  State state_ = State::starting;
  /// Whether other applications with its key may use it, and if so, whether only in `directory_`.
  bool shared_ = false;
  bool any_directory_ = false;
  /// Zero until it has reported.
  pid_t pid_ = 0;
  Fd socket_;
  Fd server_end_;
  Fd memory_statistics_;
  bus::Handle watch_;
  bus::Timer answer_timer_;
  std::size_t asked_ = 0;
  std::vector<Blank> blanks_;
  Time last_used_ = Clock::now();
};

/// An executor's fork servers. It keeps a few, each for a short while after its last use.
class ForkServers {
 public:
  ForkServers(bus::Loop& loop, Janitor& janitor, bus::Callback on_change)
      : loop_(loop), janitor_(janitor), on_change_(std::move(on_change)) {}

  ForkServer* find(const Launch& launch, std::uint32_t cpus);
  /// Returns the socket with which a worker of `launch` is to leave the new server.
  Fd add(const Launch& launch, std::uint32_t cpus);
  /// Each server is named once for each blank worker that is wanted of it.
  void want_blanks(const std::vector<ForkServer*>& wanted);
  void end_app(AppId app);
  /// Retires the servers that have long been unused, and then the oldest until the rest fit in
  /// `room`. Returns the heap of the rest.
  std::uint64_t fit_in(std::uint64_t room);
  /// Not from within `on_change`.
  void tidy() {
    servers_.remove_if([](const ForkServer& server) { return server.gone(); });
  }
  bool empty() const { return servers_.empty(); }

 private:
  /// Those that are not retired, the most recently used first.
  std::vector<ForkServer*> by_last_use();

  bus::Loop& loop_;
  Janitor& janitor_;
  bus::Callback on_change_;
  std::list<ForkServer> servers_;
};

}  // namespace relight::executor
