#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "planner/planner.hpp"

namespace relight::planner {

/// Gathers effects, joins messages that can be joined, and cuts them into frames.
/// `bytes` is the size of a message's payload, where that can be large.
class Outbox {
 public:
  /// Does nothing if `session` is zero.
  void to_driver(SessionId session, wire::ToDriver message, std::size_t bytes = 0);
  void result(SessionId session, NodeId job, wire::ResultT result);

  void to_dispatcher(wire::ToDispatcher message, std::size_t bytes = 0);
  void drop_block(ExecutorId executor, const BlockId& block, Digest digest);

  void log(log::Level level, std::string text);

  Effects effects;

 private:
  std::size_t driver_frame_bytes_ = 0;
  std::size_t dispatcher_frame_bytes_ = 0;
};

/// Roughly what these take in a message.
std::size_t payload_bytes(const std::vector<wire::TallyT>& tallies);

}  // namespace relight::planner
