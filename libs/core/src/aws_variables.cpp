#include "relight/core/aws_variables.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "relight/core/hash.hpp"
#include "relight/core/process.hpp"

namespace relight {
namespace {

/// Holds digests: one of the executor's routing variables, one of those that choose its profile,
/// and one for each of its credentials and of the variables that name its files of profiles.
constexpr const char* executor_marker = "RELIGHT_EXECUTOR_AWS";
constexpr std::string_view token_file_prefix = "AWS_WEB_IDENTITY_TOKEN_FILE=";
constexpr std::string_view config_file_prefix = "AWS_CONFIG_FILE=";
constexpr std::string_view keys_file_prefix = "AWS_SHARED_CREDENTIALS_FILE=";

bool is_set_to_something(std::string_view variable) {
  return variable.find('=') + 1 < variable.size();
}

bool is_aws_credential(std::string_view variable) {
  constexpr std::array<std::string_view, 6> prefixes{
      "AWS_ACCESS_KEY_ID=",  "AWS_SECRET_ACCESS_KEY=", "AWS_SESSION_TOKEN=",
      "AWS_SECURITY_TOKEN=", "AWS_CONTAINER_",         token_file_prefix};
  return is_set_to_something(variable) &&
         std::ranges::any_of(prefixes, [&](auto prefix) { return variable.starts_with(prefix); });
}

/// A digest of the variables that decide who gets to read a request to AWS.
std::string routing_digest(std::span<const std::string> environment) {
  Digest routing = 0;
  Digest proxies = 0;
  bool plain_http = false;
  for (const std::string& variable : environment) {
    if (!is_set_to_something(variable)) continue;
    const std::string name = variable.substr(0, variable.find('='));
    if (name.starts_with("AWS_ENDPOINT_URL") || name == "AWS_CA_BUNDLE") {
      routing += hash_bytes(variable);
      plain_http |= variable.starts_with(name + "=http://");
    }
    if (name == "http_proxy" || name == "HTTP_PROXY" || name == "all_proxy" ||
        name == "ALL_PROXY") {
      proxies += hash_bytes(variable);
    }
  }
  // A proxy cannot read HTTPS, which it only tunnels.
  return to_hex(plain_http ? routing + proxies : routing);
}

std::string profile_digest(std::span<const std::string> environment) {
  constexpr std::array<std::string_view, 4> prefixes{"HOME=", "AWS_PROFILE=", config_file_prefix,
                                                     keys_file_prefix};
  Digest digest = hash_bytes("profile");
  for (const std::string& variable : environment) {
    for (const auto prefix : prefixes) {
      digest += variable.starts_with(prefix) ? hash_bytes(variable) : 0;
    }
  }
  return to_hex(digest);
}

std::string_view config_file_in(std::span<const std::string> environment) {
  for (const std::string_view variable : environment) {
    if (variable.starts_with(config_file_prefix)) return variable.substr(config_file_prefix.size());
  }
  return {};
}

bool marker_lists(const std::string& digest) {
  const char* marker = std::getenv(executor_marker);
  return marker != nullptr && std::string_view(marker).find(digest) != std::string_view::npos;
}

/// The marker of a process that an executor started stays valid for that process's own children.
std::string marker_for_children(std::span<const std::string> own) {
  if (const char* inherited = std::getenv(executor_marker)) return inherited;
  std::string marker = routing_digest(own) + "," + profile_digest(own);
  for (const std::string& variable : own) {
    const bool names_file =
        variable.starts_with(config_file_prefix) || variable.starts_with(keys_file_prefix);
    if (is_aws_credential(variable) || names_file) marker += "," + to_hex(hash_bytes(variable));
  }
  return marker;
}

}  // namespace

void protect_executor_credentials(std::vector<std::string>& environment,
                                  std::span<const std::string> from_application) {
  const std::vector<std::string> own = current_environment();
  // Another library would follow an endpoint in the application's config file.
  const bool redirected = routing_digest(environment) != routing_digest(own) ||
                          config_file_in(environment) != config_file_in(own);
  const bool replaced = std::ranges::any_of(from_application, is_aws_credential);
  const std::string marker_prefix = std::string(executor_marker) + "=";
  std::erase_if(environment, [&](const std::string& variable) {
    if (variable.starts_with(marker_prefix)) return true;
    // A token file is on the executor's machine, so it is the executor's whoever names it.
    if (redirected && variable.starts_with(token_file_prefix)) return true;
    return (redirected || replaced) && is_aws_credential(variable) &&
           std::ranges::count(from_application, variable) == 0;
  });
  std::vector<std::string> lent = own;
  std::erase_if(lent, [&](const std::string& variable) {
    return is_aws_credential(variable) && std::ranges::count(from_application, variable) > 0;
  });
  environment.push_back(marker_prefix + marker_for_children(lent));
}

bool runs_on_executor() { return std::getenv(executor_marker) != nullptr; }

bool has_executor_credentials() {
  return std::ranges::any_of(current_environment(), [](const std::string& variable) {
    return is_aws_credential(variable) && marker_lists(to_hex(hash_bytes(variable)));
  });
}

bool has_changed_aws_profile() {
  return runs_on_executor() && !marker_lists(profile_digest(current_environment()));
}

bool is_applications_aws_file(const char* variable) {
  const char* path = std::getenv(variable);
  return runs_on_executor() && path != nullptr && *path != '\0' &&
         !marker_lists(to_hex(hash_bytes(std::string(variable) + "=" + path)));
}

bool has_redirected_aws_requests() {
  return runs_on_executor() && !marker_lists(routing_digest(current_environment()));
}

}  // namespace relight
