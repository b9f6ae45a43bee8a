// The part of a Stage that keeps the tasks of a gang in step, and ends them together.

#include "dispatcher/stage.hpp"

namespace relight::dispatcher {

void Stage::barrier_reached(const Attempt& attempt, wire::BarrierReachedT arrival) {
  if (attempt.is_killed()) return;
  const GangId gang = attempt.gang();
  Barriers::Verdict verdict = barriers_.reach(attempt, std::move(arrival));
  if (std::holds_alternative<Barriers::Waiting>(verdict)) return;
  if (const auto* passed = std::get_if<wire::BarrierPassedT>(&verdict)) {
    boost::unordered_flat_set<SessionId> told;
    for (const Attempt& member : attempts_) {
      if (member.gang() == gang && told.insert(member.executor->session()).second) {
        executors_.send(*member.executor, *passed);
      }
    }
    return;
  }
  if (auto* mismatch = std::get_if<Barriers::Mismatch>(&verdict); mismatch != nullptr && set_) {
    set_->abort(mismatch->ended, 1, std::move(mismatch->error));
  }
  kill_gang(gang);
}

void Stage::kill_gang(GangId gang) {
  barriers_.forget(gang);
  for (Attempt& attempt : attempts_) {
    if (attempt.gang() == gang) kill(attempt);
  }
}

/// Precedes the adoption of attempts by a new set. A gang that lacks a task would wait for ever,
/// and a barrier stage has no use for a task outside its gang.
void Stage::kill_all_but_whole_gang() {
  std::map<GangId, std::size_t> members;
  GangId whole = 0;
  for (const Attempt& attempt : attempts_) {
    if (attempt.gang() == 0 || attempt.is_killed()) continue;
    if (++members[attempt.gang()] == attempt.grant->gang_addresses.size()) whole = attempt.gang();
  }
  for (Attempt& attempt : attempts_) {
    if (attempt.gang() != 0 ? attempt.gang() != whole : set_->policy().barrier) kill(attempt);
  }
}

}  // namespace relight::dispatcher
