#include "http.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <memory>
#include <mutex>
#include <vector>

#include <boost/algorithm/string/case_conv.hpp>
#include <curl/curl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "relight/core/error.hpp"
#include "relight/core/shared_library.hpp"
#include "relight/core/units.hpp"

namespace relight::io {
namespace {

constexpr std::size_t max_response_bytes = 64 * MiB;
constexpr const char* system_certificates = "/etc/ssl/certs/ca-certificates.crt";

struct Curl {
  Curl() { curl_global_init(CURL_GLOBAL_DEFAULT); }

  SharedLibrary library{"libcurl.so.4", "S3 paths"};
  RELIGHT_IMPORT(curl_global_init);
  RELIGHT_IMPORT(curl_easy_init);
  RELIGHT_IMPORT(curl_easy_cleanup);
  RELIGHT_IMPORT(curl_easy_reset);
  RELIGHT_IMPORT(curl_easy_setopt);
  RELIGHT_IMPORT(curl_easy_perform);
  RELIGHT_IMPORT(curl_easy_getinfo);
  RELIGHT_IMPORT(curl_easy_strerror);
  RELIGHT_IMPORT(curl_slist_append);
  RELIGHT_IMPORT(curl_slist_free_all);
};

/// Keeps libcurl's handles, each with its open connection, between the requests of any thread.
class Connections {
 public:
  explicit Connections(const Curl& curl) : curl_(curl) {}

  CURL* take() {
    const std::scoped_lock lock(mutex_);
    // A forked child must neither use nor close its parent's connections.
    if (const pid_t process = getpid(); process != std::exchange(owner_, process)) idle_.clear();
    if (idle_.empty()) return curl_.curl_easy_init();
    CURL* handle = idle_.back();
    idle_.pop_back();
    return handle;
  }

  void give_back(CURL* handle) {
    curl_.curl_easy_reset(handle);
    const std::scoped_lock lock(mutex_);
    if (idle_.size() == max_idle) return curl_.curl_easy_cleanup(handle);
    idle_.push_back(handle);
  }

 private:
  static constexpr std::size_t max_idle = 48;

  const Curl& curl_;
  std::mutex mutex_;
  pid_t owner_ = 0;
  std::vector<CURL*> idle_;
};

std::size_t on_body(char* data, std::size_t, std::size_t size, HttpResponse* response) {
  if (response->body.size() + size > max_response_bytes) return 0;
  if (response->body.empty()) {
    const std::string& length = response->headers["content-length"];
    std::size_t expected = 0;
    std::from_chars(length.data(), length.data() + length.size(), expected);
    response->body.reserve(std::min(expected, max_response_bytes));
  }
  response->body.append(data, size);
  return size;
}

std::size_t on_header(char* data, std::size_t, std::size_t size, HttpResponse* response) {
  const std::string_view line(data, size);
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) return size;
  const auto name =
      boost::to_lower_copy(std::string(line.substr(0, colon)), std::locale::classic());
  const std::string_view value = line.substr(0, line.find_last_not_of(" \r\n") + 1);
  response->headers[name] =
      value.substr(std::min(value.find_first_not_of(' ', colon + 1), value.size()));
  return size;
}

}  // namespace

HttpResponse send_http(const HttpRequest& request) {
  static const Curl curl;
  // It is never destroyed, since OpenSSL may have shut down by then.
  static Connections& connections = *new Connections(curl);
  const auto give_back = [](CURL* used) { connections.give_back(used); };
  const std::unique_ptr<CURL, decltype(give_back)> handle(connections.take());
  if (!handle) throw Error("cannot start libcurl");
  const auto set = [&](CURLoption option, auto value) {
    curl.curl_easy_setopt(handle.get(), option, value);
  };

  // A name with no value removes a header that curl would add.
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl.curl_slist_append(nullptr, "Expect:"), curl.curl_slist_free_all);
  if (!request.headers.contains("content-type"))
    curl.curl_slist_append(headers.get(), "Content-Type:");
  for (const auto& [name, value] : request.headers) {
    curl.curl_slist_append(headers.get(), fmt::format("{}: {}", name, value).c_str());
  }

  HttpResponse response;
  std::array<char, CURL_ERROR_SIZE> problem{};
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_NOBODY, request.method == "HEAD" ? 1L : 0L);
  if (request.method == "PUT" || request.method == "POST") {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  set(CURLOPT_HTTPHEADER, headers.get());
  if (!request.certificates.empty()) set(CURLOPT_CAINFO, request.certificates.c_str());
  // A libcurl that came with the program, as with Arrow, looks where it was installed.
  else if (access(system_certificates, R_OK) == 0)
    set(CURLOPT_CAINFO, system_certificates);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_BUFFERSIZE, static_cast<long>(256 * KiB));
  set(CURLOPT_CONNECTTIMEOUT, 5L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  // A server is silent while it copies an object or joins its parts.
  set(CURLOPT_LOW_SPEED_TIME, request.method == "GET" || request.method == "HEAD" ? 20L : 300L);
  set(CURLOPT_ERRORBUFFER, problem.data());
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, &response);
  set(CURLOPT_HEADERFUNCTION, on_header);
  set(CURLOPT_HEADERDATA, &response);

  if (const CURLcode code = curl.curl_easy_perform(handle.get()); code == CURLE_OK) {
    curl.curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &response.status);
  } else {
    response.body = problem[0] != 0 ? problem.data() : curl.curl_easy_strerror(code);
  }
  return response;
}

std::string percent_encode(std::string_view text, bool keep_slashes) {
  std::string encoded;
  for (const unsigned char byte : text) {
    const bool plain = (byte < 0x80 && std::isalnum(byte) != 0) || byte == '-' || byte == '_' ||
                       byte == '.' || byte == '~' || (keep_slashes && byte == '/');
    encoded += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = text[at] == '+' ? ' ' : text[at];
    if (byte == '%' && at + 2 < text.size()) {
      std::from_chars(&text[at + 1], &text[at + 1] + 2, byte, 16);
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

}  // namespace relight::io
