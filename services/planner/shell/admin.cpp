#include "admin.hpp"

#include <cstdlib>

#include "relight/bus/address.hpp"
#include "relight/bus/client.hpp"
#include "web/api.hpp"
#include "web/site.hpp"

namespace relight::planner {
namespace {

constexpr Duration web_timeout = std::chrono::seconds{3};

wire::StatusReplyT status(const Planner& planner, replica::Replica& replica,
                          const std::string& web_token) {
  wire::StatusReplyT reply{.web_token = web_token,
                           .page_address = replica.service().http_address()};
  for (const state::Member& member : replica.lease().members()) {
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

wire::Admin answer(const wire::Admin& request, Planner& planner, replica::Replica& replica,
                   const std::string& web_token) {
  if (const auto* wanted = std::get_if<wire::StatusRequestT>(&request)) {
    if (wanted->open_page) replica.service().open_http();
    return status(planner, replica, web_token);
  }
  try {
    if (const auto* query = std::get_if<wire::QueryT>(&request)) {
      if (query->path == "/api/planners") {
        return wire::AnswerT{.json = web::planners(planner, status(planner, replica, web_token))};
      }
      return wire::AnswerT{.json = web::query(planner, query->path, Clock::now())};
    }
    if (const auto* cancel = std::get_if<wire::CancelJobT>(&request)) {
      return wire::AnswerT{.json = web::cancel(planner, cancel->job, Clock::now())};
    }
  } catch (const Error& error) {
    return wire::AnswerT{.error = error.what()};
  }
  throw wire::Malformed("not a request that the planner knows");
}

void serve_web(replica::Replica& replica, const std::string& web_token) {
  const auto ask = [address = bus::advertised_address(replica.listener().address(),
                                                      replica.settings().advertise),
                    options = replica.network_options()](const std::string& path) {
    bus::Client client{address, bus::Channel::admin, options, web_timeout};
    const std::string request = wire::encode<wire::Admin>({wire::QueryT{.path = path}});
    return std::get<wire::AnswerT>(wire::decode<wire::Admin>(client.request(request)).at(0));
  };
  replica.service().serve(
      [web_token, ask, own = replica.service().http_address()](const metrics::Request& request) {
        metrics::Response response = web::respond(request, web_token, ask);
        // Behind a forwarded port, the page could not tell this replica from the others.
        if (!own.empty() && request.path == "/api/planners" && response.status == 200)
          response.headers["Relight-Replica"] = own;
        return response;
      });
}

}  // namespace relight::planner
