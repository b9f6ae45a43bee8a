#include "web/findings.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "relight/core/activity.hpp"

namespace relight::planner::web {
namespace {

/// A task stands out if it has this many times the median of the others, and enough to matter.
constexpr double heavy_factor = 2.5;
constexpr double slow_factor = 3;
constexpr std::uint64_t min_heavy_bytes = 128 * KiB;
constexpr std::uint64_t min_slow_us = 500'000;
/// A hot key is the cause of a heavy partition if it is this much of it.
constexpr double min_key_part = 0.4;
constexpr std::size_t max_named_partitions = 4;

std::uint64_t time_of(const wire::TaskSample& task) { return task.metrics().duration_us(); }

std::string time_text(std::uint64_t micros) {
  return format_duration(std::chrono::microseconds{micros});
}

std::string plural(std::uint64_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// As in "partitions 3, 4 and 12 more".
std::string name_partitions(std::vector<Partition> some, std::size_t count) {
  std::ranges::sort(some);
  some.resize(std::min(some.size(), max_named_partitions));
  return fmt::format("partition{} {}{}", count == 1 ? "" : "s", fmt::join(some, ", "),
                     count > some.size() ? fmt::format(" and {} more", count - some.size()) : "");
}

Activity activity_of(const RunningTask& task) {
  return static_cast<Activity>(task.progress.activity);
}

/// The tasks of a stage, for comparing one with the rest.
class Tasks {
 public:
  using Measure = std::uint64_t (*)(const wire::TaskSample&);

  explicit Tasks(const ShownStage& stage) {
    const wire::StageRecordT& record = stage.record;
    for (const wire::TaskSample& task : record.sample) {
      if (task.status() == wire::TaskStatus::succeeded) succeeded_.push_back(task);
    }
    begun_ = succeeded_;
    for (const RunningTask* task : stage.running) {
      if (activity_of(*task) == Activity::at_barrier || activity_of(*task) == Activity::starting)
        continue;
      // It may not know yet how much it has to read.
      if (activity_of(*task) == Activity::fetching && bytes_read(task->sample(stage.now_us)) == 0) {
        all_.push_back(task->sample(stage.now_us));
        continue;
      }
      begun_.push_back(task->sample(stage.now_us));
    }
    all_begun_ = record.succeeded + (begun_.size() - succeeded_.size()) >= record.tasks;
    for (const auto* list : {&record.sample, &record.slowest, &record.heaviest, &record.killed}) {
      all_.insert(all_.end(), list->begin(), list->end());
    }
    all_.insert(all_.end(), begun_.begin(), begun_.end());
  }

  /// Null if there is no task.
  const wire::TaskSample* greatest(Measure measure) const {
    return all_.empty() ? nullptr : &*std::ranges::max_element(all_, {}, measure);
  }

  /// Over the other partitions. A running task's time so far can only raise it.
  std::optional<std::uint64_t> median_beside(const wire::TaskSample& task, Measure measure) const {
    const auto with_running = median_of(begun_, task, measure);
    if (measure == bytes_read || !with_running) return with_running;
    const auto of_ended = median_of(succeeded_, task, measure);
    return of_ended ? std::max(of_ended, with_running) : std::nullopt;
  }

  bool stands_out(const wire::TaskSample& task, Measure measure, double factor) const {
    const auto median = median_beside(task, measure);
    return median && static_cast<double>(measure(task)) > factor * static_cast<double>(*median);
  }
  bool is_slow(const wire::TaskSample& task) const {
    return time_of(task) > min_slow_us && stands_out(task, time_of, slow_factor);
  }
  bool is_heavy(const wire::TaskSample& task) const {
    return (bytes_read(task) > min_heavy_bytes || is_slow(task)) &&
           stands_out(task, bytes_read, heavy_factor);
  }

 private:
  /// Empty partitions count only if all the others are known to be. They end first, and a few keys
  /// in many partitions would make every task that has work stand out.
  std::optional<std::uint64_t> median_of(const std::vector<wire::TaskSample>& peers,
                                         const wire::TaskSample& task, Measure measure) const {
    std::vector<std::uint64_t> all;
    std::vector<std::uint64_t> with_input;
    for (const wire::TaskSample& other : peers) {
      if (other.partition() == task.partition()) continue;
      all.push_back(measure(other));
      if (bytes_read(other) > 0) with_input.push_back(measure(other));
    }
    const bool with_empty = with_input.empty() && (all_begun_ || bytes_read(task) == 0);
    std::vector<std::uint64_t>& values = with_empty ? all : with_input;
    if (values.empty()) return {};
    std::ranges::sort(values);
    return values[values.size() / 2];
  }

  bool all_begun_ = false;
  std::vector<wire::TaskSample> succeeded_;
  /// Those, and the running ones.
  std::vector<wire::TaskSample> begun_;
  std::vector<wire::TaskSample> all_;
};

std::string name_hot_keys(const ShownStage& stage) {
  std::string text;
  for (const KeyShare& key : stage.hot_keys) {
    text += fmt::format(
        " {} has about {:.0f}% of the records{}.",
        key.text.empty() ? "One key" : "The key " + key.text, 100 * key.share,
        stage.record.parents.size() > 1 ? fmt::format(" from stage {}", key.parent) : "");
  }
  return text;
}

Finding explain_splits(const ShownStage& stage) {
  std::vector<std::string> splits;
  for (const wire::SkewedPartition& split : stage.record.splits) {
    splits.push_back(fmt::format("partition {} ({}) into {} pieces", split.partition(),
                                 format_bytes(split.bytes()), split.pieces()));
  }
  const std::string& given_up = stage.record.split_given_up;
  return {"skew",
          fmt::format("Skewed keys: {} {}{}.{}", given_up.empty() ? "split" : "tried to split",
                      fmt::join(splits, ", "),
                      given_up.empty() ? "" : ", but ran unsplit, because " + given_up,
                      name_hot_keys(stage))};
}

Finding explain_heavy(const ShownStage& stage, const Tasks& tasks, const wire::TaskSample& task) {
  const std::string contrast =
      fmt::format("partition {} reads {}, against a median of {}.", task.partition(),
                  format_bytes(bytes_read(task)),
                  format_bytes(tasks.median_beside(task, bytes_read).value_or(0)));
  const std::uint64_t shuffled = task.metrics().shuffle_read_bytes();
  if (shuffled < task.metrics().input_bytes()) return {"uneven", "Uneven input: " + contrast};
  const std::uint64_t all =
      std::max({stage.shuffle_bytes, stage.record.total.shuffle_read_bytes(), shuffled});
  const bool key_is_cause =
      !stage.hot_keys.empty() && stage.hot_keys.front().weight * static_cast<double>(all) >=
                                     min_key_part * static_cast<double>(shuffled);
  if (key_is_cause) return {"skew", "Skewed keys: " + contrast + name_hot_keys(stage)};
  return {"uneven", "Uneven partitions: " + contrast +
                        (stage.knows_keys ? " No single key has most of its records." : "")};
}

Finding explain_slow(const Tasks& tasks, const wire::TaskSample& task) {
  return {
      "straggler",
      fmt::format("A straggler: partition {} has had {} on executor {}, against a median of {}{}.",
                  task.partition(), time_text(time_of(task)), to_hex(task.executor()).substr(0, 8),
                  time_text(tasks.median_beside(task, time_of).value_or(0)),
                  bytes_read(task) > 0 ? ", though its input is ordinary" : "")};
}

void add_imbalance(const ShownStage& stage, std::vector<Finding>& found) {
  const auto& splits = stage.record.splits;
  if (!splits.empty()) found.push_back(explain_splits(stage));
  const Tasks tasks{stage};
  const wire::TaskSample* heaviest = tasks.greatest(bytes_read);
  if (heaviest == nullptr) return;
  if (splits.empty() && tasks.is_heavy(*heaviest))
    found.push_back(explain_heavy(stage, tasks, *heaviest));
  const wire::TaskSample& slowest = *tasks.greatest(time_of);
  const bool is_split =
      std::ranges::count(splits, slowest.partition(), &wire::SkewedPartition::partition) > 0;
  if (tasks.is_slow(slowest) && !tasks.is_heavy(slowest) && !is_split)
    found.push_back(explain_slow(tasks, slowest));
}

void add_barrier(const ShownStage& stage, std::vector<Finding>& found) {
  std::vector<Partition> awaited;
  for (const RunningTask* task : stage.running) {
    if (activity_of(*task) != Activity::at_barrier) awaited.push_back(task->progress.partition);
  }
  if (awaited.empty() || awaited.size() == stage.running.size()) return;
  found.push_back({"barrier", fmt::format("At a barrier: {} of {} tasks, waiting for {}.",
                                          stage.running.size() - awaited.size(), stage.record.tasks,
                                          name_partitions(awaited, awaited.size()))});
}

void add_repeated_work(const wire::StageRecordT& stage, std::vector<Finding>& found) {
  for (const wire::StageLossT& loss : stage.losses) {
    found.push_back(
        {"loss", fmt::format("Lost {}, {}, which had to run again: {}.", plural(loss.tasks, "task"),
                             name_partitions(loss.partitions, loss.tasks), loss.reason)});
  }
  const auto repeat = std::find_if(stage.attempts.rbegin(), stage.attempts.rend(),
                                   [](const auto& attempt) { return !attempt.reason.empty(); });
  if (repeat != stage.attempts.rend()) {
    found.push_back({"resubmitted", fmt::format("Resubmitted {}: {}.",
                                                plural(repeat->tasks, "task"), repeat->reason)});
  }
  if (stage.failed > 0) found.push_back({"failures", plural(stage.failed, "attempt") + " failed."});
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace

std::vector<Finding> findings_of(const ShownStage& stage) {
  std::vector<Finding> found;
  add_barrier(stage, found);
  add_imbalance(stage, found);
  std::uint64_t spilled = stage.record.total.spilled_bytes();
  for (const RunningTask* task : stage.running) spilled += task->progress.metrics.spilled_bytes();
  if (spilled > 0) {
    found.push_back(
        {"spill", fmt::format("Short of memory: {} spilled to disk. More partitions or a "
                              "larger --slot-memory would help.",
                              format_bytes(spilled))});
  }
  add_repeated_work(stage.record, found);
  return found;
}

std::string cause_of(std::string_view error) {
  // The planner's words come first: "job 0 failed: stage 3 (...) failed on partition 2: ".
  const std::string_view first = error.substr(0, error.find('\n'));
  if (first.starts_with("job ")) {
    const std::size_t task = first.find(" on partition ");
    const std::size_t colon = first.find(": ", task == std::string_view::npos ? 0 : task);
    if (colon != std::string_view::npos) error.remove_prefix(colon + 2);
  }
  for (const std::string_view link :
       {"\n\nDuring handling of the above exception, another exception occurred:\n\n",
        "\n\nThe above exception was the direct cause of the following exception:\n\n"}) {
    const std::size_t last = error.rfind(link);
    if (last != std::string_view::npos) error.remove_prefix(last + link.size());
  }
  std::string_view line = take_line(error);
  if (line.ends_with("Traceback (most recent call last):")) {
    // The frames are indented, and all the lines of an exception group have a margin.
    const std::size_t margin = line.starts_with("  + ") ? 4 : 0;
    do {
      line = take_line(error);
      line.remove_prefix(std::min(margin, line.size()));
    } while (line.starts_with(' '));
  }
  std::string cause{line};
  // The message starts with a line break.
  while ((cause.empty() || cause.ends_with(": ")) && !error.empty()) cause += take_line(error);
  return cause;
}

}  // namespace relight::planner::web
