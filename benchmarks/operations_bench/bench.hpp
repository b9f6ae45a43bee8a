#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <relight/relight.hpp>

namespace bench {

using Number = std::int64_t;
using relight::Dataset;

inline constexpr int partitions = 4;
/// From this many records on, the operations of a fixed, large size are timed too.
inline constexpr Number many_records = 10'000'000;

/// The key of record `n`, below `keys`. Skewed keys follow Zipf's law.
int key_of(Number n, Number keys, bool skewed);

/// Times operations, checks their answers, and prints a JSON line for each.
class Bench {
 public:
  struct Answer {
    Answer(Number value, double tolerance = 0) : value(value), tolerance(tolerance) {}

    Number value;
    double tolerance;
  };

  /// `patterns` are globs for "operation/keys/uniform" or ".../skewed"; none means all.
  Bench(Number records, std::vector<std::string> patterns);
  ~Bench();

  /// What the measurements that follow are of.
  struct Input {
    Number records;
    std::string keys = "int";
    bool skewed = false;
  };
  void describe(Input input) { input_ = std::move(input); }
  /// `set_up` runs, untimed, before the next operation that is wanted, unless it is replaced first.
  void prepare(std::function<void()> set_up) { set_up_ = std::move(set_up); }

  /// Throws unless `run` returns `expected`. One that is quick is repeated, for the median.
  void time(const std::string& operation, Answer expected, const std::function<Number()>& run);

  /// A path that does not exist yet, in a folder that clear_scratch() empties.
  std::string new_path();
  void clear_scratch() const;

  relight::Context ctx;
  const Number records;

 private:
  bool wanted(const std::string& operation) const;

  std::vector<std::string> patterns_;
  Input input_{records};
  std::function<void()> set_up_;
  std::filesystem::path scratch_;
  int paths_ = 0;
};

void time_unkeyed(Bench& bench);
void time_keyed(Bench& bench);
void time_files(Bench& bench);
void time_transfers(Bench& bench);

}  // namespace bench
