#include "web/site.hpp"

#include <array>
#include <string_view>

#include <sodium.h>

#include "relight/core/error.hpp"

namespace relight::planner::web {
namespace {

struct PageFile {
  std::string_view name;
  std::string_view content;
};
constexpr PageFile page_files[] = {
#include "page_files.inc"
};

const char* content_type(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  return "text/javascript; charset=utf-8";
}

bool has_token(const metrics::Request& request, const std::string& token) {
  const std::string expected = "Bearer " + token;
  const auto given = request.headers.find("authorization");
  return given != request.headers.end() && given->second.size() == expected.size() &&
         sodium_memcmp(given->second.data(), expected.data(), expected.size()) == 0;
}

metrics::Response respond_from_api(const metrics::Request& request, const std::string& token,
                                   const AskLeader& ask) {
  if (!has_token(request, token)) {
    return {.status = 401,
            .body = "This needs the cluster's token. Run `relight ui` for a link that has it.\n",
            .headers = {{"WWW-Authenticate", "Bearer"}}};
  }
  try {
    wire::AnswerT answer = ask(request.path);
    if (!answer.error.empty()) return {.status = 404, .body = answer.error + "\n"};
    return {.content_type = "application/json", .body = std::move(answer.json)};
  } catch (const Error& error) {
    return {.status = 503, .body = std::string{error.what()} + "\n"};
  }
}

metrics::Response respond_with_file(const std::string& path) {
  const std::string_view wanted = path == "/" ? "/index.html" : std::string_view{path};
  for (const auto& [name, content] : page_files) {
    if (name == wanted) return {.content_type = content_type(name), .body = std::string{content}};
  }
  return {.status = 404, .body = "not found\n"};
}

}  // namespace

std::string make_token(const std::optional<bus::ClusterKey>& key) {
  const auto secret = (key ? *key : bus::ClusterKey::generate()).bytes;
  std::array<unsigned char, 16> token{};
  static_assert(sizeof secret == crypto_kdf_KEYBYTES);
  crypto_kdf_derive_from_key(token.data(), token.size(), 1, "webtoken", secret.data());
  std::array<char, 2 * sizeof token + 1> text{};
  return sodium_bin2hex(text.data(), text.size(), token.data(), token.size());
}

metrics::Response respond(const metrics::Request& request, const std::string& token,
                          const AskLeader& ask) {
  metrics::Response response = request.path.starts_with("/api/")
                                   ? respond_from_api(request, token, ask)
                                   : respond_with_file(request.path);
  response.headers["Content-Security-Policy"] =
      "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
  response.headers["X-Content-Type-Options"] = "nosniff";
  response.headers["Cache-Control"] = "no-store";
  return response;
}

}  // namespace relight::planner::web
