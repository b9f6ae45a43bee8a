#include <cstdio>
#include <cstdlib>
#include <functional>
#include <new>

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "relight/core/error.hpp"
#include "relight/core/flags.hpp"
#include "relight/core/process.hpp"
#include "simulation.hpp"

namespace relight::simulation {
namespace {

/// One seed in this many runs twice, to prove that it replays.
constexpr std::uint64_t replay_distance = 20;
constexpr unsigned longest_seed_seconds = 120;

/// Shared with the child that runs the seeds, so that it outlives an abort.
struct Progress {
  std::uint64_t seed = 0;
  Summary sum;
};

bool succeeds_in_child(const std::function<void()>& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child < 0) throw_errno("fork");
  if (child == 0) {
    work();
    std::fflush(stdout);
    std::_Exit(0);
  }
  const int status = wait_for_exit(child);
  return status == 0;
}

void run_seeds(Progress& progress, std::uint64_t end, bool tell_story) {
  for (; progress.seed < end; ++progress.seed) {
    alarm(longest_seed_seconds);
    const Summary run = simulate(progress.seed, tell_story);
    if (progress.seed % replay_distance == 0) RELIGHT_CHECK(simulate(progress.seed, false) == run);
    progress.sum.steps += run.steps;
    progress.sum.barriers_passed += run.barriers_passed;
    progress.sum.faults += run.faults;
    progress.sum.jobs_succeeded += run.jobs_succeeded;
    progress.sum.jobs_out_of_retries += run.jobs_out_of_retries;
    progress.sum.local_checkpoints_lost += run.local_checkpoints_lost;
    progress.sum.partitions_from_pieces += run.partitions_from_pieces;
  }
}

int run(int argc, char** argv) {
  std::uint64_t first = 1;
  std::uint64_t seeds = 1;
  bool story = false;
  bool keep_going = false;
  Flags flags{"relight-simulator", "Runs the scheduler's state machines under seeded faults."};
  flags.number("seed", first, "The first seed");
  flags.number("seeds", seeds, "How many seeds to run");
  flags.toggle("story", story, "Print every message and fault");
  flags.toggle("keep-going", keep_going, "List every failing seed instead of one's story");
  flags.parse(argc, argv);

  void* shared =
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw_errno("mmap");
  Progress& progress = *new (shared) Progress{.seed = first};
  std::uint64_t failures = 0;
  while (!succeeds_in_child([&] { run_seeds(progress, first + seeds, story); })) {
    ++failures;
    if (!keep_going && !story)
      succeeds_in_child([&] { run_seeds(progress, progress.seed + 1, true); });
    fmt::print("seed {0} failed; replay it with --seed {0} --story\n", progress.seed++);
    if (!keep_going) return 1;
  }
  const Summary& sum = progress.sum;
  fmt::print(
      "{} seeds, {} failed: {} events, {} faults, {} answers checked, {} jobs out of retries, "
      "{} without their local checkpoint, {} partitions read from pieces, {} barriers passed\n",
      seeds, failures, sum.steps, sum.faults, sum.jobs_succeeded, sum.jobs_out_of_retries,
      sum.local_checkpoints_lost, sum.partitions_from_pieces, sum.barriers_passed);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace relight::simulation

int main(int argc, char** argv) { return relight::simulation::run(argc, argv); }
