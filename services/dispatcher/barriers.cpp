#include "dispatcher/barriers.hpp"

#include <fmt/core.h>

namespace relight::dispatcher {

Barriers::Verdict Barriers::reach(const Attempt& attempt, wire::BarrierReachedT arrival) {
  Gang& gang = gangs_[attempt.gang()];
  const Partition partition = attempt.task.partition();
  if (!gang.arrivals.empty()) {
    const auto& [other_partition, other] = *gang.arrivals.begin();
    if (other.round != arrival.round) return OutOfStep{};
    if (other.last != arrival.last) {
      return Mismatch{
          arrival.last ? partition : other_partition,
          fmt::format("it ended after {} barrier call{}, while the task of partition {} made one "
                      "more. Every task of a barrier stage must make as many",
                      arrival.round, arrival.round == 1 ? "" : "s",
                      arrival.last ? other_partition : partition)};
    }
  }
  wire::BarrierPassedT passed{.gang = attempt.gang(), .round = arrival.round};
  const bool last = arrival.last;
  gang.arrivals.insert_or_assign(partition, std::move(arrival));
  if (gang.arrivals.size() < attempt.grant->gang_addresses.size()) return Waiting{};

  for (auto& [each, arrived] : gang.arrivals) passed.messages.push_back(std::move(arrived.message));
  gang = {.finished = last};
  return passed;
}

bool Barriers::has_finished(GangId gang) const {
  const auto found = gangs_.find(gang);
  return found != gangs_.end() && found->second.finished;
}

}  // namespace relight::dispatcher
