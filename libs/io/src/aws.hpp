#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "http.hpp"

/// What all of AWS's services share. Settings come from this process's own AWS_* variables, so no
/// credential ever travels through the cluster.
namespace relight::io::aws {

/// Empty if it is not set.
std::string setting(const char* name);
std::string default_region();
/// From `variable` or AWS_ENDPOINT_URL, with a scheme and no slash at the end. Empty for AWS's own.
std::string custom_endpoint(const char* variable);

/// Adds Signature Version 4 headers for S3, unless there are no credentials. The request's URL must
/// be in canonical form: encoded, with its parameters sorted.
void sign(HttpRequest& request, const std::string& region);

/// Sends what `make` gives until the answer is not a passing failure, backing off in between.
HttpResponse send_with_retries(const std::function<HttpRequest()>& make);

/// Whether it is a success. Some failures come as status 200 with an error for a body.
bool succeeded(const HttpResponse& response, std::string_view method);
/// The status, code and message of a failure, with any credential blanked.
std::string describe_failure(const HttpResponse& response);

/// The raw content of each element of this name. AWS's answers have no attributes below the root.
std::vector<std::string_view> xml_elements(std::string_view xml, std::string_view name);
/// The text of the first; empty if there is none.
std::string xml_text(std::string_view xml, std::string_view name);

}  // namespace relight::io::aws
