#include "exchange.hpp"

#include "relight/core/log.hpp"

namespace relight::planner {
namespace {

constexpr Duration driver_patience = std::chrono::seconds{3};

}  // namespace

using wire::ChunkStatus;

Exchange::Exchange(replica::Replica& replica, bus::Network& network, std::uint64_t cache_bytes)
    : control_(replica.network()),
      network_(network),
      absence_timer_(network.loop(), [this] { give_up_on_absent_drivers(); }),
      cache_(cache_bytes),
      cache_gauge_(replica.service().registry().gauge(
          "relight_planner_blob_cache_bytes", "Chunks of programs and broadcasts in memory.")),
      store_(replica.settings().redis) {}

void Exchange::up(bus::SessionId session, bool borrowed) {
  bus::Puller puller{[this, session](std::string frame) { send(session, std::move(frame)); }};
  peers_.emplace(session, Peer{.borrowed = borrowed, .puller = std::move(puller)});
}

void Exchange::frame(bus::Channel channel, bus::SessionId session, const bus::Frame& frame) {
  if (!peers_.contains(session)) return;
  try {
    if (channel == bus::Channel::store) return use_store(session, frame.message);
    for (const wire::Bulk& message : wire::decode<wire::Bulk>(frame.message)) {
      std::visit(
          [&](const auto& body) {
            if constexpr (requires { this->handle(session, body, frame.payload); }) {
              handle(session, body, frame.payload);
            } else {
              throw wire::Malformed("a bulk message that is not for the planner");
            }
          },
          message);
    }
  } catch (const Error& error) {
    log::warn("dropped a peer: {}", error.what());
    ++bus::traffic().peers_dropped;
    with_network(session, [session, reason = std::string{error.what()}](bus::Network& network) {
      network.close(session, reason);
    });
    down(session);
  }
}

void Exchange::down(bus::SessionId session) {
  const auto peer = peers_.extract(session);
  if (!peer) return;
  const auto is_it = [session](const auto& entry) { return entry.second == session; };
  std::erase_if(drivers_, is_it);
  std::erase_if(executors_, is_it);
  peer.mapped().puller.fail_all("the planner has lost touch with the holder");
}

void Exchange::end_term() {
  std::vector<bus::SessionId> borrowed;
  for (const auto& [session, peer] : peers_) {
    if (peer.borrowed) borrowed.push_back(session);
  }
  for (const bus::SessionId session : borrowed) down(session);
  cache_.clear();
  cache_gauge_.set(0);
}

void Exchange::end_app(AppId app) {
  cache_.erase(app);
  cache_gauge_.set(static_cast<double>(cache_.bytes()));
  store_.end_app(app);
}

void Exchange::handle(bus::SessionId session, const wire::ServeBlobsT& offer,
                      const bus::Payload& /*payload*/) {
  std::erase_if(drivers_, [session](const auto& entry) { return entry.second == session; });
  drivers_.emplace(offer.app, session);
  for (auto& [key, wanted] : wanted_) {
    if (key.app == offer.app && std::exchange(wanted.give_up_at, {})) pull_blob(session, key);
  }
}

void Exchange::handle(bus::SessionId session, const wire::ReadBlobT& read,
                      const bus::Payload& /*payload*/) {
  const Asker asker = admit(session, read.request, read.length);
  const ChunkKey key{read.app, read.blob, read.offset, read.length};
  if (const bus::Payload* data = cache_.find(key)) return answer(asker, ChunkStatus::ok, {}, *data);
  Wanted& wanted = wanted_[key];
  wanted.askers.push_back(asker);
  if (wanted.askers.size() > 1) return;
  if (const auto [first, end] = drivers_.equal_range(read.app); first != end) {
    return pull_blob(std::prev(end)->second, key);
  }
  wanted.give_up_at = Clock::now() + driver_patience;
  if (!absence_timer_.is_set()) absence_timer_.at(wanted.give_up_at);
}

void Exchange::handle(bus::SessionId session, const wire::ReadBlockT& read,
                      const bus::Payload& /*payload*/) {
  const Asker asker = admit(session, read.request, read.length);
  pull(executor_at(read.address), bus::ask_for_block(read.block, read.digest), read.offset,
       read.length, [this, asker](auto&&... outcome) { answer(asker, outcome...); });
}

void Exchange::handle(bus::SessionId session, const wire::ChunkT& chunk,
                      const bus::Payload& payload) {
  peers_.at(session).puller.receive(chunk, payload);
}

void Exchange::use_store(bus::SessionId session, std::string_view message) {
  for (wire::Store& body : wire::decode<wire::Store>(message)) {
    auto* request = std::get_if<wire::StoreRequestT>(&body);
    if (request == nullptr) throw wire::Malformed("a reply from a user of the store");
    store_.submit(std::move(*request), [this, session](wire::StoreReplyT reply) {
      network_.loop().post([this, session, frame = wire::encode<wire::Store>({std::move(reply)})] {
        send(session, frame);
      });
    });
  }
}

Exchange::Asker Exchange::admit(bus::SessionId session, std::uint64_t request,
                                std::uint32_t length) {
  if (length > limits::chunk_bytes) throw wire::Malformed("a read of more than one chunk");
  if (++peers_.at(session).awaiting > limits::chunks_in_flight) {
    throw wire::Malformed("too many reads at once");
  }
  return {session, request};
}

bus::SessionId Exchange::executor_at(const std::string& address) {
  const auto [entry, is_new] = executors_.try_emplace(address);
  if (!is_new) return entry->second;
  bus::SessionHandlers handlers;
  handlers.frame = [this](bus::SessionId session, const bus::Frame& received) {
    frame(bus::Channel::bulk, session, received);
  };
  handlers.down = [this](bus::SessionId session, const std::string&) { down(session); };
  entry->second = network_.dial(address, bus::Channel::bulk, std::move(handlers));
  up(entry->second, /*borrowed=*/false);
  return entry->second;
}

void Exchange::pull(bus::SessionId holder, bus::Pull::Ask ask, std::uint64_t offset,
                    std::uint32_t length, Done done) {
  const auto data = std::make_shared<bus::Payload>();
  peers_.at(holder).puller.start(
      {[ask = std::move(ask), offset](std::uint64_t request, std::uint64_t /*within*/,
                                      std::uint32_t bytes) { return ask(request, offset, bytes); },
       length, [data](const bus::Payload& received) { *data = received; },
       [data, done = std::move(done)](ChunkStatus status, const std::string& error) {
         done(status, error, *data);
       }});
}

void Exchange::pull_blob(bus::SessionId driver, const ChunkKey& key) {
  pull(driver, bus::ask_for_blob(key.app, key.blob), key.offset, key.length,
       [this, key](auto&&... outcome) { answer_all(key, outcome...); });
}

void Exchange::answer_all(const ChunkKey& key, ChunkStatus status, const std::string& error,
                          const bus::Payload& data) {
  if (status == ChunkStatus::ok) {
    cache_.insert(key, data);
    cache_gauge_.set(static_cast<double>(cache_.bytes()));
  }
  const auto wanted = wanted_.extract(key);
  for (const Asker& asker : wanted.mapped().askers) answer(asker, status, error, data);
}

void Exchange::answer(const Asker& asker, ChunkStatus status, const std::string& error,
                      const bus::Payload& data) {
  const auto peer = peers_.find(asker.session);
  if (peer == peers_.end()) return;
  --peer->second.awaiting;
  const wire::ChunkT chunk{.request = asker.request, .status = status, .error = error};
  send(asker.session, wire::encode<wire::Bulk>({chunk}), data);
}

void Exchange::give_up_on_absent_drivers() {
  std::vector<ChunkKey> overdue;
  std::optional<Time> next;
  for (const auto& [key, wanted] : wanted_) {
    if (!wanted.give_up_at) continue;
    if (*wanted.give_up_at <= Clock::now()) {
      overdue.push_back(key);
    } else if (!next || wanted.give_up_at < next) {
      next = wanted.give_up_at;
    }
  }
  absence_timer_.at(next);
  for (const ChunkKey& key : overdue) {
    answer_all(key, ChunkStatus::unavailable, "the driver is not connected to this planner", {});
  }
}

void Exchange::with_network(bus::SessionId session, std::function<void(bus::Network&)> action) {
  const auto peer = peers_.find(session);
  if (peer == peers_.end()) return;
  if (!peer->second.borrowed) return action(network_);
  control_.loop().post([&control = control_, action = std::move(action)] { action(control); });
}

void Exchange::send(bus::SessionId session, std::string message, bus::Payload payload) {
  with_network(session, [session, message = std::move(message),
                         payload = std::move(payload)](bus::Network& network) mutable {
    network.send(session, std::move(message), std::move(payload));
  });
}

}  // namespace relight::planner
