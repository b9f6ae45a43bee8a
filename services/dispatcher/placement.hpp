#pragma once

#include "dispatcher/executor_table.hpp"
#include "dispatcher/pool.hpp"

namespace relight::dispatcher {

/// Offers the executors' free room to the ready stages, fairly between pools, until nothing more
/// can be launched; Spark's resourceOffers. Returns how many speculative copies it launched.
/// It removes from `waiting_gangs` the barrier stages that it launches.
std::uint32_t place_tasks(const Settings& settings, const Pools& pools,
                          std::vector<Stage*>& waiting_gangs, ExecutorTable& executors,
                          Effects& effects, Time now);

}  // namespace relight::dispatcher
