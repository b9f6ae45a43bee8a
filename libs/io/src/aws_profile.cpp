#include "aws_profile.hpp"

#include <sstream>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim_all.hpp>
#include <fmt/core.h>
#include <unistd.h>

#include "relight/core/aws_variables.hpp"
#include "relight/core/error.hpp"
#include "relight/core/file.hpp"

namespace relight::io::aws {
namespace {

constexpr const char* config_variable = "AWS_CONFIG_FILE";
constexpr const char* keys_variable = "AWS_SHARED_CREDENTIALS_FILE";

std::string chosen_name() {
  const std::string name = own_setting("AWS_PROFILE");
  return name.empty() ? "default" : name;
}

/// The file that `variable` names, or else `name` in ~/.aws. Empty if there is none to read.
std::string read_aws_file(const char* variable, const char* name) {
  std::string path = own_setting(variable);
  if (path.empty()) path = fmt::format("~/.aws/{}", name);
  if (path.starts_with("~/")) {
    const std::string home = own_setting("HOME");
    if (home.empty()) return {};
    path = home + path.substr(1);
  }
  std::string text = access(path.c_str(), R_OK) == 0 ? read_file(path) : "";
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

/// A comment starts its line, or follows a blank.
std::string without_comment(const std::string& line) {
  for (std::size_t at = 0; (at = line.find_first_of("#;", at)) != std::string::npos; ++at) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return line.substr(0, at);
  }
  return line;
}

}  // namespace

Profile Profile::own() {
  return has_redirected_aws_requests() ? parse("default", "", "") : named(chosen_name());
}

Profile Profile::named(const std::string& name) {
  const bool own_config = is_applications_aws_file(config_variable);
  const bool own_keys = is_applications_aws_file(keys_variable);
  const std::string config = read_aws_file(config_variable, "config");
  const std::string keys = read_aws_file(keys_variable, "credentials");
  if (own_config || own_keys) {
    // Where the application's files name an endpoint, nothing comes from the executor's.
    const auto in_own_files = [&](const std::string& profile) {
      return parse(profile, own_config ? config : "", own_keys ? keys : "");
    };
    const Profile chosen = in_own_files(chosen_name());
    if (!chosen.endpoint("s3").empty() || !chosen.endpoint("sts").empty()) {
      Profile profile = in_own_files(name);
      // A token file is on the executor's machine, so it is the executor's whoever names it.
      profile.settings_.erase("web_identity_token_file");
      return profile;
    }
  }
  return parse(name, config, keys);
}

Profile Profile::parse(const std::string& name, const std::string& config,
                       const std::string& keys) {
  Profile profile;
  profile.name_ = name;
  if (name == "default") profile.exists_ = profile.read_section(config, name);
  profile.exists_ |= profile.read_section(config, "profile " + name);
  profile.exists_ |= profile.read_section(keys, name);
  if (const std::string services = profile.get("services"); !services.empty()) {
    profile.read_section(config, "services " + services);
  }
  return profile;
}

bool Profile::read_section(const std::string& text, const std::string& section) {
  const std::locale& plain = std::locale::classic();
  bool found = false;
  bool inside = false;
  std::string outer;
  std::istringstream lines(text);
  for (std::string whole; std::getline(lines, whole);) {
    const std::string line = boost::trim_copy(without_comment(whole), plain);
    if (line.starts_with('[')) {
      inside = boost::trim_all_copy(line.substr(1, line.find(']') - 1), plain) == section;
      found |= inside;
      outer.clear();
    }
    const std::size_t equals = line.find('=');
    if (!inside || line.starts_with('[') || equals == std::string::npos) continue;
    const std::string name =
        boost::to_lower_copy(boost::trim_copy(line.substr(0, equals), plain), plain);
    const std::string value = boost::trim_copy(line.substr(equals + 1), plain);
    if (!outer.empty() && whole[0] != line[0]) {
      settings_[outer + name] = value;
    } else {
      settings_[name] = value;
      outer = value.empty() && !name.starts_with("aws_") ? name + "." : std::string();
    }
  }
  return found;
}

std::string Profile::get(const std::string& setting) const {
  const auto found = settings_.find(setting);
  return found == settings_.end() ? std::string() : found->second;
}

std::string Profile::endpoint(const std::string& service) const {
  const std::string own = get(service + ".endpoint_url");
  return own.empty() ? get("endpoint_url") : own;
}

Credentials Profile::keys() const {
  Credentials keys{get("aws_access_key_id"), get("aws_secret_access_key"),
                   get("aws_session_token")};
  if (keys.key_id.empty() != keys.secret.empty()) {
    throw Error(fmt::format(
        "the AWS profile '{}' needs both aws_access_key_id and aws_secret_access_key, or neither",
        name_));
  }
  return keys;
}

}  // namespace relight::io::aws
