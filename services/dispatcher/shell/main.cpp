#include "leader.hpp"

namespace relight::dispatcher {
namespace {

void add_flags(Flags& flags, Settings& core) {
  flags.number("max-failures", core.max_failures, "How many failures of one task fail its job", 1);
  flags.duration("queue-time", core.queue_time, "How much work may wait in an executor, per slot");
  flags.duration("locality-wait", core.locality_wait,
                 "The longest that a task waits for the executor that has its input");
  flags.duration("exclusion-wait", core.exclusion_wait,
                 "The longest that a retry waits for an executor where it has not failed");
  flags.number("speculation-quantile", core.speculation_quantile,
               "The share of a stage that must have finished before a slow task gets a copy", 0, 1);
  flags.number("speculation-multiplier", core.speculation_multiplier,
               "How many times the median time makes a task slow", 1, 1000);
  flags.duration("speculation-minimum", core.speculation_minimum, "No shorter task is slow");
}

void serve(int argc, char** argv) {
  replica::Settings settings{.listen = "127.0.0.1:7078"};
  Settings core;
  Flags flags{"relight-dispatcher", "Places tasks on executors, and tries failed ones again."};
  settings.add_flags(flags);
  add_flags(flags, core);
  flags.parse(argc, argv);

  replica::Replica replica{"dispatcher", settings, {bus::Channel::planner, bus::Channel::executor}};
  Metrics metrics{replica.service().registry()};
  replica.run([&](const state::Leader& leader) -> std::unique_ptr<replica::Term> {
    if (leader.self) return std::make_unique<Leader>(replica, metrics, core, leader.epoch);
    replica.listener().announce(bus::Role::standby, 0, leader.address);
    return nullptr;
  });
}

}  // namespace
}  // namespace relight::dispatcher

int main(int argc, char** argv) {
  return relight::metrics::run_main([&] { relight::dispatcher::serve(argc, argv); });
}
