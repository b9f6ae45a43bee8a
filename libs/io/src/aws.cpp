#include "aws.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <thread>

#include <fmt/format.h>
#include <sodium.h>

#include "relight/core/error.hpp"
#include "relight/core/file.hpp"
#include "relight/core/ids.hpp"
#include "relight/core/units.hpp"

namespace relight::io::aws {
namespace {

using namespace std::chrono_literals;

struct Credentials {
  std::string key_id;
  std::string secret;
  std::string token;
};

/// A secret that was mounted from a file often ends in a line break.
std::string first_line(const std::string& text) {
  return text.substr(0, text.find_first_of("\r\n"));
}

std::string blank(std::string text, std::initializer_list<std::string_view> secrets) {
  constexpr std::string_view mask = "***";
  for (const std::string_view secret : secrets) {
    if (secret.empty()) continue;
    for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += mask.size()) {
      text.replace(at, secret.size(), mask);
    }
  }
  return text;
}

std::string describe_response(const HttpResponse& response) {
  if (response.status == 0) return response.body;
  const std::string code = xml_text(response.body, "Code");
  if (code.empty()) return fmt::format("HTTP status {}", response.status);
  return fmt::format("{} (HTTP status {}): {}", code, response.status,
                     xml_text(response.body, "Message"));
}

/// Trades a pod's token for keys, and again when half their life has passed.
class WebIdentity {
 public:
  Credentials credentials(const std::string& token_file) {
    const std::scoped_lock lock(mutex_);
    if (std::time(nullptr) >= renew_at_) renew(first_line(read_file(token_file)));
    return credentials_;
  }

  Credentials last() {
    const std::scoped_lock lock(mutex_);
    return credentials_;
  }

 private:
  void renew(const std::string& token) {
    const std::string role = setting("AWS_ROLE_ARN");
    const std::string session = setting("AWS_ROLE_SESSION_NAME");
    std::string endpoint = custom_endpoint("AWS_ENDPOINT_URL_STS");
    if (endpoint.empty()) endpoint = fmt::format("https://sts.{}.amazonaws.com", default_region());
    const std::string form = fmt::format(
        "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}"
        "&WebIdentityToken={}",
        percent_encode(role), percent_encode(session.empty() ? "relight" : session),
        percent_encode(token));
    const HttpResponse response = send_with_retries([&] {
      return HttpRequest{
          "POST", endpoint + "/", {{"content-type", "application/x-www-form-urlencoded"}}, form};
    });
    credentials_ = {xml_text(response.body, "AccessKeyId"),
                    xml_text(response.body, "SecretAccessKey"),
                    xml_text(response.body, "SessionToken")};
    if (!response.ok() || credentials_.secret.empty()) {
      throw Error(fmt::format("cannot assume role '{}' with the web identity token: {}", role,
                              blank(describe_response(response), {token})));
    }
    std::tm expiry{};
    strptime(xml_text(response.body, "Expiration").c_str(), "%Y-%m-%dT%H:%M:%S", &expiry);
    renew_at_ = (std::time(nullptr) + timegm(&expiry)) / 2;
  }

  std::mutex mutex_;
  Credentials credentials_;
  std::time_t renew_at_ = 0;
};

WebIdentity& web_identity() {
  static WebIdentity identity;
  return identity;
}

Credentials given_keys() {
  return {setting("AWS_ACCESS_KEY_ID"), setting("AWS_SECRET_ACCESS_KEY"),
          setting("AWS_SESSION_TOKEN")};
}

Credentials current_credentials() {
  Credentials keys = given_keys();
  if (keys.key_id.empty() != keys.secret.empty()) {
    throw Error("set both of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  }
  const std::string token_file = setting("AWS_WEB_IDENTITY_TOKEN_FILE");
  return keys.key_id.empty() && !token_file.empty() ? web_identity().credentials(token_file) : keys;
}

using Sha256 = std::array<unsigned char, crypto_hash_sha256_BYTES>;

const unsigned char* unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

Sha256 hmac(const unsigned char* key, std::size_t key_size, std::string_view text) {
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, key, key_size);
  crypto_auth_hmacsha256_update(&state, unsigned_bytes(text), text.size());
  Sha256 code;
  crypto_auth_hmacsha256_final(&state, code.data());
  return code;
}

bool is_passing_failure(const HttpResponse& response) {
  const long status = response.status;
  return status == 0 || status == 200 || status == 408 || status == 429 ||
         (status >= 500 && status != 501) || xml_text(response.body, "Code") == "RequestTimeout";
}

}  // namespace

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : first_line(value);
}

std::string default_region() {
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (std::string region = setting(name); !region.empty()) return region;
  }
  return "us-east-1";
}

std::string custom_endpoint(const char* variable) {
  for (const char* name : {variable, "AWS_ENDPOINT_URL"}) {
    std::string url = setting(name);
    if (url.empty()) continue;
    while (url.ends_with('/')) url.pop_back();
    if (url.starts_with("http://") || url.starts_with("https://")) return url;
    throw Error(fmt::format("{} must start with http:// or https://", name));
  }
  return "";
}

// Signing here keeps requests the same whichever release of libcurl is loaded.
void sign(HttpRequest& request, const std::string& region) {
  const Credentials keys = current_credentials();
  if (keys.key_id.empty()) return;
  const std::string_view url = std::string_view(request.url).substr(request.url.find("://") + 3);
  const std::size_t path = url.find('/');
  const std::size_t query = std::min(url.find('?'), url.size());

  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::string time(sizeof "20250101T000000Z", '\0');
  time.resize(std::strftime(time.data(), time.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts)));
  const std::string day = time.substr(0, 8);

  constexpr std::string_view payload = "UNSIGNED-PAYLOAD";
  request.headers["host"] = url.substr(0, path);
  request.headers["x-amz-content-sha256"] = payload;
  request.headers["x-amz-date"] = time;
  if (!keys.token.empty()) request.headers["x-amz-security-token"] = keys.token;
  std::string names;
  std::string lines;
  for (const auto& [name, value] : request.headers) {
    names += (names.empty() ? "" : ";") + name;
    lines += fmt::format("{}:{}\n", name, value);
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, url.substr(path, query - path),
                  url.substr(std::min(query + 1, url.size())), lines, names, payload);
  Sha256 digest;
  crypto_hash_sha256(digest.data(), unsigned_bytes(canonical), canonical.size());

  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  const std::string statement =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{:02x}", time, scope, fmt::join(digest, ""));
  const std::string seed = "AWS4" + keys.secret;
  Sha256 code = hmac(unsigned_bytes(seed), seed.size(), day);
  for (const std::string_view text :
       std::array<std::string_view, 4>{region, "s3", "aws4_request", statement}) {
    code = hmac(code.data(), code.size(), text);
  }
  request.headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={:02x}",
                  keys.key_id, scope, names, fmt::join(code, ""));
}

HttpResponse send_with_retries(const std::function<HttpRequest()>& make) {
  int attempts = 7;
  const std::string given = setting("AWS_MAX_ATTEMPTS");
  std::from_chars(given.data(), given.data() + given.size(), attempts);
  for (Duration pause = 100ms;; pause = std::min<Duration>(2 * pause, 10s)) {
    HttpRequest request = make();
    request.certificates = setting("AWS_CA_BUNDLE");
    HttpResponse response = send_http(request);
    if (succeeded(response, request.method) || !is_passing_failure(response) || --attempts <= 0) {
      return response;
    }
    std::this_thread::sleep_for(pause / 2 + Duration(random_id() % (pause / 2).count()));
  }
}

bool succeeded(const HttpResponse& response, std::string_view method) {
  return response.ok() && (method == "GET" || xml_elements(response.body, "Error").empty());
}

std::string describe_failure(const HttpResponse& response) {
  std::string text = describe_response(response);
  bool anonymous = true;
  for (const Credentials& keys : {given_keys(), web_identity().last()}) {
    text = blank(std::move(text), {keys.token, keys.secret, keys.key_id});
    anonymous &= keys.key_id.empty();
  }
  return anonymous && response.status == 403 ? text + " (this process has no AWS_* credentials)"
                                             : text;
}

std::vector<std::string_view> xml_elements(std::string_view xml, std::string_view name) {
  const std::string open = fmt::format("<{}>", name);
  const std::string close = fmt::format("</{}>", name);
  std::vector<std::string_view> found;
  for (std::size_t start = 0; (start = xml.find(open)) != std::string_view::npos;) {
    xml.remove_prefix(start + open.size());
    found.push_back(xml.substr(0, xml.find(close)));
    xml.remove_prefix(found.back().size());
  }
  return found;
}

std::string xml_text(std::string_view xml, std::string_view name) {
  static constexpr std::pair<std::string_view, char> entities[] = {
      {"&amp;", '&'}, {"&lt;", '<'},    {"&gt;", '>'},  {"&quot;", '"'},
      {"&#34;", '"'}, {"&apos;", '\''}, {"&#39;", '\''}};
  const std::vector<std::string_view> found = xml_elements(xml, name);
  std::string text;
  for (std::string_view rest = found.empty() ? "" : found[0]; !rest.empty();) {
    const auto* entity = std::ranges::find_if(
        entities, [&](const auto& known) { return rest.starts_with(known.first); });
    const bool plain = entity == std::end(entities);
    text += plain ? rest[0] : entity->second;
    rest.remove_prefix(plain ? 1 : entity->first.size());
  }
  return text;
}

}  // namespace relight::io::aws
