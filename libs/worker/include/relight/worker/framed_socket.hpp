#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "relight/core/file.hpp"

namespace relight::worker {

/// A stream socket that carries frames, each behind its length. It blocks if the descriptor does.
class FramedSocket {
 public:
  enum class Received { some, nothing, end };

  explicit FramedSocket(Fd socket) : socket_(std::move(socket)) {}

  int descriptor() const { return socket_.get(); }

  /// What the socket does not take at once waits for write_pending(). If the peer has gone, the
  /// frame is dropped.
  void send(std::string_view frame);
  void write_pending();
  bool has_pending() const { return !pending_.empty(); }

  /// Reads once.
  Received receive();
  /// Valid until the next receive(). Throws an Error if the frame is oversized.
  std::optional<std::string_view> next_frame();

 private:
  Fd socket_;
  std::string pending_;
  std::size_t written_ = 0;
  std::vector<char> buffer_;
  /// The part of `buffer_` that has been received and not handed out.
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace relight::worker
