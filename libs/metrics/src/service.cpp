#include "relight/metrics/service.hpp"

#include <atomic>
#include <csignal>
#include <mutex>
#include <optional>

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "http_server.hpp"
#include "process_metrics.hpp"
#include "relight/bus/loop.hpp"
#include "relight/core/ids.hpp"
#include "relight/core/limits.hpp"
#include "relight/core/log.hpp"
#include "relight/core/process.hpp"

namespace relight::metrics {
namespace {

/// A service has a connection or two for each peer, and the usual soft limit is 1,024.
void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 1 << 16));
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// Frames and small blocks come and go in buffers of up to a megabyte. By default the heap would
/// return each to the system, and pay for fresh pages with the next.
void keep_freed_chunks() {
  mallopt(M_MMAP_THRESHOLD, 4 * MiB);
  mallopt(M_TRIM_THRESHOLD, 16 * MiB);
}

}  // namespace

void ServiceSettings::add_flags(Flags& flags) {
  flags.text("http", http, "HOST:PORT for /metrics, /healthz and /readyz; off; or on-request");
  flags.text("log-level", log_level, "debug, info, warn, error or off");
  flags.text("log-format", log_format, "text or json");
  flags.duration("stall-time", stall_time, "How long the main loop may hang before /healthz fails");
  flags.number("ready-fd", ready_fd, "A descriptor that gets a line once the service is ready");
}

struct Service::State {
  Response answer(const Request& request) {
    if (request.path == "/healthz") {
      if (Clock::now() - last_alive.load() < stall_time) return {.body = "ok\n"};
      return {.status = 503, .body = "the main loop has stalled\n"};
    }
    if (request.path == "/readyz") {
      return ready ? Response{.body = "ok\n"} : Response{.status = 503, .body = "not ready\n"};
    }
    if (request.path == "/metrics") {
      return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
              .body = registry.scrape()};
    }
    std::unique_lock lock(mutex);
    const auto current = handler;
    lock.unlock();
    return current ? current(request) : Response{.status = 404, .body = "not found\n"};
  }

  void listen(const std::string& address) {
    server.emplace(address, [this](const Request& request) { return answer(request); });
    http_address = server->address();
  }

  bool on_request = false;
  Fd stop_signals = catch_signals({SIGTERM, SIGINT});
  Registry registry;
  Duration stall_time{};
  std::atomic<Time> last_alive{Clock::now()};
  std::atomic<bool> ready{false};
  std::atomic<int> ready_fd{0};
  std::mutex mutex;
  std::function<Response(const Request&)> handler;
  std::string http_address;
  std::optional<HttpServer> server;
};

Service::Service(std::string_view role, const ServiceSettings& settings)
    : state_(std::make_unique<State>()) {
  log::configure(role, settings.log_level, settings.log_format);
  std::signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  keep_freed_chunks();
  if (settings.stall_time < std::chrono::seconds{1})
    throw Error("--stall-time must be at least 1 s");
  state_->stall_time = settings.stall_time;
  state_->ready_fd = settings.ready_fd;
  state_->registry
      .gauge("relight_build_info", "Always 1; the labels name the service and its release.",
             {{"service", std::string{role}}, {"version", version()}})
      .set(1);
  add_process_metrics(state_->registry);
  state_->on_request = settings.http == "on-request";
  if (settings.http != "off" && !state_->on_request) state_->listen(settings.http);
}

void Service::open_http() {
  if (state_->on_request && state_->http_address.empty()) state_->listen("127.0.0.1:0");
}

Service::~Service() = default;

Registry& Service::registry() { return state_->registry; }

void Service::serve(std::function<Response(const Request&)> handler) {
  const std::lock_guard lock(state_->mutex);
  state_->handler = std::move(handler);
}

void Service::stop_serving() { state_->server.reset(); }

void Service::run(bus::Loop& loop, const std::function<void()>& on_stop_signal) {
  const bus::Handle signals = loop.watch(state_->stop_signals.get(), [&] {
    if (take_signal(state_->stop_signals) != 0) on_stop_signal();
  });
  bus::Timer pulse{loop, [this] { state_->last_alive = Clock::now(); }};
  pulse.every(state_->stall_time / 10);
  loop.run();
}

void Service::set_ready(bool ready) {
  state_->ready = ready;
  if (const int fd = ready ? state_->ready_fd.exchange(0) : 0; fd != 0) {
    const Fd notice{fd};
    if (write(fd, "\n", 1) != 1) log::debug("nobody waits for readiness");
  }
}

const std::string& Service::http_address() const { return state_->http_address; }

int run_main(const std::function<void()>& body) {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    log::error("{}", error.what());
    return 1;
  }
}

}  // namespace relight::metrics
