#pragma once

#include <string>
#include <string_view>

namespace relight::state {

struct RedisUrl {
  /// Either this, or `host` and `port`.
  std::string socket_path;
  std::string host;
  int port = 6379;
  bool tls = false;
  std::string user;
  std::string password;
  std::string database;
};

/// Throws an Error that does not quote the URL, which may hold a password.
RedisUrl parse_redis_url(std::string_view url);

}  // namespace relight::state
