#pragma once

#include <functional>

#include "relight/core/units.hpp"

namespace relight::bus {

/// Lets a thread poll for its next message for a moment before it sleeps. Waking an idle core can
/// cost more than all else that a small job does, above all in a virtual machine.
///
/// It polls only if the thread's last wait was short, and it gives way to every other thread. If
/// one of those keeps the core, it leaves off for a while: a thread that sleeps is woken ahead of
/// such a one, and a thread that polls is not.
class BusyWait {
 public:
  /// Waits for at most the given time, which may be zero, and returns whether a message came.
  using Await = std::function<bool(Duration)>;

  /// Returns once `await` has returned true, or `patience` is spent.
  void wait(const Await& await, Duration patience);

 private:
  bool poll(const Await& await, Time until);

  bool last_was_short_ = false;
  Duration pause_{};
  Time paused_until_;
};

}  // namespace relight::bus
