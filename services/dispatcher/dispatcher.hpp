#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "relight/core/effects.hpp"
#include "relight/core/ids.hpp"
#include "relight/core/units.hpp"
#include "relight/wire/dispatch.hpp"
#include "relight/wire/executor.hpp"

/// The dispatcher's logic, as a state machine with no socket, thread, clock or random source.
///
///   Dispatcher             Begins and ends sessions, and routes messages.
///     PlannerLink          Messages for the planner, and successes that it may not have seen.
///     ExecutorTable        Executors, their load and their messages.
///     TaskScheduler        Applications and timers. It calls place_tasks() once a turn.
///       Pools              Fair shares, and the stages that are ready.
///       Stage              Running attempts, and each partition's TaskFailures.
///         Barriers         Which tasks of a gang wait for the others.
///         TaskSetManager   The state of each task of the present set, its TaskQueue, task times.
///           HealthTracker  The executors and hosts that the set avoids.
namespace relight::dispatcher {

struct Settings {
  /// Charged failures of one task that fail its job, unless the job's policy says otherwise.
  std::uint32_t max_failures = 4;
  /// How much work may wait in an executor for each slot, and in how many tasks at most.
  Duration queue_time = std::chrono::milliseconds{4};
  std::uint32_t max_queue_depth = 1024;
  /// Roughly how many short tasks may be under way in all. Their reports delay everyone else's.
  std::uint32_t max_short_tasks = 2048;
  /// The longest that a task waits for the executor that has its input while a slot is idle.
  Duration locality_wait = std::chrono::seconds{3};
  /// In bytes a second. No task waits for an executor for longer than fetching its input would
  /// take.
  std::uint64_t fetch_speed = 200 * MiB;
  /// The longest that a retry waits for an executor where it has not failed while a slot is idle.
  Duration exclusion_wait = std::chrono::seconds{10};
  /// Once this share of a set has finished, a task gets a copy if it has run for longer than both
  /// `speculation_multiplier` times the median and `speculation_minimum`.
  double speculation_quantile = 0.75;
  double speculation_multiplier = 3;
  Duration speculation_minimum = std::chrono::milliseconds{100};
  /// A longer plan is shared by the frames for all executors, each of which must start with it.
  std::size_t max_copied_plan_bytes = 8 * KiB;
};

struct Effects {
  struct ToExecutor {
    SessionId session = 0;
    std::vector<wire::ToExecutor> messages;
    /// If set, the frame's payload: the plan of its first message.
    std::shared_ptr<const std::string> plan;
  };

  /// In order. Each entry is small enough for one frame; a session may have several.
  std::vector<ToExecutor> to_executors;
  std::vector<std::vector<wire::FromDispatcher>> to_planner;
  /// The session that `to_planner` is for.
  SessionId planner = 0;
  std::vector<DroppedSession> dropped_planners;
  std::vector<DroppedSession> dropped_executors;
  std::vector<LogLine> log;
  /// For histograms, one for each task: how long it ran, and how long it waited to be launched.
  std::vector<Duration> task_times;
  std::vector<Duration> scheduling_delays;
  /// When to call flush() again if no event comes first. It replaces the time given before.
  std::optional<Time> wake_at;
};

struct Counters {
  // As of now.
  std::uint64_t apps = 0;
  std::uint64_t stages = 0;
  std::uint64_t task_sets = 0;
  std::uint64_t executors = 0;
  std::uint64_t draining_executors = 0;
  std::uint64_t slots = 0;
  std::uint64_t busy_slots = 0;
  /// Tasks that wait here, and tasks that are running or queued on an executor.
  std::uint64_t backlog = 0;
  std::uint64_t launched_tasks = 0;
  /// How many executors of the present size would give all those tasks a slot, or, of tasks known
  /// to be short, finish them in ten seconds.
  std::uint64_t executors_needed = 0;
  // Since the start. Tasks by outcome come first; a lost one went with its executor.
  std::uint64_t tasks_succeeded = 0;
  std::uint64_t tasks_failed = 0;
  std::uint64_t tasks_fetch_failed = 0;
  std::uint64_t tasks_killed = 0;
  std::uint64_t tasks_returned = 0;
  std::uint64_t tasks_lost = 0;
  std::uint64_t speculative_tasks = 0;
  std::uint64_t executors_lost = 0;
  std::uint64_t input_bytes = 0;
  std::uint64_t shuffle_read_bytes = 0;
  std::uint64_t shuffle_written_bytes = 0;
  std::uint64_t spilled_bytes = 0;
};

/// Feed it a whole turn's events, then call flush(). An invalid message drops its sender. Messages
/// and ends of sessions that are not up are ignored.
class Dispatcher {
 public:
  /// `incarnation` is random; it keeps task ids from ever being reused.
  Dispatcher(Settings settings, std::uint64_t incarnation);
  Dispatcher(Dispatcher&&) noexcept;
  Dispatcher& operator=(Dispatcher&&) noexcept;
  ~Dispatcher();

  /// Its PlannerHello replaces the planner before it, or is refused for a lower epoch.
  void planner_up(SessionId session, Time now);
  void planner_message(SessionId session, wire::ToDispatcher message, Time now);
  void planner_down(SessionId session, Time now);

  void executor_up(SessionId session, Time now);
  void executor_message(SessionId session, wire::FromExecutor message, Time now);
  /// `reason` goes into logs and errors, as in "its connection closed".
  void executor_down(SessionId session, const std::string& reason, Time now);

  /// Fires the timers that are due, places tasks, and hands over all effects since the last call.
  Effects flush(Time now);

  /// Visits every executor and stage, so call it for a scrape, not in every turn.
  Counters counters() const;

  /// Cross-checks all state, and aborts if it is inconsistent. Slow; for tests.
  void validate() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace relight::dispatcher
