#include "admin.hpp"

#include <cstdlib>

namespace relight::planner {
namespace {

wire::StatusReplyT status(const Planner& planner, const state::Lease& lease) {
  wire::StatusReplyT reply;
  for (const state::Member& member : lease.members()) {
    reply.services.push_back({.role = member.role,
                              .id = std::strtoull(member.id.c_str(), nullptr, 16),
                              .host = member.host,
                              .pid = member.pid,
                              .address = member.address,
                              .http_address = member.http,
                              .leader = member.leader});
  }
  reply.executors = planner.executors();
  return reply;
}

}  // namespace

wire::Admin answer(const wire::Admin& request, Planner& planner, const state::Lease& lease) {
  if (std::holds_alternative<wire::StatusRequestT>(request)) return status(planner, lease);
  throw wire::Malformed("not a request that the planner knows");
}

}  // namespace relight::planner
