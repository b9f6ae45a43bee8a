// Estimates pi from rounds of random points. Each round is a named checkpoint, so a run that was
// stopped, or is asked for more rounds, goes on where the last one ended. That needs a cluster from
// `relight up`, or a folder in RELIGHT_CHECKPOINT_DIR.

#include <iomanip>
#include <iostream>
#include <random>

#include <relight/relight.hpp>

constexpr std::int64_t batches_per_round = 16;
constexpr std::int64_t points_per_batch = 250'000;

// Seeded by the batch's number, so a task that runs again gives the same answer.
std::int64_t count_hits(std::int64_t batch, const relight::Accumulator<std::int64_t>& drawn) {
  std::mt19937_64 random(batch);
  std::uniform_real_distribution<double> coordinate;
  std::int64_t hits = 0;
  for (std::int64_t point = 0; point < points_per_batch; ++point) {
    const double x = coordinate(random);
    const double y = coordinate(random);
    hits += x * x + y * y < 1 ? 1 : 0;
  }
  drawn.add(points_per_batch);
  return hits;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: " << argv[0] << " NAME ROUNDS\n";
    return 2;
  }
  const std::string name = argv[1];
  const int rounds = relight::parse<int>(argv[2]);
  relight::Context ctx;

  const auto drawn = ctx.accumulator<std::int64_t>();
  std::int64_t hits = 0;
  for (int round = 1; round <= rounds; ++round) {
    hits += ctx.range((round - 1) * batches_per_round, round * batches_per_round, batches_per_round)
                .map(count_hits, drawn)
                .checkpoint(name + "-" + std::to_string(round))
                .sum();
    const double points = 1.0 * round * batches_per_round * points_per_batch;
    std::cout << "round " << round << '\t' << std::setprecision(8) << 4 * hits / points << '\n'
              << std::flush;
  }
  std::cout << "points drawn by this run\t" << drawn.value() << '\n';
}
