#pragma once

#include <string>
#include <string_view>

#include "planner/planner.hpp"
#include "relight/wire/admin.hpp"

/// The JSON API behind the web page and the command. docs/web-api.md describes the answers.
namespace relight::planner::web {

/// The JSON at a path such as "/api/jobs". Throws an Error that says why if there is none.
std::string query(Planner& planner, std::string_view path, Time now);

/// The JSON at "/api/planners", which the core knows nothing of.
std::string planners(const Planner& planner, const wire::StatusReplyT& status);

/// Cancels the job that a user's text names, and returns it as JSON. Throws as query() does.
std::string cancel(Planner& planner, std::string_view job, Time now);

}  // namespace relight::planner::web
