#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "relight/core/units.hpp"

namespace relight::bus {

using Callback = std::function<void()>;

/// Ends a registration when it is destroyed or assigned to, which its own callback may do.
class [[nodiscard]] Handle {
 public:
  Handle() = default;
  explicit Handle(Callback end) : end_(std::move(end)) {}
  Handle(Handle&& other) noexcept : end_(std::exchange(other.end_, {})) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(end_, other.end_);
    return *this;
  }
  ~Handle() {
    if (end_) end_();
  }

 private:
  Callback end_;
};

/// An event loop. Only post() and stop() are safe from any thread. All else, and all that is built
/// on the loop, belongs to one thread at a time, and must be destroyed before the loop is.
///
/// A *turn* waits, handles all input that is ready, then posted callbacks, then timers that are
/// due, and last runs the on_turn_end() hooks. An exception from a callback leaves run().
class Loop {
 public:
  enum class Ready { to_read, to_write, to_read_or_write };

  Loop();
  ~Loop();

  /// Runs turns until stop().
  void run();
  /// Runs one turn, waiting for no longer than `patience` for something to happen.
  void run_once(Duration patience);
  /// Runs turns until `done` holds or `patience` is spent. Returns whether it holds.
  bool run_until(const std::function<bool()>& done, Duration patience);
  /// Makes run() return at the end of the turn; if it is not running, of its first turn.
  void stop();

  /// Until then, a turn polls for input instead of sleeping. It is for a loop that expects a
  /// message soon, and whose process has a core that would otherwise be idle.
  void poll_until(Time end);

  /// Runs `callback` on the loop, soon. Callbacks run in the order they were posted.
  void post(Callback callback);

  /// Calls back in every turn in which `fd` is ready or hung up. One watch per descriptor; end it
  /// before the descriptor is closed.
  Handle watch(int fd, Callback callback, Ready ready = Ready::to_read);
  /// The place to send what a turn has produced, as one frame per link. Keep it cheap when idle.
  Handle on_turn_end(Callback callback);

 private:
  friend class Timer;
  using Timers = std::multimap<Time, class Timer*>;
  struct State;

  void run_due_timers();

  std::unique_ptr<State> state_;
  Timers timers_;
};

/// Setting a timer replaces its earlier setting and costs no system call. It fires within about a
/// millisecond after its time. Its callback may set or destroy it.
class Timer {
 public:
  Timer(Loop& loop, Callback callback) : loop_(loop), callback_(std::move(callback)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  /// Fires once; never, if `when` is empty.
  void at(std::optional<Time> when);
  void after(Duration delay) { at(Clock::now() + delay); }
  /// Fires again and again. Beats that are missed are not made up for.
  void every(Duration period);
  void cancel() { at(std::nullopt); }
  bool is_set() const { return entry_.has_value(); }

 private:
  friend class Loop;

  Loop& loop_;
  Callback callback_;
  std::optional<Loop::Timers::iterator> entry_;
  std::optional<Duration> period_;
};

}  // namespace relight::bus
