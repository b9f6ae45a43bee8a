#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "relight/core/units.hpp"
#include "relight/wire/dispatch.hpp"
#include "relight/wire/executor.hpp"

namespace relight::dispatcher {

/// Roughly the size of a message once encoded.
std::size_t rough_size(const wire::FromDispatcher& message);
std::size_t rough_size(const wire::ToExecutor& message);

/// What one turn sends on one link, cut into frames.
template <class Message>
class Outbox {
 public:
  void add(Message message) {
    const std::size_t bytes = rough_size(message);
    if (frames_.empty() || last_frame_bytes_ + bytes > frame_bytes) {
      frames_.emplace_back();
      last_frame_bytes_ = 0;
    }
    last_frame_bytes_ += bytes;
    frames_.back().push_back(std::move(message));
  }

  bool empty() const { return frames_.empty(); }
  Message* last() { return empty() ? nullptr : &frames_.back().back(); }
  std::vector<std::vector<Message>> take() { return std::exchange(frames_, {}); }

 private:
  static constexpr std::size_t frame_bytes = 1 * MiB;

  std::vector<std::vector<Message>> frames_;
  std::size_t last_frame_bytes_ = 0;
};

}  // namespace relight::dispatcher
