#pragma once

#include "relight/api/ops/collect.hpp"
#include "relight/api/ops/pairs.hpp"
#include "relight/api/random.hpp"

namespace relight::detail {

/// Throws unless it is at least 0, and without replacement at most 1.
void check_fraction(double fraction, bool with_replacement);
/// From 0 to 1, in steps that are in proportion to `weights`.
std::vector<double> split_points(const std::vector<double>& weights);
[[noreturn]] void throw_key_without_fraction();

/// A record that take_sample wants, and its place in the sample.
struct Pick {
  std::uint64_t partition;
  std::uint64_t position;
  std::uint64_t place;
};
/// In order of partition and position.
std::vector<Pick> pick_records(const std::vector<std::int64_t>& sizes, bool with_replacement,
                               std::size_t count, std::uint64_t seed);
std::size_t first_pick(Values<Pick> picks, Partition partition);

/// Keeps each record with the chance `fraction(record)`, or that many times on average.
template <class T, class Fraction>
void sample_records(Step& step, const Sink<T>& sink, bool with_replacement, std::uint64_t seed,
                    Fraction fraction) {
  Random random(seed, step.partition);
  Batch<T> batch(sink);
  step.read<T>([&](std::span<T> records) {
    if (!with_replacement) {
      return detail::send_kept(
          records, sink, [&](const T& record) { return random.uniform() < fraction(record); });
    }
    for (const T& record : records) {
      for (auto copies = random.poisson(fraction(record)); copies > 0; --copies)
        batch.add(T(record));
    }
    batch.flush();
  });
}

/// Random choices. The same seed gives the same choice from the same partitions.
template <class T>
class SampleOps {
 public:
  /// Each record with the chance `fraction`; with replacement, that many times on average.
  Dataset<T> sample(bool with_replacement, double fraction, std::uint64_t seed = random_id(),
                    Site site = Site::current()) const {
    check_fraction(fraction, with_replacement);
    return detail::define<T>(
        narrow(lineage_of(this), {"sample", site}, Keys::kept),
        [](Step& step, const Sink<T>& sink, bool with_replacement, double fraction,
           std::uint64_t seed) {
          detail::sample_records(step, sink, with_replacement, seed,
                                 [&](const T&) { return fraction; });
        },
        with_replacement, fraction, seed);
  }

  /// The same with a fraction for each key, from a map. A key that it lacks fails the job.
  template <class Fractions = MapOf<Owned<KeyOf<T>>, double>>
  Dataset<T> sample_by_key(bool with_replacement, const Fractions& fractions,
                           std::uint64_t seed = random_id(), Site site = Site::current()) const {
    using Table = std::map<std::string, double, std::less<>>;
    require_pairs<T>();
    Table table;
    engine::Arena scratch;
    for (const auto& [key, fraction] : fractions) {
      check_fraction(fraction, with_replacement);
      table.emplace(engine::to_field<engine::Use::key>(KeyOf<T>(key), scratch), fraction);
    }
    const auto body = [](Step& step, const Sink<T>& sink, bool with_replacement, const Table& table,
                         std::uint64_t seed) {
      engine::Arena scratch;
      detail::sample_records(step, sink, with_replacement, seed, [&](const T& record) {
        scratch.clear();
        const auto found = table.find(engine::to_field<engine::Use::key>(record.first, scratch));
        if (found == table.end()) throw_key_without_fraction();
        return found->second;
      });
    };
    return detail::define<T>(narrow(lineage_of(this), {"sample_by_key", site}, Keys::kept), body,
                             with_replacement, table, seed);
  }

  /// Datasets that share out the records, in proportion to `weights`.
  std::vector<Dataset<T>> random_split(const std::vector<double>& weights,
                                       std::uint64_t seed = random_id(),
                                       Site site = Site::current()) const {
    const auto body = [](Step& step, const Sink<T>& sink, double from, double to,
                         std::uint64_t seed) {
      Random random(seed, step.partition);
      step.read<T>([&](std::span<T> records) {
        detail::send_kept(records, sink, [&](const T&) {
          const double drawn = random.uniform();
          return from <= drawn && drawn < to;
        });
      });
    };
    const std::vector<double> points = split_points(weights);
    std::vector<Dataset<T>> splits;
    for (std::size_t i = 1; i < points.size(); ++i) {
      splits.push_back(
          detail::define<T>(narrow(lineage_of(this), {"random_split", site}, Keys::kept), body,
                            points[i - 1], points[i], seed));
    }
    return splits;
  }

  /// An action: `count` records in random order; without replacement, at most all there are.
  std::vector<Owned<T>> take_sample(bool with_replacement, std::int64_t count,
                                    std::uint64_t seed = random_id(),
                                    Site site = Site::current()) const {
    using Placed = std::pair<std::uint64_t, T>;
    const auto body = [](Step& step, const Sink<Placed>& sink, Values<Pick> picks) {
      std::size_t next = first_pick(picks, step.partition);
      const std::size_t end = first_pick(picks, step.partition + 1);
      if (next == end) return;
      std::uint64_t passed = 0;
      step.read<T>([&](std::span<T> records) {
        for (; next < end && picks[next].position < passed + records.size(); ++next) {
          detail::send_one(sink, Placed(picks[next].place, records[picks[next].position - passed]));
        }
        passed += records.size();
      });
    };
    const Call call{"take_sample", site};
    const std::size_t wanted = checked_count(count, call);
    const auto picks = pick_records(run<std::int64_t>(count_partitions<T>(lineage_of(this), call)),
                                    with_replacement, wanted, seed);
    auto placed =
        run<Placed>(detail::action<Placed>(lineage_of(this), call, body, detail::as_values(picks)));
    std::sort(placed.begin(), placed.end(),
              [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<Owned<T>> taken;
    taken.reserve(placed.size());
    for (auto& [place, record] : placed) taken.push_back(std::move(record));
    return taken;
  }
};

}  // namespace relight::detail
