#include "relight/bus/loop.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <mutex>
#include <span>

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "busy_wait.hpp"
#include "relight/core/error.hpp"
#include "relight/core/file.hpp"

namespace relight::bus {
namespace {

/// By the number of their registration. Shared, so that one may end itself while it runs.
using Callbacks = std::map<std::uint64_t, std::shared_ptr<Callback>>;

constexpr std::uint64_t doorbell_number = 0;
constexpr Duration max_wait = std::chrono::hours{1};

}  // namespace

struct Loop::State {
  Fd epoll{epoll_create1(EPOLL_CLOEXEC)};
  /// Watched by its edges, so it need never be read.
  Fd doorbell{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::uint64_t last_number = doorbell_number;
  Callbacks watches;
  Callbacks hooks;
  bool stopping = false;
  std::deque<Callback> taken;
  Time polling_end;
  BusyWait busy_wait;

  std::mutex mutex;
  std::deque<Callback> posted;

  void add(int fd, std::uint32_t events, std::uint64_t number) const {
    epoll_event event{.events = events, .data = {.u64 = number}};
    if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
      throw_errno("cannot watch a descriptor");
    }
  }

  /// Returns what epoll_wait() does.
  int await_input(std::span<epoll_event> events, Duration patience) {
    int count = 0;
    const auto any_within = [&](Duration time) {
      const auto wait = std::chrono::ceil<std::chrono::milliseconds>(time);
      count = epoll_wait(epoll.get(), events.data(), static_cast<int>(events.size()),
                         static_cast<int>(wait.count()));
      return count != 0;
    };
    const Time start = Clock::now();
    if (start >= polling_end || patience == Duration::zero()) {
      any_within(patience);
    } else if (!busy_wait.poll([&] { return any_within({}); },
                               std::min(polling_end, start + patience))) {
      any_within(std::max(start + patience - Clock::now(), Duration::zero()));
    }
    return count;
  }

  void handle_input(Duration patience) {
    std::array<epoll_event, 64> events;
    const int count = await_input(events, std::clamp(patience, Duration::zero(), max_wait));
    if (count < 0 && errno != EINTR) throw_errno("cannot wait for events");
    for (int i = 0; i < count; ++i) {
      const auto watch = watches.find(std::uint64_t{events[i].data.u64});
      if (watch != watches.end()) (*std::shared_ptr{watch->second})();
    }
  }

  void run_posted() {
    if (taken.empty()) {
      const std::lock_guard lock{mutex};
      taken.swap(posted);
    }
    while (!taken.empty()) {
      const Callback callback = std::move(taken.front());
      taken.pop_front();
      callback();
    }
  }

  bool has_posted() {
    const std::lock_guard lock{mutex};
    return !taken.empty() || !posted.empty();
  }

  void run_hooks() {
    for (auto hook = hooks.begin(); hook != hooks.end();) {
      const auto [number, callback] = *hook;
      (*callback)();
      hook = hooks.upper_bound(number);
    }
  }
};

Loop::Loop() : state_(std::make_unique<State>()) {
  if (!state_->epoll || !state_->doorbell) throw_errno("cannot make an event loop");
  state_->add(state_->doorbell.get(), EPOLLIN | EPOLLET, doorbell_number);
}

Loop::~Loop() = default;

void Loop::run() {
  do {
    run_once(max_wait);
  } while (!std::exchange(state_->stopping, false));
}

void Loop::run_once(Duration patience) {
  if (state_->has_posted()) {
    patience = {};
  } else if (!timers_.empty()) {
    patience = std::min(patience, timers_.begin()->first - Clock::now());
  }
  state_->handle_input(patience);
  state_->run_posted();
  run_due_timers();
  state_->run_hooks();
}

bool Loop::run_until(const std::function<bool()>& done, Duration patience) {
  const Time start = Clock::now();
  while (!done()) {
    const Duration left = patience - (Clock::now() - start);
    if (left <= Duration::zero()) return false;
    run_once(left);
  }
  return true;
}

void Loop::stop() {
  post([this] { state_->stopping = true; });
}

void Loop::poll_until(Time end) { state_->polling_end = end; }

void Loop::post(Callback callback) {
  std::unique_lock lock{state_->mutex};
  state_->posted.push_back(std::move(callback));
  if (state_->posted.size() > 1) return;
  lock.unlock();
  eventfd_write(state_->doorbell.get(), 1);
}

Handle Loop::watch(int fd, Callback callback, Ready ready) {
  const std::uint64_t number = ++state_->last_number;
  state_->add(fd,
              (ready != Ready::to_write ? EPOLLIN : 0U) | (ready != Ready::to_read ? EPOLLOUT : 0U),
              number);
  state_->watches.emplace(number, std::make_shared<Callback>(std::move(callback)));
  return Handle{[this, fd, number] {
    epoll_ctl(state_->epoll.get(), EPOLL_CTL_DEL, fd, nullptr);
    const auto ended = state_->watches.extract(number);
  }};
}

Handle Loop::on_turn_end(Callback callback) {
  const std::uint64_t number = ++state_->last_number;
  state_->hooks.emplace(number, std::make_shared<Callback>(std::move(callback)));
  return Handle{[this, number] { const auto ended = state_->hooks.extract(number); }};
}

void Loop::run_due_timers() {
  const Time now = Clock::now();
  while (!timers_.empty() && timers_.begin()->first < now) {
    Timer& timer = *timers_.begin()->second;
    if (timer.period_) {
      timer.every(*timer.period_);
    } else {
      timer.cancel();
    }
    Callback{timer.callback_}();
  }
}

void Timer::at(std::optional<Time> when) {
  if (entry_) loop_.timers_.erase(*entry_);
  entry_.reset();
  period_.reset();
  // Never in the past, so a timer that sets itself again waits for the next turn.
  if (when) entry_ = loop_.timers_.emplace(std::max(*when, Clock::now()), this);
}

void Timer::every(Duration period) {
  after(period);
  period_ = period;
}

}  // namespace relight::bus
