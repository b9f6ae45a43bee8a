#pragma once

#include <map>
#include <string>
#include <string_view>

namespace relight::io {

/// Names are in lower case.
using HttpHeaders = std::map<std::string, std::string>;

struct HttpRequest {
  std::string method;
  std::string url;
  HttpHeaders headers;
  std::string_view body;
  /// A file of trusted certificates; empty for the system's.
  std::string certificates;
};

struct HttpResponse {
  /// Zero if no whole answer came; `body` then says why.
  long status = 0;
  HttpHeaders headers;
  std::string body;

  bool ok() const { return status / 100 == 2; }
};

/// One attempt, on a connection that the calling thread keeps open. Redirects are not followed.
/// libcurl is loaded by the first call: linking it and the thirty libraries behind it would slow
/// the start of every process, and ship them with every program.
HttpResponse send_http(const HttpRequest& request);

/// As RFC 3986 has it, and so as AWS signs it.
std::string percent_encode(std::string_view text, bool keep_slashes = false);
/// As in a form, "+" stands for a space.
std::string percent_decode(std::string_view text);

}  // namespace relight::io
