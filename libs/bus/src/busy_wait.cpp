#include "busy_wait.hpp"

#include <algorithm>
#include <utility>

#include <sched.h>

namespace relight::bus {
namespace {

/// Longer than the way from a task's end to its driver, and from there to the next job's task.
constexpr Duration max_poll = std::chrono::milliseconds{2};
/// A thread that has the core for longer than this is computing, and not passing a message on.
constexpr Duration max_yield = std::chrono::milliseconds{1};
constexpr Duration min_pause = std::chrono::milliseconds{2};
constexpr Duration max_pause = std::chrono::milliseconds{500};
/// A core that is kept again within this time after a pause is taken to be still in use.
constexpr Duration probation = std::chrono::milliseconds{20};

}  // namespace

void BusyWait::wait(const Await& await, Duration patience) {
  const Time start = Clock::now();
  const bool polls = last_was_short_ && start >= paused_until_;
  const bool came = (polls && poll(await, start + std::min(patience, max_poll))) ||
                    await(std::max(patience - (Clock::now() - start), Duration::zero()));
  last_was_short_ = came && Clock::now() - start < max_poll;
}

bool BusyWait::poll(const Await& await, Time until) {
  for (Time now = Clock::now(); now < until;) {
    if (await({})) return true;
    sched_yield();
    const Time before = std::exchange(now, Clock::now());
    if (now - before <= max_yield) continue;
    pause_ = now - paused_until_ < probation ? std::min(4 * pause_, max_pause) : min_pause;
    paused_until_ = now + pause_;
    break;
  }
  return false;
}

}  // namespace relight::bus
