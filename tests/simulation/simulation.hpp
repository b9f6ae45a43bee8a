#pragma once

#include <cstdint>

namespace relight::simulation {

struct Summary {
  std::uint64_t steps = 0;
  std::uint64_t faults = 0;
  std::uint64_t jobs_succeeded = 0;
  std::uint64_t jobs_out_of_retries = 0;
  std::uint64_t local_checkpoints_lost = 0;
  std::uint64_t partitions_from_pieces = 0;
  std::uint64_t barriers_passed = 0;
  /// A last random number, which differs if anything before it did.
  std::uint64_t last_draw = 0;

  bool operator==(const Summary&) const = default;
};

/// Runs a cluster through the jobs and faults of one seed. Aborts, having said why, if anything
/// goes wrong.
Summary simulate(std::uint64_t seed, bool tell_story);

}  // namespace relight::simulation
