// The jobs that the chaos tests disturb. Usage: chaos_job gated|save|random|stream FOLDER, or
// chaos_job small FOLDER JOBS. The test follows and steers them through files in FOLDER.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <relight/relight.hpp>
#include <unistd.h>

namespace {

using namespace std::chrono_literals;
using Number = std::int64_t;
using Counter = relight::Accumulator<Number, std::plus<>>;

bool is_held(const std::string& folder, const std::string& name) {
  return access((folder + "/hold-" + name).c_str(), F_OK) == 0;
}

/// Appends the name, the executor's process and the time to FOLDER/runs, in one write.
void note(const std::string& folder, const std::string& name) {
  std::ofstream(folder + "/runs", std::ios::app)
      << name << ' ' << getppid() << ' '
      << std::chrono::steady_clock::now().time_since_epoch().count() << '\n';
}

void pass_gate(const std::string& folder, const std::string& stage) {
  const std::string name = stage + std::to_string(relight::this_task().partition());
  note(folder, name);
  const auto pause = is_held(folder, "busily") ? 0ms : 10ms;
  while (is_held(folder, name)) std::this_thread::sleep_for(pause);
}

void expect(const char* what, Number actual, Number expected) {
  if (actual == expected) return;
  throw relight::Error("WRONG ANSWER: " + std::string{what} + " is " + std::to_string(actual) +
                       ", and should be " + std::to_string(expected));
}

void gated(relight::Context& context, const std::string& folder) {
  using Pair = std::pair<std::string, Number>;
  const Counter records = context.accumulator<Number>();
  const auto totals =
      context.range(0, 8, 8)
          .flat_map(
              [](Number map, const std::string& folder, const Counter& records) {
                pass_gate(folder, "map");
                std::vector<Pair> pairs;
                for (int key = 0; key < 1000; ++key) {
                  // Long enough for each map output to be a file.
                  pairs.emplace_back("key-" + std::to_string(key) + std::string(400, '.'), map + 1);
                  records.add(1);
                }
                return pairs;
              },
              folder, records)
          .reduce_by_key(std::plus<>{}, 4)
          .map_partitions(
              [](relight::Records<Pair>& pairs, const std::string& folder) {
                std::vector<Number> totals;
                for (const Pair& pair : pairs) totals.push_back(pair.second);
                pass_gate(folder, "reduce");
                return totals;
              },
              folder)
          .collect();
  Number sum = 0;
  for (const Number total : totals) sum += total;
  std::printf("keys %zu sum %ld accumulated %ld\n", totals.size(), sum, records.value());
}

/// Writes one line, which names the executor, to each of two files.
void save(relight::Context& context, const std::string& folder) {
  const auto line = [](Number, const std::string& folder) {
    pass_gate(folder, "write");
    return std::to_string(getppid());
  };
  context.range(0, 2, 2).map(line, folder).save_as_text_file(folder + "/out");
}

Number random_key() {
  static std::mt19937_64 random{std::random_device{}()};
  return static_cast<Number>(random() % 1'000'000);
}

/// Two shuffles whose keys differ in every attempt, so a result that mixed two generations of its
/// input would lose or repeat numbers. The results are too large to travel in control messages.
void random_round(relight::Context& context, Number round) {
  constexpr Number count = 24'000;
  const Counter records = context.accumulator<Number>();
  const Counter key_sum = context.accumulator<Number>();
  const auto weights = context.broadcast(std::vector<Number>(10'000, round + 1));
  auto keyed = context.range(0, count, 6)
                   .map(
                       [](Number n, const Counter& records,
                          const relight::Broadcast<std::vector<Number>>& weights) {
                         if (n % 1000 == 0) std::this_thread::sleep_for(10ms);
                         records.add(1);
                         return std::pair{random_key(), n * weights.value()[n % 10'000]};
                       },
                       records, weights);
  if (round % 2 == 1) keyed = keyed.cache();
  const auto result = keyed.reduce_by_key(std::plus<>{}, 4)
                          .map(
                              [](const std::pair<Number, Number>& pair, const Counter& key_sum) {
                                const Number key = random_key();
                                key_sum.add(key * (pair.second % 7));
                                return std::pair{key, pair.second};
                              },
                              key_sum)
                          .partition_by(3)
                          .collect();
  Number sum = 0;
  Number keys = 0;
  for (const auto& [key, value] : result) {
    sum += value;
    keys += key * (value % 7);
  }
  const Number expected_sum = (round + 1) * count * (count - 1) / 2;
  expect("the sum", sum, expected_sum);
  expect("the accumulator of records", records.value(), count);
  expect("the accumulator of random keys", key_sum.value(), keys);
  if (round % 2 == 1) expect("the sum of the cache", keyed.values().sum(), expected_sum);
}

void small_job(relight::Context& context, bool with_shuffle) {
  const auto numbers = context.range(0, 100, 2);
  if (!with_shuffle) return expect("the count", numbers.count(), 100);
  const auto pairs = numbers.map([](Number n) { return std::pair{n % 10, n}; });
  expect("the count of keys", pairs.reduce_by_key(std::plus<>{}).count(), 10);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string& mode = arguments.at(0);
  const std::string& folder = arguments.at(1);
  relight::Context context;
  if (mode == "gated") {
    gated(context, folder);
  } else if (mode == "save") {
    save(context, folder);
  } else if (mode == "small") {
    for (int job = std::stoi(arguments.at(2)); job > 0; --job) small_job(context, job % 2 == 0);
  } else {
    Number round = 0;
    for (; is_held(folder, "end"); ++round) {
      mode == "random" ? random_round(context, round) : small_job(context, false);
      note(folder, "round");
      std::this_thread::sleep_for(1ms);
    }
    std::printf("%ld rounds\n", round);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
