#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "relight/core/flags.hpp"
#include "relight/core/units.hpp"
#include "relight/metrics/registry.hpp"

namespace relight::bus {
class Loop;
}

/// What planner, dispatcher and executor share: logs, signals, and the HTTP endpoint.
namespace relight::metrics {

struct ServiceSettings {
  void add_flags(Flags& flags);

  /// HOST:PORT, where port 0 picks a free one; "off"; or "on-request", for open_http().
  std::string http = "127.0.0.1:0";
  std::string log_level = "info";
  std::string log_format = "text";
  Duration stall_time = std::chrono::seconds{30};
  /// If not zero, a descriptor that gets a line, and is closed, when the service is first ready.
  int ready_fd = 0;
};

struct Request {
  /// Decoded, as is `query`.
  std::string path;
  std::map<std::string, std::string> query;
  /// With names in lower case.
  std::map<std::string, std::string> headers;
};

struct Response {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  std::map<std::string, std::string> headers;
};

/// Make one first thing in main, before any thread starts.
class Service {
 public:
  /// Configures the log, ignores SIGPIPE, blocks SIGTERM and SIGINT, and serves /metrics, /healthz
  /// and /readyz. Throws an Error that names the address if it cannot be bound.
  Service(std::string_view role, const ServiceSettings& settings);
  ~Service();

  /// Has relight_build_info and the process's CPU time, memory and open files.
  Registry& registry();

  /// Answers every other GET. It is called on a server thread, and may block briefly.
  void serve(std::function<Response(const Request&)> handler);
  /// Waits for requests in progress. Call it before destroying what `serve` or before_scrape use.
  void stop_serving();

  /// Runs `loop` as the service's main loop, until it is stopped. /healthz answers 503 while the
  /// loop has stalled. `on_stop_signal` is called on the loop for each SIGTERM or SIGINT.
  void run(bus::Loop& loop, const std::function<void()>& on_stop_signal);

  /// /readyz answers 503 until this is called with true. Safe on any thread.
  void set_ready(bool ready);

  /// If the setting is "on-request", serves on a port of the loopback interface from now on.
  void open_http();
  /// HOST:PORT as others reach it, or empty if it is off.
  const std::string& http_address() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Runs `body` as a service's main: an exception is logged and gives status 1.
int run_main(const std::function<void()>& body);

}  // namespace relight::metrics
