#include <algorithm>

#include <sys/resource.h>

#include "relight/bus/address.hpp"
#include "relight/bus/hosts.hpp"
#include "shell.hpp"
#include "stack/reader.hpp"

namespace relight::executor {
namespace {

void add_flags(Flags& flags, ShellSettings& settings) {
  Resources& resources = settings.resources;
  flags.text("dispatcher", settings.dispatcher, "The dispatcher's addresses, separated by commas");
  flags.text(
      "listen", settings.listen,
      "Where to serve blocks: HOST:PORT or unix:PATH; by default on the dispatcher's network");
  flags.text("advertise", settings.advertise, "The host at which others reach this executor");
  flags.text("key-file", settings.key_file, "The file with the cluster key, which TCP needs");
  flags.duration("peer-timeout", settings.peer_timeout, "How long a silent peer is waited for");
  flags.number("slots", resources.slots, "Tasks that run at once; 0 for one per core", 0, 4096);
  flags.bytes("memory", resources.memory,
              "Memory for the executor and its workers; 0 for the cgroup's limit");
  flags.bytes("slot-memory", resources.slot_memory,
              "What a task may hold before it spills; 0 for a share of --memory");
  flags.text("hard-memory-limit", resources.hard_memory_limit,
             "on, off or auto: whether the kernel refuses a worker more than its slot's memory");
  flags.text("resources", settings.named_resources,
             "The devices that tasks may ask for, with their addresses, as in 'gpu=0,1 fpga=a'");
  flags.text("dir", settings.directory, "Where to keep blocks, spill files and programs");
  flags.text("program-dir", settings.program_directory,
             "Where programs run from, if --dir is mounted noexec");
  flags.bytes("disk-budget", resources.disk_budget,
              "For blocks, spills, fetched input and shared data; 0 for 80% of the free space");
  flags.number("idle-workers", settings.idle_workers,
               "The most idle workers that stay warm; 0 for as many as the memory holds");
  flags.text("planner", settings.drivers.planner,
             "The planner's addresses; with them, this executor runs detached drivers");
  flags.number("drivers", settings.drivers.max_drivers, "Detached drivers that it runs at once");
  flags.duration("drain-timeout", settings.drain_timeout,
                 "How long to finish tasks and hand over blocks after SIGTERM");
  flags.toggle("finish-tasks", settings.finish_tasks,
               "Starts --drain-timeout only once the running tasks have ended");
}

/// Peers can reach this machine where the dispatcher can. If its name cannot be looked up yet,
/// every interface has to do.
std::string default_listen_address(const std::string& dispatcher) {
  const bool local = bus::Address::parse_list(dispatcher).front().is_unix();
  const auto host = bus::own_host_towards(dispatcher);
  return bus::Address{.host = host.value_or(local ? "127.0.0.1" : "0.0.0.0")}.text();
}

/// A task recurses once for each node of its stage. Workers inherit this.
void raise_stack_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  limit.rlim_cur = std::min<rlim_t>(512 * MiB, limit.rlim_max);
  setrlimit(RLIMIT_STACK, &limit);
}

void serve(int argc, char** argv) {
  ShellSettings settings;
  metrics::ServiceSettings service_settings;
  Flags flags{"relight-executor", "Runs tasks in worker processes, and keeps and serves blocks."};
  add_flags(flags, settings);
  service_settings.add_flags(flags);
  flags.parse(argc, argv);
  if (settings.listen.empty()) settings.listen = default_listen_address(settings.dispatcher);

  raise_stack_limit();
  metrics::Service service{"executor", service_settings};
  Shell{settings, service}.run();
}

}  // namespace
}  // namespace relight::executor

int main(int argc, char** argv) {
  namespace stack = relight::executor::stack;
  if (argc == 4 && argv[1] == std::string_view{stack::reader_flag}) {
    return stack::run_reader(argv[2], argv[3]);
  }
  return relight::metrics::run_main([&] { relight::executor::serve(argc, argv); });
}
