#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "driver.hpp"
#include "owner_process.hpp"
#include "relight/bus/leader_link.hpp"
#include "relight/bus/loop_thread.hpp"
#include "transfers.hpp"

namespace relight::client {

/// The driver's shell: it keeps a session with the planner on a thread of its own, and lets the
/// program's threads at the Driver one at a time.
class Connection {
 public:
  struct Options {
    std::string planner;
    bus::NetworkOptions network;
    /// Jobs fail once the planner has been away for this long.
    Duration reconnect_timeout;
  };

  /// The Driver, locked. What was done to it is carried out when this goes. Do not drop a node or
  /// call into a language while holding one.
  class Lock {
   public:
    explicit Lock(Connection& connection) : connection_(connection), lock_(connection.mutex_) {}
    ~Lock();

    Driver* operator->() const { return &connection_.driver_; }
    Driver& operator*() const { return connection_.driver_; }

    /// Unlocks until the job has changed, tasks have printed, or `deadline` has come.
    void wait_for_news(NodeId job, Time deadline);
    /// Wakes the threads whose jobs have changed.
    void announce() { wake(connection_.waiters_with_news()); }

    std::deque<wire::TaskOutputT> take_output();
    /// Why there is no session; empty if there is one.
    const std::string& problem() const { return connection_.problem_; }
    bool closed() const { return connection_.closed_; }

   private:
    Connection& connection_;
    std::unique_lock<std::mutex> lock_;
  };

  Connection(const wire::OpenAppT& app, Options options, std::shared_ptr<BlobRegistry> blobs);
  ~Connection() { close(); }

  /// Throws in a forked child.
  Lock lock() {
    owner_.require();
    return Lock{*this};
  }
  const OwnerProcess& owner() const { return owner_; }

  /// Blocks until a planner has answered; throws an Error that says why if none does in time.
  void await_planner(Duration patience);
  /// Cancels the jobs, ends the application and stops the threads. Only the Driver is left.
  void close();

  const Options& options() const { return options_; }

 private:
  /// Each waiting thread has its own, so that the news of one job does not wake them all.
  using Waiter = std::shared_ptr<std::condition_variable>;

  static void wake(const std::vector<Waiter>& waiters);

  void on_up();
  void on_frame(const bus::Frame& frame);
  void on_down(const std::string& reason);
  void check_absence();
  /// These four need the mutex.
  std::vector<Waiter> waiters_with_news();
  void absorb_effects();
  void keep_output(wire::TaskOutputT output);
  void schedule_flush();
  void flush();

  const Options options_;
  const OwnerProcess owner_;

  std::mutex mutex_;
  std::condition_variable planner_answered_;
  std::map<NodeId, Waiter> waiters_;
  Driver driver_;
  std::vector<wire::FromDriver> outbox_;
  std::deque<wire::TaskOutputT> output_;
  std::size_t output_bytes_ = 0;
  std::string problem_ = "no answer yet";
  bool refused_ = false;
  bool flush_posted_ = false;
  bool flush_due_later_ = false;
  bool closed_ = false;

  // The rest belongs to the thread, for as long as it runs.
  bus::Loop loop_;
  std::optional<bus::Network> network_;
  std::optional<bus::LeaderLink> link_;
  std::optional<Transfers> transfers_;
  bus::Timer flush_timer_{loop_, [this] { flush(); }};
  bus::Timer absence_timer_{loop_, [this] { check_absence(); }};
  Time absent_since_ = Clock::now();
  std::optional<bus::LoopThread> thread_;
};

}  // namespace relight::client
