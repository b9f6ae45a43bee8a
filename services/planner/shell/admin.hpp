#pragma once

#include "planner/planner.hpp"
#include "relight/replica/replica.hpp"
#include "relight/wire/admin.hpp"

namespace relight::planner {

/// The reply to one request of the command. Throws wire::Malformed for any other message.
wire::Admin answer(const wire::Admin& request, Planner& planner, replica::Replica& replica,
                   const std::string& web_token);

/// Serves the web page and its API. Each query is sent over the admin channel, like the command's,
/// so that a standby passes it on to the leader.
void serve_web(replica::Replica& replica, const std::string& web_token);

}  // namespace relight::planner
