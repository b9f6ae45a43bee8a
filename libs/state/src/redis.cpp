#include "relight/state/redis.hpp"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstring>
#include <set>

#include <fmt/format.h>
#include <hiredis.h>

#include "redis_tls.hpp"
#include "redis_url.hpp"
#include "relight/core/file.hpp"

namespace relight::state {
namespace {

/// Another Sentinel is asked after this time.
constexpr Duration sentinel_timeout = std::chrono::milliseconds{500};

/// How often a connection that is in use asks whether its server is still the master. That delays a
/// command, perhaps the renewal of a lease, so it has less patience.
constexpr Duration master_check_period = std::chrono::seconds{1};
constexpr Duration master_check_timeout = std::chrono::milliseconds{100};

std::atomic<std::uint64_t> commands_sent{0};
std::atomic<std::uint64_t> calls_failed{0};

using OwnedReply = std::unique_ptr<void, decltype(&freeReplyObject)>;

/// The first error among the replies goes to `error`.
Reply copy_reply(const redisReply& raw, std::string& error) {
  Reply reply;
  switch (raw.type) {
    case REDIS_REPLY_INTEGER:
      reply.kind = Reply::Kind::integer;
      reply.integer = raw.integer;
      break;
    case REDIS_REPLY_STATUS:
    case REDIS_REPLY_STRING:
      reply.kind = Reply::Kind::text;
      reply.text.assign(raw.str, raw.len);
      break;
    case REDIS_REPLY_ARRAY:
      reply.kind = Reply::Kind::array;
      reply.elements.reserve(raw.elements);
      for (const redisReply* element : std::span{raw.element, raw.elements}) {
        reply.elements.push_back(copy_reply(*element, error));
      }
      break;
    case REDIS_REPLY_ERROR:
      if (error.empty()) error.assign(raw.str, raw.len);
      break;
    default:
      break;
  }
  return reply;
}

void check_cluster_name(const std::string& name) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (name.empty() || !std::ranges::all_of(name, plain)) {
    throw Error(
        fmt::format("the cluster name '{}' must be letters, digits, '-', '_' or '.'", name));
  }
}

RedisUrl url_of(const RedisSettings& settings) {
  RedisUrl url = parse_redis_url(settings.url);
  check_cluster_name(settings.cluster);
  if (!settings.password_file.empty()) {
    url.password = read_file(settings.password_file);
    url.password.erase(url.password.find_last_not_of("\r\n") + 1);
  }
  return url;
}

std::string name_of(const RedisUrl& url) {
  if (!url.server.host.empty()) return fmt::format("{}:{}", url.server.host, url.server.port);
  return url.sentinels.empty() ? url.socket_path : "the Sentinels' master " + url.master_name;
}

}  // namespace

void RedisSettings::add_flags(Flags& flags) {
  flags.text("redis", url,
             "redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], rediss://..., redis+sentinel://... or "
             "unix:PATH");
  flags.text("redis-password-file", password_file, "A file that holds the password of Redis");
  flags.text("redis-ca-file", ca_file, "The certificates that rediss:// trusts");
  flags.text("cluster", cluster, "The cluster's name, which its keys in Redis carry");
}

std::string RedisSettings::key(std::string_view name) const {
  return fmt::format("relight:{{{}}}:{}", cluster, name);
}

RedisTraffic redis_traffic() { return {commands_sent, calls_failed}; }

class Redis::Connection {
 public:
  Connection(RedisUrl url, Duration timeout, const std::string& ca_file = {})
      : url_(std::move(url)), name_(name_of(url_)), timeout_(timeout) {
    if (url_.tls) start_tls_ = prepare_tls(url_.server.host, ca_file);
  }

  std::vector<Reply> run(std::span<const RedisCommand> commands) {
    if (!context_) connect();
    if (!url_.sentinels.empty() && Clock::now() >= next_master_check_) check_master();
    return exchange(commands);
  }

  void discard_messages() {
    if (!context_) return;
    if (redisBufferRead(context_.get()) != REDIS_OK) fail(context_->errstr);
    for (void* raw = nullptr;; freeReplyObject(raw)) {
      if (redisGetReplyFromReader(context_.get(), &raw) != REDIS_OK) fail(context_->errstr);
      if (raw == nullptr) return;
    }
  }

  void disconnect() { context_.reset(); }
  int descriptor() const { return context_ ? context_->fd : -1; }
  const std::string& name() const { return name_; }

 private:
  /// hiredis cannot use a connection after a failure, so each failure closes it.
  [[noreturn]] void fail(std::string_view cause) {
    const std::string text = fmt::format("Redis at {}: {}", name_, cause);
    context_.reset();
    ++calls_failed;
    throw RedisError(text);
  }

  /// The master's address according to one Sentinel. Only a Sentinel that asks gets the password.
  RedisHost ask_sentinel(const RedisHost& host, Duration timeout) const {
    const RedisCommand question{"SENTINEL", "get-master-addr-by-name", url_.master_name};
    Connection sentinel({.server = host}, std::min(timeout_, timeout));
    std::vector<Reply> address;
    try {
      address = sentinel.run({&question, 1}).front().elements;
    } catch (const RedisError& error) {
      if (url_.password.empty() || std::strstr(error.what(), "NOAUTH") == nullptr) throw;
      sentinel.url_.user = url_.user;
      sentinel.url_.password = url_.password;
      address = sentinel.run({&question, 1}).front().elements;
    }
    if (address.size() != 2) sentinel.fail("this Sentinel knows no master of that name");
    return {address[0].text, std::atoi(address[1].text.c_str())};
  }

  /// Each attempt starts with the next Sentinel, so that one which is out of date holds up only
  /// one.
  void find_master() {
    url_.server = {};
    name_ = name_of(url_);
    std::set<std::string> problems;
    for (std::size_t left = url_.sentinels.size(); left > 0; --left) {
      std::ranges::rotate(url_.sentinels, url_.sentinels.begin() + 1);
      try {
        url_.server = ask_sentinel(url_.sentinels.back(), sentinel_timeout);
        next_master_check_ = Clock::now() + master_check_period;
        name_ = name_of(url_);
        return;
      } catch (const RedisError& error) {
        problems.insert(error.what());
      }
    }
    fail(fmt::format("{}", fmt::join(problems, "; ")));
  }

  /// 1 if the Sentinel names another master than our server, -1 if it names that, and 0 if it does
  /// not answer.
  int vote_to_leave(const RedisHost& sentinel) const try {
    const RedisHost master = ask_sentinel(sentinel, master_check_timeout);
    return master.host == url_.server.host && master.port == url_.server.port ? -1 : 1;
  } catch (const RedisError&) {
    return 0;
  }

  /// A master that the Sentinels cannot reach does not learn that they have replaced it. One
  /// Sentinel is asked each time. It may be out of date, so if it names another master, all vote.
  void check_master() {
    int votes = vote_to_leave(url_.sentinels.front());
    if (votes > 0) {
      for (const RedisHost& other : std::span{url_.sentinels}.subspan(1))
        votes += vote_to_leave(other);
    }
    // That Sentinel stays in front, so the next connection goes where it says.
    if (votes > 0) fail("the Sentinels have named another master");
    std::ranges::rotate(url_.sentinels, url_.sentinels.begin() + 1);
    next_master_check_ = Clock::now() + master_check_period;
  }

  void connect() {
    if (!url_.sentinels.empty()) find_master();
    const timeval timeout{static_cast<time_t>(to_micros(timeout_) / 1'000'000),
                          static_cast<suseconds_t>(to_micros(timeout_) % 1'000'000)};
    const RedisHost& server = url_.server;
    context_.reset(server.host.empty()
                       ? redisConnectUnixWithTimeout(url_.socket_path.c_str(), timeout)
                       : redisConnectWithTimeout(server.host.c_str(), server.port, timeout));
    if (!context_) fail("out of memory");
    if (context_->err != 0 || redisSetTimeout(context_.get(), timeout) != REDIS_OK) {
      fail(context_->errstr);
    }
    if (const std::string problem = start_tls_ ? start_tls_(*context_) : ""; !problem.empty()) {
      fail(problem);
    }

    std::vector<RedisCommand> greeting;
    if (!url_.user.empty()) {
      greeting.push_back({"AUTH", url_.user, url_.password});
    } else if (!url_.password.empty()) {
      greeting.push_back({"AUTH", url_.password});
    }
    if (!url_.database.empty()) greeting.push_back({"SELECT", url_.database});
    if (url_.sentinels.empty()) {
      exchange(greeting);
      return;
    }
    greeting.push_back({"ROLE"});
    const std::vector<Reply> role = exchange(greeting).back().elements;
    if (role.empty() || role.front().text != "master")
      fail("it is not the master yet, or any more");
  }

  std::vector<Reply> exchange(std::span<const RedisCommand> commands) {
    std::vector<const char*> words;
    std::vector<std::size_t> sizes;
    for (const RedisCommand& command : commands) {
      words.clear();
      sizes.clear();
      for (const std::string_view word : command) {
        words.push_back(word.empty() ? "" : word.data());
        sizes.push_back(word.size());
      }
      if (redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(),
                                 sizes.data()) != REDIS_OK) {
        fail(context_->errstr);
      }
    }
    commands_sent += commands.size();

    std::vector<Reply> replies;
    std::string error;
    while (replies.size() < commands.size()) {
      void* raw = nullptr;
      if (redisGetReply(context_.get(), &raw) != REDIS_OK) {
        fail(context_->err == REDIS_ERR_IO && errno == EAGAIN ? "no answer in time"
                                                              : context_->errstr);
      }
      const OwnedReply owned{raw, freeReplyObject};
      replies.push_back(copy_reply(*static_cast<redisReply*>(raw), error));
      if (!error.empty()) fail(error);
    }
    return replies;
  }

  RedisUrl url_;
  std::string name_;
  Duration timeout_;
  Time next_master_check_;
  StartTls start_tls_;
  std::unique_ptr<redisContext, decltype(&redisFree)> context_{nullptr, redisFree};
};

Redis::Redis(const RedisSettings& settings, Duration timeout)
    : connection_(std::make_unique<Connection>(url_of(settings), timeout, settings.ca_file)) {}

Redis::~Redis() = default;

Reply Redis::call(const RedisCommand& command) {
  return std::move(connection_->run({&command, 1}).front());
}

std::vector<Reply> Redis::pipeline(std::span<const RedisCommand> commands) {
  return connection_->run(commands);
}

std::vector<std::string> Redis::keys(std::string_view prefix) {
  std::string pattern;
  for (const char c : prefix) pattern += {'\\', c};
  pattern += '*';

  std::vector<std::string> found;
  std::string cursor = "0";
  do {
    Reply page = call({"SCAN", cursor, "MATCH", pattern, "COUNT", "1000"});
    cursor = page.elements.at(0).text;
    for (Reply& key : page.elements.at(1).elements) found.push_back(std::move(key.text));
  } while (cursor != "0");
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

void Redis::discard_messages() { connection_->discard_messages(); }
void Redis::disconnect() { connection_->disconnect(); }
int Redis::descriptor() const { return connection_->descriptor(); }
const std::string& Redis::name() const { return connection_->name(); }

}  // namespace relight::state
