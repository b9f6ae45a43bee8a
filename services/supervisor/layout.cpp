#include "layout.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <memory>

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "relight/core/disk.hpp"
#include "relight/core/error.hpp"
#include "relight/core/ids.hpp"
#include "relight/core/log.hpp"
#include "relight/core/machine.hpp"
#include "relight/core/named_resources.hpp"

namespace relight::supervisor {
namespace {

constexpr const char* loopback = "127.0.0.1";

std::string tcp_address(const std::string& host, std::uint16_t port) {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

/// A bound socket that does not listen keeps the system from handing out its port, and still lets a
/// service that sets SO_REUSEADDR listen there. A `port` of zero is replaced with the chosen one.
/// On failure the result is empty, and errno says why.
Fd hold_port(const std::string& host, std::uint16_t& port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* address = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &address) != 0) {
    throw Error(host + " is not an IP address");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{address, freeaddrinfo};
  Fd socket{::socket(address->ai_family, SOCK_STREAM, 0)};
  const int on = 1;
  if (setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      getsockname(socket.get(), address->ai_addr, &address->ai_addrlen) != 0) {
    return {};
  }
  // The port has the same place in an IPv6 address.
  port = ntohs(reinterpret_cast<const sockaddr_in*>(address->ai_addr)->sin_port);
  return socket;
}

/// Redis would otherwise make its append-only file with several fsyncs before it answers anyone,
/// which can take longer than starting all the rest of the cluster.
void make_empty_redis_journal() {
  if (!std::filesystem::create_directory("appendonlydir")) return;
  replace_file("appendonlydir/appendonly.aof.1.incr.aof", "");
  replace_file("appendonlydir/appendonly.aof.manifest",
               "file appendonly.aof.1.incr.aof seq 1 type i\n");
}

/// The addresses of executor `number`, from 1. One that is added later gets none, since running
/// executors keep theirs.
std::string share_of_resources(const ClusterOptions& options, std::uint32_t number) {
  NamedResources share;
  for (const auto& [name, addresses] : parse_named_resources(options.resources)) {
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      if (i % std::max(1U, options.executors) == number - 1) share[name].push_back(addresses[i]);
    }
  }
  return format_named_resources(share);
}

}  // namespace

Layout::Layout(Folder folder, const ClusterOptions& options, bool embedded)
    : folder_(std::move(folder)),
      options_(options),
      embedded_(embedded),
      programs_(own_directory()) {
  if (options_.slots == 0) {
    options_.slots = std::max(1U, usable_cores() / std::max(1U, options.executors));
  }
  // Machines that have joined find the cluster again only at the same ports.
  const bool keeps_ports = !options_.listen.empty();
  if (options_.listen.empty()) options_.listen = loopback;
  if (options_.joins()) {
    dispatcher_addresses_ = options_.joined_dispatcher;
    planner_addresses_ = options_.joined_planner;
    return;
  }
  if (keeps_ports) {
    std::ifstream earlier{folder_.ports()};
    for (std::pair<std::string, std::uint16_t> entry; earlier >> entry.first >> entry.second;) {
      ports_.insert(entry);
    }
  }
  add_redis();
  dispatcher_addresses_ = add_replicas(Role::dispatcher, "dispatcher");
  planner_addresses_ = add_replicas(Role::planner, "planner");
  if (keeps_ports) remember_ports();
}

std::string Layout::socket_address(const std::string& name) const {
  // A socket's path has room for about 100 bytes. A longer folder is reached through the
  // supervisor's working directory in /proc.
  constexpr std::size_t max_folder_bytes = 80;
  const std::string folder = folder_.state().size() <= max_folder_bytes
                                 ? folder_.state()
                                 : fmt::format("/proc/{}/cwd", getpid());
  return fmt::format("unix:{}/{}.sock", folder, name);
}

std::uint16_t Layout::reserve(const std::string& name, const std::string& host,
                              std::uint16_t port) {
  std::uint16_t& chosen = ports_[name];
  const std::uint16_t earlier = chosen;
  chosen = port != 0 ? port : earlier;
  Fd socket = hold_port(host, chosen);
  if (!socket && port == 0 && earlier != 0 && errno == EADDRINUSE) {
    log::warn("{} moves, since its port {} is taken", name, earlier);
    chosen = 0;
    socket = hold_port(host, chosen);
  }
  if (!socket) throw_errno(fmt::format("{} cannot listen on {}", name, tcp_address(host, port)));
  reserved_ports_.push_back(std::move(socket));
  return chosen;
}

void Layout::remember_ports() const {
  std::string lines;
  for (const auto& [name, port] : ports_) lines += fmt::format("{} {}\n", name, port);
  replace_file(folder_.ports(), lines);
}

void Layout::add_redis() {
  std::string configuration = "save \"\"\ndatabases 1\nmaxclients 256\n";
  if (embedded_) {
    configuration += "port 0\nunixsocket redis.sock\nloglevel warning\n";
    redis_flags_ = {"--redis", socket_address("redis"), "--redis-password-file", ""};
  } else {
    const std::uint16_t port = reserve("redis", loopback);
    const std::string password = to_hex(random_id()) + to_hex(random_id());
    const std::string password_file = folder_.state() + "/redis-password";
    replace_file(password_file, password);
    make_empty_redis_journal();
    configuration +=
        fmt::format("bind {}\nport {}\nrequirepass {}\nappendonly yes\n", loopback, port, password);
    redis_flags_ = {"--redis", "redis://" + tcp_address(loopback, port), "--redis-password-file",
                    password_file};
  }
  replace_file("redis.conf", configuration);
  const std::string bundled = programs_ + "/redis-server";
  const std::string program = access(bundled.c_str(), X_OK) == 0 ? bundled : "redis-server";
  // Newer releases of Redis exit if the user's locale is not installed.
  control_plane_.push_back({Role::redis, "redis", {program, "./redis.conf"}, {}, {"LC_ALL=C"}});
}

std::string Layout::add_replicas(Role role, const std::string& role_name) {
  std::string addresses;
  for (std::uint32_t number = 1; number <= 1 + options_.standbys; ++number) {
    ProcessSpec spec = service(role, role_name, number);
    const bool first_planner = role == Role::planner && number == 1;
    std::string address = socket_address(spec.name);
    std::string listen = address;
    // Few programs ask for the web page, and the others should not wait for it to start.
    std::string http = role == Role::planner ? "on-request" : "off";
    if (!embedded_) {
      const std::string& host = options_.listen;
      const std::uint16_t port = reserve(spec.name, host, first_planner ? options_.port : 0);
      listen = tcp_address(host, port);
      address = options_.advertise.empty() ? listen : tcp_address(options_.advertise, port);
      http = tcp_address(
          host, reserve(spec.name + "-http", host, first_planner ? options_.http_port : 0));
    }
    std::vector<std::string>& arguments = spec.arguments;
    arguments.insert(arguments.end(), {"--listen", listen, "--http", http});
    arguments.insert(arguments.end(), redis_flags_.begin(), redis_flags_.end());
    control_plane_.push_back(std::move(spec));
    addresses += (number == 1 ? "" : ",") + address;
  }
  return addresses;
}

std::uint32_t Layout::executors_with_resources() const {
  std::uint32_t count = 0;
  while (!share_of_resources(options_, count + 1).empty()) ++count;
  return count;
}

ProcessSpec Layout::executor(std::uint32_t number, std::uint32_t executors) const {
  const std::uint32_t shares = std::max({1U, options_.executors, executors});
  ProcessSpec spec = service(Role::executor, "executor", number);
  spec.scratch = folder_.state() + "/" + spec.name;
  const std::string any_port = tcp_address(options_.listen, 0);
  spec.arguments.insert(
      spec.arguments.end(),
      {"--listen", embedded_ ? socket_address(spec.name) : any_port, "--http",
       embedded_ ? "off" : any_port, "--dir", spec.scratch, "--finish-tasks", "--slots",
       std::to_string(options_.slots), "--slot-memory", std::to_string(options_.slot_memory)});
  spec.arguments.insert(spec.arguments.end(), {"--planner", embedded_ ? "" : planner_addresses_});
  spec.arguments.insert(spec.arguments.end(),
                        {"--resources", share_of_resources(options_, number)});
  if (!embedded_ && !variable("memory")) {
    const std::uint64_t share = usable_memory() / shares;
    spec.arguments.push_back(fmt::format("--memory={}", share));
  }
  if (!embedded_ && !variable("disk-budget")) {
    const std::uint64_t share = default_disk_budget(folder_.state()) / shares;
    spec.arguments.push_back(fmt::format("--disk-budget={}", share));
  }
  return spec;
}

ProcessSpec Layout::service(Role role, const std::string& role_name, std::uint32_t number) const {
  // Empty flags override any RELIGHT_* variables that the user has set for another cluster.
  ProcessSpec spec{role,
                   fmt::format("{}-{}", role_name, number),
                   {fmt::format("{}/relight-{}", programs_, role_name), "--advertise",
                    options_.advertise, "--key-file", embedded_ ? "" : folder_.key(),
                    fmt::format("--ready-fd={}", report_descriptor)},
                   {}};
  if (role != Role::dispatcher) {
    spec.arguments.insert(spec.arguments.end(), {"--dispatcher", dispatcher_addresses_});
  }
  return spec;
}

}  // namespace relight::supervisor
