#include "admin.hpp"

#include "relight/bus/client.hpp"

namespace relight::cli {

void Target::add_flags(Flags& flags) {
  flags.text("planner", planner, "HOST:PORT of any planner replica, or several with commas");
  flags.text("key-file", key_file, "The file that holds the cluster's key");
  flags.duration("connect-timeout", connect_timeout, "How long to wait for the planner");
}

PlannerLink::PlannerLink(const Target& target, bus::Channel channel) {
  if (target.planner.empty()) {
    throw Error(
        "no cluster is named: set RELIGHT_PLANNER and RELIGHT_KEY_FILE, or source the `env` file "
        "that `relight up` wrote");
  }
  client_ = std::make_unique<bus::Client>(
      target.planner, channel,
      bus::NetworkOptions{.key = bus::ClusterKey::from_file(target.key_file)},
      target.connect_timeout);
}

PlannerLink::~PlannerLink() = default;

std::string PlannerLink::exchange_frame(std::string frame) {
  return client_->request(std::move(frame));
}

}  // namespace relight::cli
