#include "relight/bus/leader_link.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <set>

#include <fmt/core.h>

#include "resolver.hpp"
#include "switchboard.hpp"

namespace relight::bus {

using namespace std::chrono_literals;

class LeaderLink::Follower {
 public:
  Follower(Switchboard& switchboard, const std::vector<Address>& addresses, Channel channel,
           SessionHandlers handlers)
      : switchboard_(switchboard),
        channel_(channel),
        handlers_(std::make_shared<const SessionHandlers>(std::move(handlers))),
        lookup_timer_(switchboard.loop(), [this] { look_up_names(); }) {
    for (const Address& address : addresses) {
      switchboard.require_key_for(address);
      Source& source = sources_.emplace_back();
      source.address = address;
      if (!needs_resolving(address)) source.found = resolve(address);
    }
    update_replicas();
    look_up_names();
  }

  ~Follower() {
    for (const auto& [address, replica] : replicas_) switchboard_.abandon(replica.session);
  }

  SessionId session() const { return followed_ != nullptr ? followed_->session : 0; }
  std::string address() const { return followed_ != nullptr ? followed_->address : ""; }
  Epoch epoch() const { return highest_epoch_; }

  std::string problem() const {
    std::string text;
    const auto add = [&](const std::string& part) { text += (text.empty() ? "" : "; ") + part; };
    for (const Source& source : sources_) {
      if (source.found.addresses.empty()) add(source.found.problem);
    }
    for (const auto& [address, replica] : replicas_) {
      if (!replica.standing) {
        add(fmt::format("{}: {}", address, replica.problem));
      } else if (replica.role() == Role::standby) {
        add(fmt::format("{}: it is a standby, waiting for Redis to name a leader", address));
      } else if (&replica != followed_) {
        add(fmt::format("{}: it has been replaced as the leader", address));
      }
    }
    return text;
  }

  bool refused() const {
    bool any_refuses = false;
    for (const auto& [address, replica] : replicas_) {
      if (replica.standing) return false;
      any_refuses |= replica.refuses;
    }
    return any_refuses;
  }

  std::function<void(Epoch)> on_higher_epoch;

 private:
  /// An address as it was given.
  struct Source {
    Address address;
    Resolution found{{}, "its name is still being looked up"};
    std::optional<Handle> lookup;
  };

  struct Replica {
    Replica(Follower& follower, std::string where)
        : address(std::move(where)),
          redial(follower.switchboard_.loop(), [&follower, this] { follower.dial(*this); }) {}

    Role role() const { return standing ? Role{standing->role} : Role::standby; }

    std::string address;
    SessionId session = 0;
    std::optional<wire::StandingT> standing;
    Epoch epoch_reported = 0;
    std::string problem = "it has not answered";
    Time last_up = Clock::now();
    /// Whether the last attempt ended before it had answered.
    bool failing = false;
    int failed_handshakes = 0;
    bool refuses = false;
    Timer redial;
  };

  void look_up_names() {
    for (Source& source : sources_) {
      if (!needs_resolving(source.address)) continue;
      lookup_timer_.after(followed_ != nullptr ? 2000ms : 250ms);
      if (source.lookup) continue;
      source.lookup =
          resolve_later(switchboard_.loop(), source.address, [this, &source](Resolution found) {
            source.lookup.reset();
            // While the name server is down, the addresses that it gave last are the best guess.
            if (found.addresses.empty()) found.addresses = source.found.addresses;
            source.found = std::move(found);
            update_replicas();
          });
    }
  }

  /// Dials every address that is given or pointed to, and forgets others once they are down.
  void update_replicas() {
    std::set<std::string> wanted;
    for (const Source& source : sources_) {
      for (const Address& address : source.found.addresses) wanted.insert(address.text());
    }
    for (const auto& [address, replica] : replicas_) {
      if (replica.standing && !replica.standing->leader_address.empty()) {
        wanted.insert(replica.standing->leader_address);
      }
    }
    std::erase_if(replicas_, [&](const auto& entry) {
      return entry.second.session == 0 && !wanted.contains(entry.first);
    });
    for (const std::string& address : wanted) {
      const auto [entry, is_new] = replicas_.try_emplace(address, *this, address);
      if (is_new) dial(entry->second);
    }
  }

  void dial(Replica& replica) {
    Party party;
    party.signal = [this, &replica](SessionId, const wire::Signal& message) {
      if (const auto* standing = std::get_if<wire::StandingT>(&message)) {
        return on_standing(replica, *standing);
      }
      const auto* seen = std::get_if<wire::EpochSeenT>(&message);
      if (seen == nullptr) throw wire::Malformed("a signal out of turn");
      if (on_higher_epoch) on_higher_epoch(seen->epoch);
    };
    party.frame = [this, &replica](SessionId id, const Frame& frame) {
      if (&replica != followed_) throw wire::Malformed("a frame before its session had begun");
      if (const auto handlers = handlers_; handlers->frame) handlers->frame(id, frame);
    };
    party.ended = [this, &replica](SessionId, const Ending& ending) { on_ended(replica, ending); };
    replica.session =
        switchboard_.dial(replica.address, channel_, /*watching=*/true, std::move(party));
  }

  void on_standing(Replica& replica, const wire::StandingT& standing) {
    replica.standing = standing;
    replica.failed_handshakes = 0;
    replica.refuses = false;
    highest_epoch_ = std::max(highest_epoch_, standing.epoch);
    update_replicas();
    choose();
  }

  void on_ended(Replica& replica, const Ending& ending) {
    const SessionId id = std::exchange(replica.session, 0);
    replica.failing = !replica.standing;
    if (replica.standing) replica.last_up = Clock::now();
    replica.standing.reset();
    replica.epoch_reported = 0;
    replica.problem = ending.reason;
    const Duration absence = Clock::now() - replica.last_up;
    // A peer that is killed in mid-handshake looks like one with another key, but only once.
    replica.failed_handshakes =
        ending.cause == Ending::Cause::no_handshake ? replica.failed_handshakes + 1 : 0;
    replica.refuses =
        ending.cause == Ending::Cause::refused || (replica.failed_handshakes >= 3 && absence > 1s);
    replica.redial.after(replica.refuses ? 1s : std::clamp<Duration>(absence / 8, 1ms, 200ms));

    const bool was_followed = &replica == followed_;
    if (was_followed) followed_ = nullptr;
    update_replicas();
    choose_timer_.after({});
    if (!was_followed) return;
    look_up_names();
    if (const auto handlers = handlers_; handlers->down) handlers->down(id, ending.reason);
  }

  void choose() {
    Replica* best = nullptr;
    for (auto& [address, replica] : replicas_) {
      if (!replica.standing) continue;
      if (replica.standing->epoch < highest_epoch_) {
        report_epoch(replica);
      } else if (replica.role() > (best != nullptr ? best->role() : Role::standby)) {
        best = &replica;
      }
    }
    if (followed_ != nullptr) {
      if (best == nullptr || followed_->standing->epoch < highest_epoch_ ||
          followed_->role() < best->role()) {
        switchboard_.end(followed_->session, {Ending::Cause::closed, "the leader has changed"});
      }
    } else if (best != nullptr && best->role() == Role::relay && answer_due() > Clock::now()) {
      choose_timer_.at(answer_due());
    } else if (best != nullptr) {
      followed_ = best;
      switchboard_.signal(best->session, wire::FollowT{});
      if (const auto handlers = handlers_; handlers->up) handlers->up(best->session);
    }
  }

  /// Until when a replica that is just being dialled may yet turn out to be the leader. Taking a
  /// relay meanwhile would open two sessions with that leader, which would displace each other.
  Time answer_due() const {
    Time due;
    for (const auto& [address, replica] : replicas_) {
      if (!replica.standing && !replica.failing) due = std::max(due, replica.last_up + 500ms);
    }
    return due;
  }

  void report_epoch(Replica& replica) {
    if (std::exchange(replica.epoch_reported, highest_epoch_) == highest_epoch_) return;
    switchboard_.signal(replica.session, wire::EpochSeenT{.epoch = highest_epoch_});
  }

  Switchboard& switchboard_;
  Channel channel_;
  /// Shared, and always called last, since a handler may destroy the link.
  std::shared_ptr<const SessionHandlers> handlers_;
  std::list<Source> sources_;
  std::map<std::string, Replica> replicas_;
  Replica* followed_ = nullptr;
  Epoch highest_epoch_ = 0;
  Timer lookup_timer_;
  Timer choose_timer_{switchboard_.loop(), [this] { choose(); }};
};

LeaderLink::LeaderLink(Network& network, std::string_view addresses, Channel channel,
                       SessionHandlers handlers)
    : follower_(std::make_unique<Follower>(*network.switchboard_, Address::parse_list(addresses),
                                           channel, std::move(handlers))) {}

LeaderLink::~LeaderLink() = default;

SessionId LeaderLink::session() const { return follower_->session(); }
std::string LeaderLink::address() const { return follower_->address(); }
Epoch LeaderLink::epoch() const { return follower_->epoch(); }
std::string LeaderLink::problem() const { return follower_->problem(); }
bool LeaderLink::refused() const { return follower_->refused(); }

void LeaderLink::on_higher_epoch(std::function<void(Epoch)> callback) {
  follower_->on_higher_epoch = std::move(callback);
}

}  // namespace relight::bus
