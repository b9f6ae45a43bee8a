#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "admin.hpp"
#include "checkpoint_store.hpp"
#include "commands.hpp"
#include "table.hpp"

namespace relight::cli {
namespace {

client::CheckpointStore open_checkpoints(const Target& target) {
  return {target.planner, target.network_options(), target.connect_timeout};
}

void list_checkpoints(const Target& target, bool as_json) {
  std::vector<wire::CheckpointT> checkpoints = open_checkpoints(target).list();
  std::ranges::sort(checkpoints, {}, &wire::CheckpointT::name);
  nlohmann::json items = nlohmann::json::array();
  Table table{{"NAME", "CREATED", "PARTITIONS", "SIZE", "DATA"}};
  for (const wire::CheckpointT& checkpoint : checkpoints) {
    table.push_back({checkpoint.name, format_time(checkpoint.created_ms),
                     std::to_string(checkpoint.partitions), format_bytes(checkpoint.bytes),
                     checkpoint.directory.empty() ? "in Redis" : checkpoint.directory});
    items.push_back({{"name", checkpoint.name},
                     {"created_ms", checkpoint.created_ms},
                     {"partitions", checkpoint.partitions},
                     {"bytes", checkpoint.bytes},
                     {"directory", checkpoint.directory}});
  }
  as_json ? print_json({{"checkpoints", items}}) : print_table(table);
}

void delete_checkpoint(const Target& target, const std::string& name) {
  if (!open_checkpoints(target).remove(name)) {
    throw Error(fmt::format("there is no checkpoint '{}'", name));
  }
}

}  // namespace

void add_checkpoints(Flags& root) {
  static Target target;
  static std::string verb = "list";
  static std::string name;
  static bool as_json = false;
  Flags flags = root.command("checkpoints", "List or delete named checkpoints", [] {
    if (verb == "list" && name.empty()) return list_checkpoints(target, as_json);
    if (verb == "delete" && !name.empty()) return delete_checkpoint(target, name);
    throw Error("say `relight checkpoints [list]` or `relight checkpoints delete NAME`");
  });
  flags.argument("ACTION", verb, "list, which is the default, or delete", false);
  flags.argument("NAME", name, "The checkpoint to delete, with its files", false);
  flags.toggle("json", as_json, "Print JSON");
  target.add_flags(flags);
}

}  // namespace relight::cli
