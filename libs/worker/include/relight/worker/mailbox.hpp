#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "relight/core/file.hpp"
#include "relight/worker/gauges.hpp"

namespace relight::worker {

/// Rises with every change to the mailbox, to schemas/worker.fbs or to the format of blocks.
inline constexpr std::uint32_t protocol = 3;
/// The most partitions in Fetch.ahead.
inline constexpr std::size_t max_cached_ahead = 256;

/// Set in a worker's environment.
inline constexpr const char* worker_variable = "RELIGHT_WORKER";

/// The descriptors that a worker starts with, after the standard three.
enum Descriptor : int {
  task_socket = 3,
  data_socket,
  mailbox_memory,
  /// The ends that the executor reads. The worker only looks whether they are empty.
  stdout_pipe,
  stderr_pipe,
  /// The memory that the executor receives this worker's input into.
  inbox_memory,
};

/// The messages of all tasks of a gang must fit in one frame.
inline std::size_t max_barrier_message(std::size_t tasks) {
  return (std::size_t{64} << 20) / tasks;
}

/// How many plans both ends remember having passed.
inline constexpr std::size_t kept_plans = 4;

/// Memory that an executor shares with one worker. Through it, a batch of tasks costs no system
/// call per task, and yet the executor can always tell which task runs, take back those that have
/// not started, and collect finished ones from a worker that is busy or dead.
///
/// Each task of a batch has a ticket. The worker takes it to run the task and the executor to
/// withdraw it; only one of them can.
class Mailbox {
 public:
  static constexpr std::uint32_t max_tasks = 1024;

  static Fd make_memory();
  explicit Mailbox(int memory);
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  /// The worker writes them, and the executor reads them.
  Gauges& gauges() const;

  // The executor's side. It trusts nothing that it reads.

  /// Only when every earlier task is accounted for. Returns the first ticket.
  std::uint64_t begin_batch(std::uint32_t tasks);
  bool withdraw(std::uint32_t place);
  /// The place of the task that was last started.
  std::uint32_t current() const;
  /// Copies of the letters that were posted since the last call. Throws an Error on damage.
  std::vector<std::string> collect();
  /// Has the next post() return `ring`. Collect once more afterwards.
  void ask_for_ring();
  std::string crash_report() const;

  // The worker's side.

  enum class Posted { quietly, ring, no_room };

  bool start(std::uint32_t place, std::uint64_t ticket);
  Posted post(std::string_view letter);
  /// For a signal handler to fill with text. It starts out as zeros.
  std::span<char> crash_space();

 private:
  struct Layout;

  bool take_ticket(std::uint32_t place, std::uint64_t ticket);

  Layout* shared_;
  std::uint64_t first_ticket_ = 1;
  std::uint32_t collected_ = 0;
};

}  // namespace relight::worker
