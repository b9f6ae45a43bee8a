#include "s3_access.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <sstream>

#include <fmt/core.h>

#include "aws_profile.hpp"
#include "relight/core/aws_variables.hpp"
#include "relight/core/error.hpp"
#include "relight/io/s3_settings.hpp"

namespace relight::io {
namespace {

/// The settings that apply to this process, which its S3Scopes own.
class ActiveSettings {
 public:
  static ActiveSettings& get() {
    static ActiveSettings active;
    return active;
  }

  std::shared_ptr<const S3Settings> activate(S3Settings settings) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const S3Settings> shared = settings_.lock();
    if (!shared)
      settings_ = shared = std::make_shared<const S3Settings>(std::move(settings));
    else if (*shared != settings) {
      throw Error("contexts that are open at the same time must have the same S3 settings");
    }
    return shared;
  }

  S3Options options_for(const std::string& bucket) {
    const std::scoped_lock lock(mutex_);
    if (const auto settings = settings_.lock()) {
      for (const std::string& name : {bucket, std::string()}) {
        if (settings->contains(name)) return settings->at(name);
      }
    }
    return {};
  }

 private:
  std::mutex mutex_;
  std::weak_ptr<const S3Settings> settings_;
};

/// If `endpoint` is one of AWS's public ones, the region that it names: "" for the global one.
std::optional<std::string> region_of_aws_endpoint(std::string_view endpoint) {
  constexpr std::string_view start = "https://s3";
  constexpr std::string_view end = ".amazonaws.com";
  if (!endpoint.starts_with(start) || !endpoint.ends_with(end)) return std::nullopt;
  const auto middle = endpoint.substr(start.size(), endpoint.size() - start.size() - end.size());
  if (middle.empty()) return "";
  // Regions end in a digit, unlike "s3-accelerate".
  const bool regional = (middle[0] == '.' || middle[0] == '-') && aws::is_label(middle.substr(1)) &&
                        std::isdigit(static_cast<unsigned char>(middle.back())) != 0 &&
                        !middle.starts_with("-fips") && !middle.starts_with("-external");
  return regional ? std::optional(std::string(middle.substr(1))) : std::nullopt;
}

/// AWS's public endpoints count as one, which is "".
std::string server_of(const std::string& endpoint) {
  return region_of_aws_endpoint(endpoint) ? "" : endpoint;
}

void check_options(S3Options& options) {
  if (!options.endpoint.empty()) {
    options.endpoint = aws::checked_endpoint(options.endpoint, "the S3 endpoint");
  }
  if (!options.region.empty()) aws::check_region(options.region, "the S3 region");
  if (options.access_key.empty() != options.secret_key.empty() ||
      (options.access_key.empty() && !options.session_token.empty())) {
    throw Error("S3 credentials need both an access key and a secret key");
  }
  const std::string keys = options.access_key + options.secret_key + options.session_token;
  if (std::ranges::any_of(keys, [](unsigned char byte) { return std::iscntrl(byte) != 0; })) {
    throw Error("an S3 key or session token holds a control character");
  }
}

/// As in Spark, the keys in the driver's variables are the application's when it names an
/// endpoint. They are not if they are an executor's, or if the variables name another endpoint for
/// them. A profile's keys count only if the user chose the profile, or if it names that endpoint.
void add_keys_of_driver(S3Options& options) {
  if (options.endpoint.empty() || !options.access_key.empty() || options.anonymous) return;
  const std::string own_endpoint = aws::own_endpoint("AWS_ENDPOINT_URL_S3");
  if (has_executor_credentials() || !(own_endpoint.empty() || own_endpoint == options.endpoint)) {
    return;
  }
  aws::Credentials keys = aws::keys_in_variables();
  const bool means_profile = !own_endpoint.empty() || !aws::own_setting("AWS_PROFILE").empty();
  if (keys.key_id.empty() && means_profile && !runs_on_executor()) {
    keys = aws::Profile::own().keys();
  }
  options.access_key = std::move(keys.key_id);
  options.secret_key = std::move(keys.secret);
  options.session_token = std::move(keys.token);
}

bool has_numeric_host(std::string_view endpoint) {
  const std::string_view host = endpoint.substr(endpoint.find("://") + 3);
  return host.starts_with('[') ||
         host.substr(0, host.find_first_of(":/")).find_first_not_of("0123456789.") ==
             std::string_view::npos;
}

}  // namespace

S3Scope::S3Scope(S3Settings settings) {
  for (auto& [bucket, options] : settings) {
    check_options(options);
    add_keys_of_driver(options);
  }
  settings_ = ActiveSettings::get().activate(std::move(settings));
}

// The value is a run of percent-encoded fields, each followed by a comma.
std::string S3Scope::worker_variable() const {
  std::string value;
  for (const auto& [bucket, options] : *settings_) {
    const std::string style = !options.path_style ? "" : *options.path_style ? "path" : "host";
    for (const std::string& field :
         {bucket, options.endpoint, options.region, style, options.access_key, options.secret_key,
          options.session_token, std::string(options.anonymous ? "anonymous" : "")}) {
      value += percent_encode(field) + ",";
    }
  }
  return fmt::format("{}={}", s3_settings_variable, value);
}

void adopt_s3_settings() {
  char* value = std::getenv(s3_settings_variable);
  if (value == nullptr) return;
  std::istringstream fields(value);
  std::memset(value, 0, std::strlen(value));  // /proc/self/environ would still show it.
  unsetenv(s3_settings_variable);

  const auto next = [&] {
    std::string field;
    std::getline(fields, field, ',');
    return percent_decode(field);
  };
  S3Settings settings;
  while (fields.peek() != EOF) {
    S3Options& options = settings[next()];
    options.endpoint = next();
    options.region = next();
    if (const std::string style = next(); !style.empty()) options.path_style = style == "path";
    options.access_key = next();
    options.secret_key = next();
    options.session_token = next();
    options.anonymous = !next().empty();
    check_options(options);
  }
  static const auto adopted = ActiveSettings::get().activate(std::move(settings));
}

s3::Access s3::Access::to(const std::string& bucket) {
  const S3Options options = ActiveSettings::get().options_for(bucket);
  const std::string own_endpoint = aws::own_endpoint("AWS_ENDPOINT_URL_S3");
  const std::string& endpoint = options.endpoint.empty() ? own_endpoint : options.endpoint;

  Access access{.endpoint = server_of(endpoint), .region = options.region};
  if (access.region.empty()) access.region = region_of_aws_endpoint(endpoint).value_or("");
  if (access.region.empty()) access.region = aws::own_region();
  const bool on_aws = access.endpoint.empty();
  access.path_style = options.path_style.value_or(!on_aws) || !aws::is_label(bucket) ||
                      (!on_aws && has_numeric_host(endpoint));

  // Outside AWS, a bucket in the host name leads to a host that the application chose.
  const bool is_own_server =
      access.endpoint == server_of(own_endpoint) && (on_aws || access.path_style);
  if (options.anonymous) {
    access.why_anonymous = "the application asked for anonymous access";
  } else if (!options.access_key.empty()) {
    access.credentials = {options.access_key, options.secret_key, options.session_token};
  } else if (!is_own_server || (has_executor_credentials() && has_redirected_aws_requests())) {
    access.why_anonymous =
        "an endpoint that the application names needs the application's own keys, such as "
        "spark.hadoop.fs.s3a.access.key and secret.key";
  } else {
    access.credentials = aws::own_credentials();
    access.why_anonymous = has_redirected_aws_requests()
                               ? "an executor's credentials are not used with an endpoint that the "
                                 "application names; give the application its own keys"
                           : is_applications_aws_file("AWS_CONFIG_FILE")
                               ? "the application's AWS_CONFIG_FILE gives no keys, and an "
                                 "executor's variables are not used with it"
                               : "this process has no AWS_* credentials, and none in ~/.aws";
  }
  return access;
}

std::string s3::Access::url_of(const std::string& bucket) const {
  std::string url =
      endpoint.empty() ? fmt::format("https://s3.{}.amazonaws.com", region) : endpoint;
  return path_style ? url + "/" + percent_encode(bucket)
                    : url.insert(url.find("://") + 3, bucket + ".");
}

}  // namespace relight::io
