#pragma once

#include <functional>

#include "relight/core/units.hpp"

namespace relight::bus {

/// Keeps a core awake while its thread waits for a message. Waking an idle core can cost more than
/// all else that a small job does, above all in a virtual machine.
///
/// It yields to other threads. If one of those keeps the core, it leaves off for a while: a thread
/// that sleeps is woken ahead of such a one, and a thread that polls is not.
class BusyWait {
 public:
  /// Returns whether `ready` has held before `end`. It may give up earlier.
  bool poll(const std::function<bool()>& ready, Time end);

 private:
  Duration pause_{};
  Time paused_until_;
};

}  // namespace relight::bus
