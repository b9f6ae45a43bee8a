#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "admin.hpp"
#include "commands.hpp"
#include "table.hpp"

namespace relight::cli {
namespace {

void print_status_json(const wire::StatusReplyT& status) {
  using nlohmann::json;
  json services = json::array();
  const auto add = [&](const auto& info, const std::string& role, const std::string& address,
                       bool leader) -> json& {
    return services.emplace_back(
        json{{"role", role},
             {"id", to_hex(info.id)},
             {"host", info.host},
             {"pid", info.pid},
             {"leader", leader},
             {"address", address},
             {"http", info.http_address.empty() ? json{} : json(info.http_address)}});
  };
  for (const wire::ServiceInfoT& service : status.services) {
    add(service, service.role, service.address, service.leader);
  }
  for (const wire::ExecutorInfoT& executor : status.executors) {
    json& entry = add(executor, "executor", executor.bulk_address, false);
    entry["slots"] = executor.slots;
    entry["memory_bytes"] = executor.memory_budget;
    entry["disk_bytes"] = executor.disk_budget;
    entry["draining"] = executor.draining;
    entry["resources"] = json::object();
    for (const auto& one : executor.resources) entry["resources"][one.name] = one.addresses;
  }
  print_json({{"services", std::move(services)}});
}

void print_status_table(const wire::StatusReplyT& status) {
  Table table{{"ROLE", "ID", "HOST", "PID", "ADDRESS", "HTTP", "STATE"}};
  for (const wire::ServiceInfoT& service : status.services) {
    const char* state = service.leader ? "leader" : "standby";
    table.push_back({service.role, to_hex(service.id), service.host, std::to_string(service.pid),
                     service.address, service.http_address, service.role == "redis" ? "" : state});
  }
  for (const wire::ExecutorInfoT& executor : status.executors) {
    std::string offers = format_bytes(executor.memory_budget);
    for (const wire::ResourceT& resource : executor.resources) {
      offers += fmt::format(", {} {}", resource.addresses.size(), resource.name);
    }
    table.push_back({"executor", to_hex(executor.id), executor.host, std::to_string(executor.pid),
                     executor.bulk_address, executor.http_address,
                     fmt::format("{} slot{}, {}{}", executor.slots, executor.slots == 1 ? "" : "s",
                                 offers, executor.draining ? ", draining" : "")});
  }
  print_table(table);
}

}  // namespace

void add_status(Flags& root) {
  static Target target;
  static bool as_json = false;
  Flags flags = root.command("status", "List the services of a cluster", [] {
    (as_json ? print_status_json : print_status_table)(Admin(target).status());
  });
  flags.toggle("json", as_json, "Print JSON");
  target.add_flags(flags);
}

}  // namespace relight::cli
