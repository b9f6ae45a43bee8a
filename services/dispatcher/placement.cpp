#include "dispatcher/placement.hpp"

#include <map>
#include <set>

#include "dispatcher/demand.hpp"
#include "dispatcher/gang_placement.hpp"

namespace relight::dispatcher {
namespace {

/// Bounds on searches that only improve a choice.
constexpr std::size_t retries_considered = 32;
constexpr std::size_t warm_executors_considered = 64;
/// A stage may have this many short tasks under way, however many all others have.
constexpr std::size_t assured_short_tasks = 64;
/// Less than this share of a queue is not worth a message of its own.
constexpr std::size_t portions_per_queue = 16;
/// A task's last attempt waits this many times longer for a better executor.
constexpr int last_attempt_patience = 12;

/// A stage's answer to an offer of the free room.
enum class Answer {
  launched,
  /// The stage does not want the room that there is, so the next stage may have it.
  declined,
  /// The stage needs more room than any executor has. No stage behind it may go first, or short
  /// tasks would keep the queues full for ever.
  no_room,
};

/// How far one pool has got in a round of offers.
struct Cursor {
  const Pool* pool;
  /// Its first stage that has not declined.
  Pool::Queue::const_iterator stage;
  /// The executors that this stage's tasks may prefer and that may have room, once worked out.
  std::optional<std::vector<Executor*>> preferred;

  /// A heap of cursors has the pool of the lowest rank on top.
  bool operator<(const Cursor& other) const { return pool->rank() > other.pool->rank(); }
};

/// One round of offers. Each function that returns an Answer launches at most one slot's worth.
class OfferRound {
 public:
  OfferRound(const Settings& settings, ExecutorTable& executors, Effects& effects, Time now)
      : settings_(settings), executors_(executors), effects_(effects), now_(now) {}

  /// Offers the room fairly to those of the pools that pass `test`.
  void offer_to_pools(const Pools& pools, const auto& test) {
    std::vector<Cursor> heap;
    for (const Pool* pool : pools.ready()) {
      if (test(*pool)) heap.push_back({pool, pool->ready().begin()});
    }
    std::make_heap(heap.begin(), heap.end());
    while (!heap.empty() && !executors_.offers().empty()) {
      std::pop_heap(heap.begin(), heap.end());
      const Answer answer = offer_to_pool(heap.back());
      if (answer == Answer::no_room) break;
      if (answer == Answer::launched) {
        std::push_heap(heap.begin(), heap.end());
      } else {
        heap.pop_back();
      }
    }
  }

  /// A gang needs much room at once, so it cannot take turns slot by slot. Gangs go in the order in
  /// which they began to wait, each behind the pools that have had nothing since before then.
  void offer_to_gangs(const Pools& pools, std::vector<Stage*>& gangs) {
    std::ranges::sort(gangs, {}, [](const Stage* stage) {
      return std::pair{stage->waiting_since().pool_turn, stage->key()};
    });
    for (Stage*& stage : gangs) {
      const std::uint64_t since = stage->waiting_since().pool_turn;
      offer_to_pools(pools, [&](const Pool& pool) { return pool.idle_since_before(since); });
      const GangAnswer answer = place_gang(*stage, saved_cores(*stage), executors_, effects_, now_);
      if (answer == GangAnswer::saves_cores) save_cores(*stage, stage->set()->size());
      if (answer == GangAnswer::launched) stage = nullptr;
    }
    std::erase(gangs, nullptr);
  }

  /// Gives one slot's worth of the room that is held, but of no use yet, to each pool that has no
  /// slot. So small jobs go on, and a large one cannot fill the room again.
  void lend_held_room(const Pools& pools) {
    if (!executors_.release_lendable_holds()) return;
    lending_ = true;
    std::vector<const Pool*> idle(pools.ready().begin(), pools.ready().end());
    std::erase_if(idle, [](const Pool* pool) { return pool->load() != 0; });
    std::ranges::sort(idle, {}, [](const Pool* pool) { return pool->rank(); });
    for (const Pool* pool : idle) {
      Cursor cursor{pool, pool->ready().begin()};
      if (executors_.offers().empty() || offer_to_pool(cursor) == Answer::no_room) break;
    }
  }

  std::uint32_t speculative_copies() const { return speculative_copies_; }

 private:
  Answer offer_to_pool(Cursor& cursor) {
    for (; cursor.stage != cursor.pool->ready().end(); cursor.preferred.reset()) {
      Stage& stage = *cursor.stage->second;
      const bool has_work = stage.set()->has_work();
      const Answer answer = has_work ? offer_to_stage(stage, cursor.preferred) : Answer::declined;
      if (answer != Answer::declined) return answer;
      ++cursor.stage;
      if (!has_work) stage.mark_exhausted();
    }
    return Answer::declined;
  }

  /// Retries go first, then tasks whose preferred executor has room, then tasks with no preference,
  /// and last tasks away from their input.
  Answer offer_to_stage(Stage& stage, std::optional<std::vector<Executor*>>& preferred) {
    TaskSetManager& set = *stage.set();
    TaskQueue& queue = set.queue();
    const Demand demand{stage, executors_};
    if (set.policy().barrier || savers_.contains(&stage)) return Answer::declined;
    if (!demand.within_limit(1, saved_cores(stage))) return wait_for_cores(stage, demand);
    const Load load = demand.least_load();
    if (load < whole_slot && executors_.short_attempts() >= settings_.max_short_tasks &&
        stage.attempts().size() >= assured_short_tasks) {
      return Answer::declined;
    }
    if (!preferred) {
      if (const auto expiry = set.health().update(executors_, now_, demand.needs()))
        wake_by(effects_.wake_at, *expiry);
      preferred = preferred_candidates(queue);
    }
    if (!demand.plain() && roomiest_for(stage, demand) == nullptr)
      return wait_for_room(stage, demand);
    if (const Answer answer = offer_to_retries(stage, demand); answer != Answer::declined) {
      return answer;
    }

    for (; !preferred->empty(); preferred->pop_back()) {
      Executor& executor = *preferred->back();
      const std::size_t waiting = queue.waiting_for(executor.id());
      if (waiting == 0 || !demand.fits(executor) || set.health().excludes(executor)) continue;
      return launch_queued(stage, demand, executor, executor.id(), waiting);
    }

    if (!queue.any_without_preference() && queue.preferred_count() == 0) return Answer::declined;
    Executor* executor = roomiest_for(stage, demand);
    if (!queue.any_without_preference()) return offer_away_from_input(stage, demand, executor);
    if (executor == nullptr || !demand.fits(*executor)) return refuse(load);
    // The portions shrink towards the end of the set, so that all slots finish together.
    return launch_queued(stage, demand, *executor, 0, set.pending() / (2 * executors_.slots()));
  }

  /// The application is at its limit on cores. Its later stages would take each core as it comes
  /// free, so a stage that needs several saves them, unless a task of its own will free them.
  Answer wait_for_cores(const Stage& stage, const Demand& demand) {
    const auto is_capable = [&](const Executor& one) { return demand.capacity_of(one) > 0; };
    if (demand.cores(1) > 1 && stage.attempts().empty() && executors_.any_active(is_capable)) {
      save_cores(stage, 1);
    }
    return Answer::declined;
  }

  void save_cores(const Stage& stage, std::uint64_t tasks) {
    savers_.insert(&stage);
    saved_cores_[&stage.app()] += Demand{stage, executors_}.cores(tasks);
  }

  std::uint64_t saved_cores(const Stage& stage) const {
    const auto found = saved_cores_.find(&stage.app());
    return found == saved_cores_.end() ? 0 : found->second;
  }

  /// No executor has room for a task that needs more than a slot.
  Answer wait_for_room(Stage& stage, const Demand& demand) {
    if (!demand.wide() && !executors_.has_room_for(demand.least_load())) return Answer::no_room;
    if (lending_) return Answer::declined;
    std::vector<Executor*> candidates = executors_.all();
    std::erase_if(candidates, [&](const Executor* executor) {
      return stage.set()->health().excludes(*executor);
    });
    if (demand.hold_room(1, std::move(candidates), executors_)) {
      stage.mark_holding();
      save_cores(stage, 1);
    }
    return Answer::declined;
  }

  /// Either the executors that tasks prefer, or those that have room: whichever list is shorter.
  std::vector<Executor*> preferred_candidates(const TaskQueue& queue) const {
    std::vector<Executor*> found;
    if (queue.preferred_count() <= executors_.offers().size()) {
      for (const ExecutorId id : queue.preferred_executors()) found.push_back(executors_.by_id(id));
    } else {
      for (const auto& [rank, executor] : executors_.offers()) found.push_back(executor);
    }
    return found;
  }

  /// The executor with the most room; among equals, one that has run the application before.
  /// Unless the demand is plain, a task fits there.
  Executor* roomiest_for(const Stage& stage, const Demand& demand) const {
    const auto suits = [&](const Executor& executor) {
      return !stage.set()->health().excludes(executor) && (demand.plain() || demand.fits(executor));
    };
    const auto offer = std::ranges::find_if(
        executors_.offers(), [&](const auto& entry) { return suits(*entry.second); });
    if (offer == executors_.offers().end()) return nullptr;
    Executor* best = offer->second;
    const auto& warm = stage.app().executors;
    if (warm.size() > warm_executors_considered || warm.contains(best->session())) return best;
    for (const auto& [session, started] : warm) {
      Executor* executor = executors_.by_session(session);
      if (executor->room() == best->room() && suits(*executor)) return executor;
    }
    return best;
  }

  /// Once the locality wait is over, an idle slot takes half the tasks that wait for some other
  /// executor. `executor` may be null.
  Answer offer_away_from_input(Stage& stage, const Demand& demand, Executor* executor) {
    TaskSetManager& set = *stage.set();
    const bool idle = executor != nullptr && executor->room() >= whole_slot;
    if (const auto deadline = set.locality_deadline(idle, now_); deadline && !reached(*deadline)) {
      return Answer::declined;
    }
    if (!idle) return refuse(whole_slot);
    const ExecutorId other = *set.queue().next_preferred(executor->info().host);
    return launch_queued(stage, demand, *executor, other, set.queue().waiting_for(other) / 2);
  }

  Answer offer_to_retries(Stage& stage, const Demand& usual) {
    TaskSetManager& set = *stage.set();
    for (std::size_t position = 0; position < retries_considered; ++position) {
      Retry* retry = set.retry_at(position);
      if (retry == nullptr) break;
      const TaskFailures& failures = stage.failures_of(set.partition(retry->index));
      const Demand demand = failures.suspect() || retry->original ? usual.unqueued() : usual;
      if (Executor* executor = choose_for_retry(stage, *retry, failures, demand)) {
        if (retry->original) ++speculative_copies_;
        launch(stage, retry->index, *executor, demand, failures.suspect());
        set.remove_retry(position);
        return launched_on(*executor, set);
      }
      if (!executors_.has_room_for(demand.least_load())) return Answer::no_room;
    }
    return Answer::declined;
  }

  /// The executor with room that has the fewest drawbacks, or null if the retry is to wait.
  Executor* choose_for_retry(const Stage& stage, Retry& retry, const TaskFailures& failures,
                             const Demand& demand) {
    const auto drawbacks_of = [&](const Executor& executor) {
      return stage.set()->health().drawbacks(executor, failures, retry.original);
    };
    // Two suspects side by side would each be charged if the other brought the executor down.
    using DrawbacksAndBesideSuspect = std::pair<Drawbacks, bool>;
    DrawbacksAndBesideSuspect fewest;
    Executor* best = nullptr;
    for (const auto& [rank, executor] : executors_.offers()) {
      if (executor->room() < demand.least_load()) break;
      if (!demand.fits(*executor)) continue;
      const std::pair these{drawbacks_of(*executor),
                            failures.suspect() && executor->runs_suspect()};
      if (these == DrawbacksAndBesideSuspect{}) return executor;
      if (best == nullptr || these < fewest) std::tie(best, fewest) = std::pair{executor, these};
    }
    if (best == nullptr || fewest.first.runs_original) return nullptr;
    const bool worth_waiting = fewest.second || executors_.any_active([&](const Executor& other) {
      return drawbacks_of(other) < fewest.first && demand.capacity_of(other) > 0;
    });
    return !worth_waiting || has_waited_enough(stage, retry, failures) ? best : nullptr;
  }

  /// Whether the retry should now settle for a free slot although a busy executor would be better.
  bool has_waited_enough(const Stage& stage, Retry& retry, const TaskFailures& failures) {
    const bool last_attempt = !failures.failed_on().empty() &&
                              failures.charged() + 1 >= stage.set()->policy().max_failures;
    // The job cannot end before the stage's other tasks do, so nothing is gained by risking it now.
    if (last_attempt && !stage.attempts().empty()) return false;
    if (!retry.declined_at) retry.declined_at = now_;
    return reached(*retry.declined_at +
                   settings_.exclusion_wait * (last_attempt ? last_attempt_patience : 1));
  }

  /// Launches about `count` of the tasks that prefer `preferred`, as far as there is room.
  Answer launch_queued(Stage& stage, const Demand& demand, Executor& executor, ExecutorId preferred,
                       std::size_t count) {
    const std::uint32_t depth = demand.queue_depth_on(executor);
    count = std::clamp<std::size_t>(count, 1 + (depth / portions_per_queue), depth);
    for (; count > 0 && demand.fits(executor); --count) {
      const std::optional<TaskIndex> index = stage.set()->dequeue(preferred);
      if (!index) break;
      launch(stage, *index, executor, demand, false);
    }
    return launched_on(executor, *stage.set());
  }

  void launch(Stage& stage, TaskIndex index, Executor& executor, const Demand& demand,
              bool suspect) {
    const TaskSetManager& set = *stage.set();
    if (!set.was_launched(index)) effects_.scheduling_delays.push_back(now_ - set.submitted());
    GrantPtr grant;
    if (!demand.plain()) grant = std::make_shared<wire::GrantT>(demand.grant_on(executor));
    stage.launch(index, executor, demand.load_on(executor), suspect, std::move(grant), now_);
  }

  Answer launched_on(Executor& executor, const TaskSetManager& set) {
    executors_.update_offer(executor);
    executors_.watch_queue(executor, now_ + set.network_allowance());
    return Answer::launched;
  }

  Answer refuse(Load load) const {
    return executors_.has_room_for(load) ? Answer::declined : Answer::no_room;
  }

  /// Whether `deadline` has come. If not, there will be another round when it does.
  bool reached(Time deadline) {
    if (now_ < deadline) wake_by(effects_.wake_at, deadline);
    return now_ >= deadline;
  }

  const Settings& settings_;
  ExecutorTable& executors_;
  Effects& effects_;
  Time now_;
  std::uint32_t speculative_copies_ = 0;
  /// The stages that wait out this round, and how much of each application's limit on cores is
  /// saved for them.
  std::set<const Stage*> savers_;
  std::map<const Application*, std::uint64_t> saved_cores_;
  bool lending_ = false;
};

}  // namespace

std::uint32_t place_tasks(const Settings& settings, const Pools& pools,
                          std::vector<Stage*>& waiting_gangs, ExecutorTable& executors,
                          Effects& effects, Time now) {
  if (executors.offers().empty()) return 0;
  OfferRound round{settings, executors, effects, now};
  round.offer_to_gangs(pools, waiting_gangs);
  round.offer_to_pools(pools, [](const Pool&) { return true; });
  round.lend_held_room(pools);
  executors.release_holds();
  return round.speculative_copies();
}

}  // namespace relight::dispatcher
