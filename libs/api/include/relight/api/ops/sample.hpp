#pragma once

#include "relight/api/ops/collect.hpp"
#include "relight/api/ops/pairs.hpp"
#include "relight/api/random.hpp"

namespace relight::detail {

/// Throws unless it is at least 0, and without replacement at most 1.
void check_fraction(double fraction, bool with_replacement);
/// From 0 to 1, in steps that are in proportion to `weights`.
std::vector<double> split_points(const std::vector<double>& weights);

/// Encoded keys, each with its fraction.
using FractionList = std::vector<std::pair<std::string_view, double>>;

class FractionTable {
 public:
  /// Of a key that is listed twice, the first fraction counts.
  explicit FractionTable(const FractionList& list);

  /// One for each key, valid until the next call. Throws a FatalError for a key that it lacks.
  const double* look_up(std::span<const engine::Entry> keys);

 private:
  engine::KeyTable keys_;
  std::vector<double> by_id_;
  std::vector<engine::KeyId> ids_;
  std::vector<double> found_;
};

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

/// Keeps each record with a chance, or that many times on average.
template <class T>
class Sampler {
 public:
  Sampler(const Step& step, const Sink<T>& sink, bool with_replacement, std::uint64_t seed)
      : sink_(sink),
        batch_(sink),
        with_replacement_(with_replacement),
        random_(seed, step.partition) {}

  /// `next_fraction()` is called once for each record, in order.
  template <class NextFraction>
  void offer(std::span<T> records, NextFraction next_fraction) {
    if (!with_replacement_) {
      return detail::send_kept(records, sink_,
                               [&](const T&) { return random_.uniform() < next_fraction(); });
    }
    for (const T& record : records) {
      for (auto copies = random_.poisson(next_fraction()); copies > 0; --copies) {
        batch_.add(T(record));
      }
    }
    batch_.flush();
  }

 private:
  Sink<T> sink_;
  Batch<T> batch_;
  bool with_replacement_;
  Random random_;
};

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
          Sampler<T> sampler(step, sink, with_replacement, seed);
          step.read<T>(
              [&](std::span<T> records) { sampler.offer(records, [=] { return fraction; }); });
        },
        with_replacement, fraction, seed);
  }

  /// The same with a fraction for each key, from a map. A key that it lacks fails the job.
  template <class Fractions = MapOf<Owned<KeyOf<T>>, double>>
  Dataset<T> sample_by_key(bool with_replacement, const Fractions& fractions,
                           std::uint64_t seed = random_id(), Site site = Site::current()) const {
    require_pairs<T>();
    FractionList list;
    engine::Arena arena;
    for (const auto& [key, fraction] : fractions) {
      check_fraction(fraction, with_replacement);
      list.emplace_back(arena.copy(engine::to_field<engine::Use::key>(KeyOf<T>(key), arena)),
                        fraction);
    }
    const auto body = [](Step& step, const Sink<T>& sink, bool with_replacement,
                         const FractionList& list, std::uint64_t seed) {
      FractionTable table(list);
      Sampler<T> sampler(step, sink, with_replacement, seed);
      EntryMaker maker;
      step.read<T>([&](std::span<T> batch) {
        maker.convert_keys(batch, [&](std::span<const engine::Entry> keys, std::span<T> records) {
          sampler.offer(records, [next = table.look_up(keys)]() mutable { return *next++; });
        });
      });
    };
    return detail::define<T>(narrow(lineage_of(this), {"sample_by_key", site}, Keys::kept), body,
                             with_replacement, list, seed);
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
          return (from <= drawn) == (drawn < to);  // Both, without a branch to mispredict.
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
