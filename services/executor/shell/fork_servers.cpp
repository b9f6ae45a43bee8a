#include "fork_servers.hpp"

#include <algorithm>
#include <csignal>
#include <sstream>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include "relight/core/error.hpp"
#include "relight/core/machine.hpp"

namespace relight::executor {
namespace {

constexpr std::size_t max_servers = 16;
/// An idle cluster soon holds no more than it would without servers, and a busy one pays for at
/// most one start of a program in this time.
constexpr Duration kept_unused = std::chrono::seconds{30};
constexpr Duration fork_patience = std::chrono::seconds{4};
/// Far fewer packets than the socket holds.
constexpr std::size_t max_forks_asked = 32;

/// So that no other process is ever killed for a number that a server has sent.
bool is_own_child(pid_t pid) {
  siginfo_t state{};
  return pid > 0 && waitid(P_PID, pid, &state, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

ForkServer::ForkServer(bus::Loop& loop, Janitor& janitor, const Launch& launch, std::uint32_t cpus,
                       bus::Callback on_change)
    : janitor_(janitor),
      owner_(launch.app()),
      cpus_(cpus),
      key_(launch.fork_key()),
      directory_(launch.directory()),
      program_(launch.folder()),
      on_change_(std::move(on_change)),
      answer_timer_(loop, [this] { retire(); }) {
  std::tie(socket_, server_end_) = worker::make_packet_sockets();
  watch_ = loop.watch(socket_.get(), [this] { on_packet(); });
}

ForkServer::~ForkServer() { close(); }

bool ForkServer::serves(const Launch& launch, std::uint32_t cpus) const {
  if (retired() || cpus != cpus_) return false;
  if (launch.app() == owner_) return true;
  return shared_ && (any_directory_ || launch.directory() == directory_) && launch.fork_key() &&
         *launch.fork_key() == *key_;
}

std::uint64_t ForkServer::heap_bytes() const {
  return state_ == State::ready ? relight::heap_bytes(memory_statistics_) : 0;
}

void ForkServer::want_blanks(std::size_t count) {
  end_blanks(count);
  if (count > 0) last_used_ = Clock::now();
  while (state_ == State::ready && blanks_.size() + asked_ < count && asked_ < max_forks_asked) {
    if (!worker::send_packet(socket_.get(), "fork")) return retire();
    if (asked_++ == 0) answer_timer_.after(fork_patience);
  }
}

StartedWorker ForkServer::start(const Launch& launch, const std::vector<int>& descriptors) {
  // A server of its own is in the right directory, or where a wrapper script has taken it.
  const std::string place = (shared_ ? launch.directory() : "") + '\0' + launch.driver_path();
  if (!worker::send_packet(blanks_.back().socket.get(), place, std::span{descriptors}.subspan(1))) {
    end_blanks(blanks_.size() - 1);
    throw Error("a new worker has ended at once, perhaps for lack of memory");
  }
  StartedWorker started{std::move(blanks_.back().child), program_};
  blanks_.pop_back();
  return started;
}

void ForkServer::retire() {
  if (retired()) return;
  answer_timer_.cancel();
  end_blanks(0);
  // The socket stays open, since blank workers that are on their way have to be reaped.
  state_ = refused() ? State::gone : State::retiring;
  if (pid_ != 0) kill(-pid_, SIGKILL);
  on_change_();
}

void ForkServer::on_packet() {
  if (std::optional<worker::Packet> packet = worker::receive_packet(socket_.get())) {
    std::istringstream report{packet->bytes};
    pid_t pid = 0;
    report >> pid;
    if (pid_ == 0) {
      on_started(pid, report);
    } else {
      on_blank(pid, *packet);
    }
  } else {
    close();
  }
  on_change_();
}

void ForkServer::on_started(pid_t pid, std::istream& report) {
  if (is_own_child(pid)) pid_ = pid;
  if (retired()) return close();
  if (pid_ == 0) {
    close();
    state_ = State::refused;
    return;
  }
  state_ = State::ready;
  std::string launcher;
  std::getline(report >> any_directory_ >> std::ws, launcher);
  // Another launcher means that a wrapper has chosen it, perhaps by the working directory.
  shared_ = key_ && std::ranges::count(key_->launchers, launcher) > 0;
  memory_statistics_ = Fd{open(fmt::format("/proc/{}/statm", pid).c_str(), O_RDONLY | O_CLOEXEC)};
}

void ForkServer::on_blank(pid_t pid, worker::Packet& packet) {
  if (pid == pid_ || !is_own_child(pid)) return retire();
  Child child{pid, watch_process(pid)};
  if (retired() || asked_ == 0 || !child.ended || packet.descriptors.size() != 1) {
    end_process_group(pid);
    return retire();
  }
  blanks_.push_back({std::move(child), std::move(packet.descriptors.front())});
  answer_timer_.at(--asked_ == 0 ? std::nullopt : std::optional{Clock::now() + fork_patience});
}

void ForkServer::end_blanks(std::size_t kept) {
  for (; blanks_.size() > kept; blanks_.pop_back()) end_process_group(blanks_.back().child.pid);
}

void ForkServer::close() {
  state_ = State::gone;
  answer_timer_.cancel();
  watch_ = {};
  socket_ = {};
  end_blanks(0);
  if (pid_ != 0) end_process_group(std::exchange(pid_, 0));
  if (program_) janitor_.dispose(std::move(program_));
}

ForkServer* ForkServers::find(const Launch& launch, std::uint32_t cpus) {
  const auto found = std::ranges::find_if(
      servers_, [&](const ForkServer& server) { return server.serves(launch, cpus); });
  return found == servers_.end() ? nullptr : &*found;
}

Fd ForkServers::add(const Launch& launch, std::uint32_t cpus) {
  if (const auto live = by_last_use(); live.size() >= max_servers) live.back()->retire();
  return servers_.emplace_back(loop_, janitor_, launch, cpus, on_change_).take_server_end();
}

void ForkServers::want_blanks(const std::vector<ForkServer*>& wanted) {
  for (ForkServer& server : servers_) server.want_blanks(std::ranges::count(wanted, &server));
}

void ForkServers::end_app(AppId app) {
  for (ForkServer& server : servers_) {
    if (server.ends_with(app)) server.retire();
  }
}

std::uint64_t ForkServers::fit_in(std::uint64_t room) {
  std::uint64_t heap = 0;
  for (ForkServer* server : by_last_use()) {
    const std::uint64_t bytes = server->heap_bytes();
    if (heap + bytes > room || Clock::now() - server->last_used() > kept_unused) {
      server->retire();
    } else {
      heap += bytes;
    }
  }
  return heap;
}

std::vector<ForkServer*> ForkServers::by_last_use() {
  std::vector<ForkServer*> live;
  for (ForkServer& server : servers_) {
    if (!server.retired()) live.push_back(&server);
  }
  std::ranges::sort(live, std::greater{}, &ForkServer::last_used);
  return live;
}

}  // namespace relight::executor
