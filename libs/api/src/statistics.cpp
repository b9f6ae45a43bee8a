#include "relight/api/ops/statistics.hpp"

#include <cmath>

namespace relight {

void Stats::merge(const Stats& other) {
  if (other.count_ == 0) return;
  const double share =
      static_cast<double>(other.count_) / static_cast<double>(count_ + other.count_);
  const double apart = other.mean_ - mean_;
  squares_ += other.squares_ + static_cast<double>(count_) * share * apart * apart;
  mean_ += apart * share;
  count_ += other.count_;
  sum_ += other.sum_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

double Stats::mean() const { return count_ > 0 ? mean_ : NAN; }
double Stats::variance() const { return count_ > 0 ? squares_ / static_cast<double>(count_) : NAN; }
double Stats::stdev() const { return std::sqrt(variance()); }
double Stats::sample_variance() const {
  return count_ > 1 ? squares_ / static_cast<double>(count_ - 1) : NAN;
}
double Stats::sample_stdev() const { return std::sqrt(sample_variance()); }

}  // namespace relight

namespace relight::detail {

std::vector<double> even_edges(const Stats& stats, std::int64_t buckets) {
  if (buckets < 1) throw Error("a histogram needs at least one bucket");
  if (!std::isfinite(stats.min()) || !std::isfinite(stats.max()) || std::isnan(stats.sum())) {
    throw Error("a histogram of no numbers, or of infinity or NaN, needs its edges to be given");
  }
  if (stats.min() == stats.max()) buckets = 1;
  std::vector<double> edges;
  const double range = stats.max() - stats.min();
  for (std::int64_t i = 0; i < buckets; ++i) {
    edges.push_back(stats.min() + range * static_cast<double>(i) / static_cast<double>(buckets));
  }
  edges.push_back(stats.max());
  return edges;
}

void check_edges(const std::vector<double>& edges) {
  const auto falls = [](double a, double b) { return !(a <= b); };
  if (edges.size() < 2 || std::adjacent_find(edges.begin(), edges.end(), falls) != edges.end()) {
    throw Error("a histogram needs at least two edges, in rising order");
  }
}

void count_in_bucket(std::vector<std::int64_t>& counts, const std::vector<double>& edges,
                     double value) {
  if (!(value >= edges.front() && value <= edges.back())) return;
  std::size_t bucket = 0;
  for (std::size_t left = counts.size(); left > 1; left -= left / 2) {
    bucket += edges[bucket + left / 2] <= value ? left / 2 : 0;
  }
  ++counts[bucket];
}

Sketch make_sketch(double relative_error) {
  if (!(relative_error >= 0.0003)) {
    throw Error("count_approx_distinct needs a relative error of at least 0.0003");
  }
  const double registers = std::max(std::pow(1.04 / relative_error, 2), 16.0);
  return Sketch(std::bit_ceil(static_cast<std::size_t>(registers)));
}

void add_to_sketch(Sketch& sketch, std::string_view key) {
  // Mixed again, since the keys of a shuffled partition share bits of their hash.
  const std::uint64_t hash = mix(engine::hash_key(key));
  const std::size_t index_bits = sketch.size() - 1;
  std::uint8_t& rank = sketch[hash & index_bits];
  rank = std::max(rank, static_cast<std::uint8_t>(std::countl_zero(hash | index_bits) + 1));
}

void merge_sketches(Sketch& sketch, const Sketch& other) {
  for (std::size_t i = 0; i < sketch.size(); ++i) sketch[i] = std::max(sketch[i], other[i]);
}

/// Ertl's estimator, which is unbiased for small counts too.
std::int64_t estimate_distinct(const Sketch& sketch) {
  const auto registers = static_cast<double>(sketch.size());
  double sum = 0;
  double empty = 0;
  for (const std::uint8_t rank : sketch) rank == 0 ? ++empty : sum += std::ldexp(1.0, -rank);
  if (empty == registers) return 0;
  double power = empty / registers;
  sum += registers * power;
  for (double weight = registers; power > 0; weight *= 2) sum += weight * (power *= power);
  return std::llround(registers * registers / (2 * std::log(2.0) * sum));
}

}  // namespace relight::detail
