#include "planner/outbox.hpp"

#include <utility>

namespace relight::planner {
namespace {

constexpr std::size_t full_frame_bytes = 4 * MiB;
constexpr std::size_t overhead_bytes = 64;

}  // namespace

std::size_t payload_bytes(const std::vector<wire::TallyT>& tallies) {
  std::size_t bytes = 0;
  for (const auto& tally : tallies) bytes += overhead_bytes + tally.update.size();
  return bytes;
}

void Outbox::to_driver(SessionId session, wire::ToDriver message, std::size_t bytes) {
  if (session == 0) return;
  auto& frames = effects.to_drivers;
  if (frames.empty() || frames.back().session != session ||
      driver_frame_bytes_ + bytes > full_frame_bytes) {
    frames.push_back({session, {}});
    driver_frame_bytes_ = 0;
  }
  frames.back().messages.push_back(std::move(message));
  driver_frame_bytes_ += overhead_bytes + bytes;
}

void Outbox::result(SessionId session, NodeId job, wire::ResultT result) {
  const std::size_t bytes = overhead_bytes + result.bytes.size() +
                            result.reads.size() * sizeof(Read) + payload_bytes(result.tallies);
  auto& frames = effects.to_drivers;
  if (!frames.empty() && frames.back().session == session &&
      driver_frame_bytes_ + bytes <= full_frame_bytes) {
    auto* last = std::get_if<wire::ResultsT>(&frames.back().messages.back());
    if (last != nullptr && last->node == job) {
      last->results.push_back(std::move(result));
      driver_frame_bytes_ += bytes;
      return;
    }
  }
  wire::ResultsT message{.node = job};
  message.results.push_back(std::move(result));
  to_driver(session, std::move(message), bytes);
}

void Outbox::to_dispatcher(wire::ToDispatcher message, std::size_t bytes) {
  auto& frames = effects.to_dispatcher;
  if (frames.empty() || dispatcher_frame_bytes_ + bytes > full_frame_bytes) {
    frames.emplace_back();
    dispatcher_frame_bytes_ = 0;
  }
  frames.back().push_back(std::move(message));
  dispatcher_frame_bytes_ += overhead_bytes + bytes;
}

void Outbox::drop_block(ExecutorId executor, const BlockId& block, Digest digest) {
  constexpr std::size_t bytes = sizeof block + sizeof digest;
  auto& frames = effects.to_dispatcher;
  if (!frames.empty() && dispatcher_frame_bytes_ + bytes <= full_frame_bytes) {
    auto* last = std::get_if<wire::DropBlocksT>(&frames.back().back());
    if (last != nullptr && last->executor == executor) {
      last->blocks.push_back(block);
      last->digests.push_back(digest);
      dispatcher_frame_bytes_ += bytes;
      return;
    }
  }
  to_dispatcher(wire::DropBlocksT{.executor = executor, .blocks = {block}, .digests = {digest}},
                bytes);
}

void Outbox::log(log::Level level, std::string text) {
  effects.log.push_back({level, std::move(text)});
}

}  // namespace relight::planner
