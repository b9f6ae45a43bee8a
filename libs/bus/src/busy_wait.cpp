#include "busy_wait.hpp"

#include <algorithm>
#include <utility>

#include <sched.h>

namespace relight::bus {
namespace {

/// A thread that has the core for longer than this is computing, and not passing a message on.
constexpr Duration max_yield = std::chrono::milliseconds{1};
constexpr Duration min_pause = std::chrono::milliseconds{2};
constexpr Duration max_pause = std::chrono::milliseconds{500};
/// A core that is kept again within this time after a pause is taken to be still in use.
constexpr Duration probation = std::chrono::milliseconds{20};

}  // namespace

bool BusyWait::poll(const std::function<bool()>& ready, Time end) {
  for (Time now = Clock::now(); now >= paused_until_ && now < end;) {
    if (ready()) return true;
    sched_yield();
    const Time before = std::exchange(now, Clock::now());
    if (now - before <= max_yield) continue;
    pause_ = now - paused_until_ < probation ? std::min(4 * pause_, max_pause) : min_pause;
    paused_until_ = now + pause_;
  }
  return false;
}

}  // namespace relight::bus
