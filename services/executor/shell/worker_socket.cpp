#include "worker_socket.hpp"

#include <array>

#include <fcntl.h>
#include <sys/socket.h>

namespace relight::executor {

using Received = worker::FramedSocket::Received;

SocketPair make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno("cannot make a socket for a worker");
  }
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {Fd{ends[0]}, Fd{ends[1]}};
}

WorkerSocket::WorkerSocket(bus::Loop& loop, Fd socket,
                           std::function<void(wire::FromWorker&)> on_message,
                           std::function<void(const std::string&)> on_end)
    : loop_(loop),
      socket_(std::move(socket)),
      on_message_(std::move(on_message)),
      on_end_(std::move(on_end)) {
  watch();
}

void WorkerSocket::send(wire::ToWorker message) {
  if (ended_) return;
  std::vector<wire::ToWorker> messages;
  messages.push_back(std::move(message));
  socket_.send(wire::encode(messages));
  if (socket_.has_pending() != writing_) watch();
}

void WorkerSocket::catch_up() {
  while (!ended_ && receive() == Received::some) {
  }
}

void WorkerSocket::on_ready() {
  std::string fault;
  try {
    if (writing_) socket_.write_pending();
    if (socket_.has_pending() != writing_) watch();
    if (receive() != Received::end) return;
  } catch (const Error& error) {
    fault = error.what();
  }
  ended_ = true;
  watch_ = {};
  std::exchange(on_end_, {})(fault);
}

Received WorkerSocket::receive() {
  const Received received = socket_.receive();
  while (const auto frame = socket_.next_frame()) {
    for (wire::FromWorker& message : wire::decode<wire::FromWorker>(*frame)) on_message_(message);
  }
  return received;
}

void WorkerSocket::watch() {
  using Ready = bus::Loop::Ready;
  writing_ = socket_.has_pending();
  watch_ = {};
  watch_ = loop_.watch(
      socket_.descriptor(), [this] { on_ready(); },
      writing_ ? Ready::to_read_or_write : Ready::to_read);
}

}  // namespace relight::executor
