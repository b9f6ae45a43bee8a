#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Keeps an executor's AWS credentials away from endpoints that an application names. Workers and
/// detached drivers inherit the executor's variables, and the application can set its own on top.
namespace relight {

/// Call this on the environment of a worker or a detached driver before starting it. `environment`
/// holds this process's variables overridden by `from_application`, all as "NAME=value".
///
/// If the application redirects AWS requests or brings credentials of its own, the inherited
/// credentials are removed, so that no library in that process can use them. A marker variable is
/// added for the functions below.
void protect_executor_credentials(std::vector<std::string>& environment,
                                  std::span<const std::string> from_application);

/// Whether this process is a worker or a detached driver, or was started by one.
bool runs_on_executor();

/// Whether any of this process's AWS credentials were inherited from an executor.
bool has_executor_credentials();

/// Whether this process's variables choose another AWS profile than its executor's do.
bool has_changed_aws_profile();

/// Whether AWS_CONFIG_FILE or AWS_SHARED_CREDENTIALS_FILE names another file than its executor's.
bool is_applications_aws_file(const char* variable);

/// Whether this process has redirected AWS requests since an executor started it, as with setenv().
bool has_redirected_aws_requests();

}  // namespace relight
