#pragma once

#include "planner/planner.hpp"
#include "relight/state/lease.hpp"
#include "relight/wire/admin.hpp"

namespace relight::planner {

/// The reply to one request of the command. Throws wire::Malformed if it is no request.
wire::Admin answer(const wire::Admin& request, Planner& planner, const state::Lease& lease);

}  // namespace relight::planner
