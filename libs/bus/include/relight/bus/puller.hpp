#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "relight/bus/network.hpp"
#include "relight/wire/bulk.hpp"

namespace relight::bus {

/// One read of any size over a bulk session.
struct Pull {
  /// Makes the message that asks for one chunk. See ask_for_blob() and ask_for_block().
  using Ask =
      std::function<wire::Bulk(std::uint64_t request, std::uint64_t offset, std::uint32_t length)>;

  Ask ask;
  std::uint64_t size = 0;
  /// Gets the bytes, in order. If it throws an Error, the pull ends as `unavailable` with its text.
  std::function<void(const Payload&)> data;
  /// Called once, last. It may start other pulls, but not destroy the puller.
  std::function<void(wire::ChunkStatus, const std::string& error)> done;
};

Pull::Ask ask_for_blob(AppId app, const BlobId& blob);
/// `address` is that of the holder, if the planner is to pass the request on.
Pull::Ask ask_for_block(const BlockId& block, Digest digest, std::string address = {});

/// Cuts the pulls of one session into chunks, and awaits at most limits::chunks_in_flight at a
/// time. Pulls take turns, so a small one never waits for the whole of a large one.
class Puller {
 public:
  /// `send` takes an encoded frame for the holder.
  explicit Puller(std::function<void(std::string)> send) : send_(std::move(send)) {}
  Puller(Network& network, SessionId session)
      : Puller(
            [&network, session](std::string frame) { network.send(session, std::move(frame)); }) {}

  void start(Pull pull);
  bool idle() const { return waiting_.empty() && window_.empty(); }

  /// Pass on every Chunk of the session. Throws wire::Malformed if it was not asked for.
  void receive(const wire::ChunkT& chunk, const Payload& payload);
  /// Call when the session has ended: every pull ends as `unavailable`.
  void fail_all(const std::string& reason);

 private:
  struct Progress {
    Pull pull;
    std::uint64_t asked = 0;
    std::uint64_t delivered = 0;
    bool ended = false;
  };
  struct Awaited {
    std::uint64_t request = 0;
    std::shared_ptr<Progress> progress;
    std::uint32_t length = 0;
    std::optional<wire::ChunkT> answer;
    Payload payload;
  };

  void fill_window();
  static void deliver(const Awaited& awaited);
  static void finish(Progress& progress, wire::ChunkStatus status, const std::string& error);

  std::function<void(std::string)> send_;
  std::uint64_t last_request_ = 0;
  /// Pulls with chunks that have not been asked for.
  std::deque<std::shared_ptr<Progress>> waiting_;
  std::deque<Awaited> window_;
};

}  // namespace relight::bus
