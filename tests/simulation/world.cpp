#include "world.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace relight::simulation {

void Process::after(Duration delay, Action action) {
  world.schedule(world.now + delay, this, std::move(action));
}

void Process::run(Action& action) {
  if (!alive_) return;
  if (frozen_) return held_.push_back(std::move(action));
  if (!action) {
    if (wake_at_ && *wake_at_ <= world.now) flush();
    return;
  }
  action();
  if (!alive_ || turn_open_) return;
  if (world.random.one_in(world.prompt_turns_)) return flush();
  turn_open_ = true;
  const Time end = world.now + world.random.up_to(world.usual_latency_);
  if (wake_at_ && *wake_at_ <= end) return;
  wake_at_ = end;
  world.schedule(end, this, {});
}

void Process::flush() {
  turn_open_ = false;
  const std::optional<Time> wake_at = end_turn();
  const bool scheduled = wake_at == wake_at_ && wake_at > world.now;
  wake_at_ = wake_at;
  if (wake_at && !scheduled) world.schedule(std::max(*wake_at, world.now), this, {});
}

void Process::crash(bool silently) {
  if (!std::exchange(alive_, false)) return;
  for (Connection& connection : world.connections_) {
    if (!connection.joins(*this)) continue;
    if (silently) {
      connection.cut(World::peer_timeout);
    } else if (world.random.one_in(2)) {
      connection.cut(world.latency());
    } else {
      connection.close(*this);
    }
  }
}

void Process::freeze(Duration duration) {
  if (std::exchange(frozen_, true)) return;
  if (duration > World::peer_timeout) {
    world.after(World::peer_timeout, [this] {
      for (Connection* connection : world.intact_connections()) {
        if (connection->joins(*this)) connection->cut(world.latency());
      }
    });
  }
  world.after(duration, [this] {
    world.tell("{} wakes", name);
    frozen_ = false;
    for (Action& action : std::exchange(held_, {})) run(action);
  });
}

void Connection::send(const Process& from, Action deliver) {
  if (cut_ || !end_of(from).open) return;
  End& to = peer_of(from);
  to.last_arrival = std::max(to.last_arrival, world_.open_at(from, *to.process) + world_.latency());
  to.process->after(to.last_arrival - world_.now, [this, &to, deliver = std::move(deliver)] {
    if (!cut_ && to.open) deliver();
  });
}

void Connection::close(const Process& by) {
  send(by, [&peer = peer_of(by)] { go_down(peer); });
  end_of(by).open = false;
}

void Connection::cut(Duration notice) {
  if (std::exchange(cut_, true)) return;
  for (End& end : ends_) end.process->after(world_.random.up_to(notice), [&end] { go_down(end); });
}

void Connection::go_down(End& end) {
  if (std::exchange(end.open, false)) end.on_down();
}

World::World(std::uint64_t seed, bool tells_story)
    : random(seed),
      tells_story(tells_story),
      usual_latency_(random.one_of<Duration>({20us, 200us, 3ms})),
      prompt_turns_(random.one_of({1, 2, 10})) {}

void World::schedule(Time time, Process* process, Action action) {
  events_.push_back({time, ++scheduled_, process, std::move(action)});
  std::push_heap(events_.begin(), events_.end());
}

bool World::step(Time limit) {
  if (events_.empty() || events_.front().time > limit) return false;
  std::pop_heap(events_.begin(), events_.end());
  Event event = std::move(events_.back());
  events_.pop_back();
  now = event.time;
  ++steps;
  if (event.process != nullptr) {
    event.process->run(event.action);
  } else {
    event.action();
  }
  return true;
}

Connection& World::connect(Connection::End dialler, Connection::End listener) {
  return connections_.emplace_back(*this, std::move(dialler), std::move(listener));
}

std::vector<Connection*> World::intact_connections() {
  std::vector<Connection*> intact;
  for (Connection& connection : connections_) {
    if (connection.intact()) intact.push_back(&connection);
  }
  return intact;
}

void World::separate(const Process& one, const Process& other, Duration duration) {
  Time& until = separated_[std::minmax({&one, &other})];
  until = std::max(until, now + duration);
  if (duration <= peer_timeout) return;
  after(peer_timeout, [this, &one, &other] {
    for (Connection* connection : intact_connections()) {
      if (connection->joins(one) && connection->joins(other)) connection->cut(100ms);
    }
  });
}

Time World::open_at(const Process& one, const Process& other) const {
  const auto found = separated_.find(std::minmax({&one, &other}));
  return found == separated_.end() ? now : std::max(now, found->second);
}

Duration World::latency() { return random.up_to(usual_latency_ * (random.one_in(30) ? 50 : 1)); }

void World::print(const std::string& line) const {
  fmt::print("{:11.6f} {}\n", std::chrono::duration<double>{now.time_since_epoch()}.count(), line);
  std::fflush(stdout);
}

void World::fail(const std::string& why) const {
  print("FAILED: " + why);
  std::abort();
}

}  // namespace relight::simulation
