#include "executor/slots.hpp"

#include <algorithm>

#include "relight/core/effects.hpp"

namespace relight::executor {

void Slots::launch(const wire::Task& task, const std::shared_ptr<OpenSet>& set,
                   const GrantPtr& grant) {
  queue_.push_back({.task = task, .set = set, .sequence = ++launches_, .grant = grant});
}

std::vector<Launched> Slots::recall(const Choice& chosen, bool kill, Effects& effects) {
  std::vector<Launched> queued;
  std::erase_if(queue_, [&](const Launched& launched) {
    if (!chosen(launched)) return false;
    queued.push_back(launched);
    return true;
  });
  for (Slot slot = 0; slot < slots_.size(); ++slot) {
    Effects::Recall recall{.slot = slot, .kill = kill};
    for (Launched& launched : slots_[slot].tasks) {
      if (!chosen(launched)) continue;
      launched.state = Launched::State::recalled;
      recall.tasks.push_back(launched.task.id());
    }
    if (!recall.tasks.empty()) effects.recalls.push_back(std::move(recall));
  }
  return queued;
}

std::optional<Launched> Slots::end(Slot slot, TaskId task, wire::TaskStatus status) {
  Batch& batch = slots_.at(slot);
  const auto found = std::ranges::find_if(
      batch.tasks, [&](const Launched& launched) { return launched.task.id() == task; });
  RELIGHT_CHECK(found != batch.tasks.end());
  Launched launched = std::move(*found);
  batch.tasks.erase(found);
  batch.deadline.reset();
  batch.at_barrier.reset();
  if (status != wire::TaskStatus::returned || launched.state == Launched::State::recalled) {
    return launched;
  }

  launched.state = Launched::State::wanted;
  launched.overdue = false;
  const auto place = std::ranges::upper_bound(queue_, launched.sequence, {}, &Launched::sequence);
  queue_.insert(place, std::move(launched));
  return std::nullopt;
}

const wire::BarrierReachedT& Slots::reach_barrier(Slot slot, wire::BarrierReachedT arrival) {
  Batch& batch = slots_.at(slot);
  RELIGHT_CHECK(batch.tasks.size() == 1 && batch.tasks.front().grant);
  arrival.task = batch.tasks.front().task.id();
  return batch.at_barrier.emplace(std::move(arrival));
}

void Slots::pass_barrier(const wire::BarrierPassedT& passed, Effects& effects) {
  for (Slot slot = 0; slot < slots_.size(); ++slot) {
    Batch& batch = slots_[slot];
    if (!batch.at_barrier || batch.at_barrier->round != passed.round ||
        batch.tasks.front().grant->gang != passed.gang) {
      continue;
    }
    batch.at_barrier.reset();
    effects.passed_barriers.push_back({slot, passed});
  }
}

std::vector<wire::BarrierReachedT> Slots::at_barriers() const {
  std::vector<wire::BarrierReachedT> waiting;
  for (const Batch& batch : slots_) {
    if (batch.at_barrier) waiting.push_back(*batch.at_barrier);
  }
  return waiting;
}

void Slots::restart_deadline(Slot slot, Time now) {
  Batch& batch = slots_.at(slot);
  if (batch.deadline) batch.deadline = now + batch.tasks.front().set->deadline;
}

std::optional<Time> Slots::advance(Time now, Effects& effects) {
  std::optional<Time> next_deadline;
  std::uint64_t free = slots_.size() - busy();
  for (Slot slot = 0; slot < slots_.size(); ++slot) {
    Batch& batch = slots_[slot];
    if (batch.deadline && *batch.deadline <= now) {
      batch.deadline.reset();
      Launched& late = batch.tasks.front();
      late.overdue = true;
      effects.recalls.push_back({.slot = slot, .tasks = {late.task.id()}, .kill = true});
    }
    // No task overtakes one that needs more slots, so gangs start in the same order everywhere.
    if (batch.tasks.empty() && !queue_.empty() && queue_.front().slots() <= free) {
      free -= queue_.front().slots();
      hand_out(slot, now, effects);
    }
    if (batch.deadline) wake_by(next_deadline, *batch.deadline);
  }
  if (free > 0 && queue_.empty()) share_longest_batch(effects);
  return next_deadline;
}

void Slots::hand_out(Slot slot, Time now, Effects& effects) {
  Batch& batch = slots_[slot];
  const std::shared_ptr<OpenSet> set = queue_.front().set;
  const auto free_slots = slots_.size() - busy();
  // The last free slot takes only its share of the queue, and leaves the rest for the busy ones.
  const auto takers = free_slots > 1 ? free_slots : slots_.size();
  auto size = std::min<std::size_t>((queue_.size() + takers - 1) / takers, batch_tasks_);
  if (set->deadline != Duration::zero()) {
    // A deadline needs a start time, which is known only for the first task of a batch.
    size = 1;
    batch.deadline = now + set->deadline;
  }
  const GrantPtr grant = queue_.front().grant;
  if (grant && (grant->slots > 1 || grant->gang != 0 || !grant->resources.empty())) size = 1;
  Effects::Batch& effect = effects.batches.emplace_back(
      Effects::Batch{.slot = slot, .set = set->shared, .grant = grant});
  while (batch.tasks.size() < size && queue_.front().set == set) {
    effect.tasks.push_back(queue_.front().task);
    batch.tasks.push_back(std::move(queue_.front()));
    queue_.pop_front();
  }
}

void Slots::share_longest_batch(Effects& effects) {
  const auto staying = [](const Batch& batch) {
    return std::ranges::count(batch.tasks, Launched::State::wanted, &Launched::state);
  };
  const auto longest = std::ranges::max_element(slots_, {}, staying);
  Effects::Recall recall{.slot = static_cast<Slot>(longest - slots_.begin())};
  // Recalls are carried out before batches, so a batch of this same turn cannot be recalled yet.
  if (std::ranges::count(effects.batches, recall.slot, &Effects::Batch::slot) > 0) return;
  const auto total = staying(*longest);
  auto to_keep = total - total / 2;
  for (Launched& launched : longest->tasks) {
    if (launched.state != Launched::State::wanted || to_keep-- > 0) continue;
    launched.state = Launched::State::moving;
    recall.tasks.push_back(launched.task.id());
  }
  if (!recall.tasks.empty()) effects.recalls.push_back(std::move(recall));
}

std::vector<wire::RunningTasksT> Slots::running() const {
  std::vector<wire::RunningTasksT> all;
  for (const Batch& batch : slots_) {
    if (batch.tasks.empty()) continue;
    wire::RunningTasksT& running = all.emplace_back();
    running.stage = batch.tasks.front().set->shared->stage;
    running.set = batch.tasks.front().set->shared->id;
    if (const GrantPtr& grant = batch.tasks.front().grant) running.grant.push_back(*grant);
    for (const Launched& launched : batch.tasks) running.tasks.push_back(launched.task);
  }
  return all;
}

void Slots::for_each_set(const std::function<void(OpenSet&)>& visit) const {
  const OpenSet* previous = nullptr;
  for (const Launched& launched : queue_) {
    if (std::exchange(previous, launched.set.get()) != launched.set.get()) visit(*launched.set);
  }
  for (const Batch& batch : slots_) {
    if (!batch.tasks.empty()) visit(*batch.tasks.front().set);
  }
}

std::uint64_t Slots::busy() const {
  std::uint64_t count = 0;
  for (const Batch& batch : slots_) count += batch.tasks.empty() ? 0 : batch.tasks.front().slots();
  return count;
}

std::uint64_t Slots::tasks() const {
  std::uint64_t count = queue_.size();
  for (const Batch& batch : slots_) count += batch.tasks.size();
  return count;
}

void Slots::validate() const {
  RELIGHT_CHECK(std::ranges::is_sorted(queue_, {}, &Launched::sequence) && busy() <= slots_.size());
  for (const Launched& launched : queue_) {
    RELIGHT_CHECK(launched.state == Launched::State::wanted && !launched.set->stopped);
  }
  for (const Batch& batch : slots_) {
    RELIGHT_CHECK(batch.tasks.size() <= batch_tasks_);
    RELIGHT_CHECK(!batch.deadline || batch.tasks.size() == 1);
    for (const Launched& launched : batch.tasks) {
      RELIGHT_CHECK(launched.set == batch.tasks.front().set);
    }
  }
}

}  // namespace relight::executor
