#pragma once

#include <functional>
#include <string>

#include "relight/bus/loop.hpp"
#include "relight/wire/worker.hpp"
#include "relight/worker/framed_socket.hpp"

namespace relight::executor {

struct SocketPair {
  /// It does not block.
  Fd executor_end;
  Fd worker_end;
};

SocketPair make_socket_pair();

/// The executor's end of a socket to a worker.
class WorkerSocket {
 public:
  /// `on_end` is called once, and may destroy the socket. It gets the text of the Error that a
  /// frame or `on_message` raised, or nothing if the worker has closed its end.
  WorkerSocket(bus::Loop& loop, Fd socket, std::function<void(wire::FromWorker&)> on_message,
               std::function<void(const std::string& fault)> on_end);

  void send(wire::ToWorker message);
  /// Handles all that has arrived, without waiting for the loop. Throws instead of ending.
  void catch_up();

 private:
  void on_ready();
  worker::FramedSocket::Received receive();
  void watch();

  bus::Loop& loop_;
  worker::FramedSocket socket_;
  std::function<void(wire::FromWorker&)> on_message_;
  std::function<void(const std::string&)> on_end_;
  bool writing_ = false;
  bool ended_ = false;
  bus::Handle watch_;
};

}  // namespace relight::executor
