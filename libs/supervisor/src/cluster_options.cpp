#include "relight/supervisor/cluster_options.hpp"

#include <fmt/core.h>

namespace relight::supervisor {

void ClusterOptions::add_executor_flags(Flags& flags) {
  flags.number("executors", executors, "How many executors to run", 0, max_executors);
  flags.number("slots", slots,
               "Tasks that each executor runs at once; 0 divides the cores among the executors", 0,
               4096);
  flags.bytes("slot-memory", slot_memory,
              "Memory for each task; 0 divides the machine's among the slots");
  flags.text("resources", resources,
             "Devices that tasks may ask for, as in 'gpu=0,1'; the executors divide them");
  flags.text("listen", listen, "The name or IP address of this machine to listen on");
  flags.text("advertise", advertise, "The host at which others reach it, if that differs");
}

void ClusterOptions::add_control_plane_flags(Flags& flags) {
  flags.number("standbys", standbys, "Spare planners, and as many spare dispatchers", 0, 8);
  flags.number("port", port, "The planner's port; 0 picks a free one");
  flags.number("http-port", http_port, "The port of the planner's web page; 0 picks a free one");
}

std::vector<std::string> ClusterOptions::arguments() const {
  return {fmt::format("--executors={}", executors),
          fmt::format("--slots={}", slots),
          fmt::format("--slot-memory={}", slot_memory),
          "--resources",
          resources,
          fmt::format("--standbys={}", standbys),
          fmt::format("--port={}", port),
          fmt::format("--http-port={}", http_port),
          "--listen",
          listen,
          "--advertise",
          advertise,
          "--joined-planner",
          joined_planner,
          "--joined-dispatcher",
          joined_dispatcher};
}

}  // namespace relight::supervisor
