#pragma once

#include <memory>
#include <string>

#include "relight/bus/session.hpp"
#include "relight/core/flags.hpp"
#include "relight/wire/admin.hpp"

namespace relight::bus {
class Client;
}

namespace relight::cli {

/// Which cluster a subcommand talks to.
struct Target {
  void add_flags(Flags& flags);

  std::string planner;
  std::string key_file;
  Duration connect_timeout = std::chrono::seconds{5};
};

/// Blocking requests to the leading planner. Every failure throws an Error that says why.
class PlannerLink {
 public:
  PlannerLink(const Target& target, bus::Channel channel);
  ~PlannerLink();

  /// Sends one message of the channel's `Message` variant, and returns the `Reply` to it.
  template <class Reply, class Message>
  Reply exchange(Message request) {
    std::vector<Message> requests;
    requests.push_back(std::move(request));
    std::vector<Message> replies = wire::decode<Message>(exchange_frame(wire::encode(requests)));
    Reply* reply = replies.size() == 1 ? std::get_if<Reply>(replies.data()) : nullptr;
    if (reply == nullptr) throw Error("the planner gave an answer of the wrong kind");
    return std::move(*reply);
  }

 private:
  std::string exchange_frame(std::string frame);

  std::unique_ptr<bus::Client> client_;
};

class Admin {
 public:
  explicit Admin(const Target& target) : link_(target, bus::Channel::admin) {}

  template <class Reply>
  Reply ask(wire::Admin request) {
    return link_.exchange<Reply>(std::move(request));
  }

  wire::StatusReplyT status() { return ask<wire::StatusReplyT>(wire::StatusRequestT{}); }

 private:
  PlannerLink link_;
};

}  // namespace relight::cli
