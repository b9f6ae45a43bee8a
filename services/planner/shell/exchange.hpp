#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "chunk_cache.hpp"
#include "relight/bus/puller.hpp"
#include "relight/replica/replica.hpp"
#include "relight/state/store.hpp"

namespace relight::planner {

/// What the gateway's thread does: passes ReadBlob on to drivers, ReadBlock on to executors and
/// store requests on to Redis, and the answers back. Its memory is bounded by the cache, and by
/// the chunks that each session may await.
class Exchange {
 public:
  Exchange(replica::Replica& replica, bus::Network& network, std::uint64_t cache_bytes);

  void up(bus::SessionId session, bool borrowed);
  void frame(bus::Channel channel, bus::SessionId session, const bus::Frame& frame);
  void down(bus::SessionId session);

  void end_term();
  void end_app(AppId app);
  void end_apps_except(std::vector<AppId> live) { store_.end_apps_except(std::move(live)); }

 private:
  struct Peer {
    bool borrowed = false;
    /// Its reads that have no answer yet.
    std::uint32_t awaiting = 0;
    bus::Puller puller;
  };
  struct Asker {
    bus::SessionId session = 0;
    std::uint64_t request = 0;
  };
  /// One chunk of a blob, for all who have asked for it so far.
  struct Wanted {
    std::vector<Asker> askers;
    /// Set while the application's driver has no session, as just after a failover.
    std::optional<Time> give_up_at;
  };
  using Done = std::function<void(wire::ChunkStatus, const std::string&, const bus::Payload&)>;

  void handle(bus::SessionId session, const wire::ServeBlobsT& offer, const bus::Payload& payload);
  void handle(bus::SessionId session, const wire::ReadBlobT& read, const bus::Payload& payload);
  void handle(bus::SessionId session, const wire::ReadBlockT& read, const bus::Payload& payload);
  void handle(bus::SessionId session, const wire::ChunkT& chunk, const bus::Payload& payload);
  void use_store(bus::SessionId session, std::string_view message);

  Asker admit(bus::SessionId session, std::uint64_t request, std::uint32_t length);
  bus::SessionId executor_at(const std::string& address);
  void pull(bus::SessionId holder, bus::Pull::Ask ask, std::uint64_t offset, std::uint32_t length,
            Done done);
  void pull_blob(bus::SessionId driver, const ChunkKey& key);
  void answer_all(const ChunkKey& key, wire::ChunkStatus status, const std::string& error,
                  const bus::Payload& data);
  void answer(const Asker& asker, wire::ChunkStatus status, const std::string& error,
              const bus::Payload& data);
  void give_up_on_absent_drivers();
  /// Runs `action` with the network that has the session, on that network's thread.
  void with_network(bus::SessionId session, std::function<void(bus::Network&)> action);
  void send(bus::SessionId session, std::string message, bus::Payload payload = {});

  bus::Network& control_;
  bus::Network& network_;
  std::map<bus::SessionId, Peer> peers_;
  /// A session that its driver has given up may make its offer after the one that replaced it, so
  /// each is kept until it ends. The latest is asked.
  std::multimap<AppId, bus::SessionId> drivers_;
  std::map<std::string, bus::SessionId> executors_;
  std::map<ChunkKey, Wanted> wanted_;
  bus::Timer absence_timer_;
  ChunkCache cache_;
  metrics::Gauge cache_gauge_;
  state::Store store_;
};

}  // namespace relight::planner
