// The workloads of README.md, on the public API. Start it through `run`; peers/harness.py describes
// the protocol.

#include <chrono>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <limits>
#include <map>
#include <thread>

#include <fmt/format.h>
#include <relight/relight.hpp>
#include <unistd.h>

namespace {

using namespace std::chrono_literals;
using relight::Clock;
using relight::Dataset;
using relight::parse;
using relight::split;
using Number = std::int64_t;
using Pair = std::pair<Number, Number>;
using IntPair = std::pair<int, int>;

constexpr int iterations = 10;

struct Bench {
  relight::Context& ctx;
  int tasks;
  std::string data;
  /// A folder that does not exist yet.
  std::string out;
};

struct Result {
  /// Doubles hold every check exactly.
  std::vector<double> check;
  /// Of each job of `latency`.
  std::vector<double> jobs;
  /// If only a part of the run counts.
  std::optional<double> seconds;
};

template <class... Numbers>
Result check(Numbers... numbers) {
  return {.check = {static_cast<double>(numbers)...}};
}

double since(relight::Time start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Number job(const Bench& bench, int tasks) { return bench.ctx.range(0, tasks, tasks).count(); }

Result trivial(const Bench& bench) { return check(job(bench, 2)); }

Result tasks(const Bench& bench) { return check(job(bench, bench.tasks)); }

Result latency(const Bench& bench) {
  Result result = check(0);
  for (int i = 0; i < 200; ++i) {
    const auto start = Clock::now();
    result.check[0] += static_cast<double>(job(bench, 2));
    result.jobs.push_back(since(start));
  }
  return result;
}

constexpr auto add_pairs = [](auto a, auto b) {
  return std::pair{a.first + b.first, a.second + b.second};
};

Result digest(const Dataset<Pair>& pairs) {
  const auto [keys, sum] =
      pairs.map([](Number key, Number value) { return Pair{1, key ^ value}; }).reduce(add_pairs);
  return check(keys, sum);
}

Result chain(const Bench& bench) {
  auto pairs = bench.ctx.range(0, 100, 4).map([](Number key) { return Pair{key, key}; });
  for (int i = 0; i < 50; ++i) {
    pairs = pairs.map([](Number key, Number value) { return Pair{(7 * key + 1) % 100, value + 1}; })
                .reduce_by_key(std::plus<>{}, 4);
  }
  return digest(pairs);
}

Result wide_shuffle(const Bench& bench) {
  return digest(bench.ctx.range(0, 1'000'000, 1000)
                    .map([](Number n) { return Pair{n * 7919 % 100'003, n}; })
                    .reduce_by_key(std::plus<>{}, 1000));
}

Result wordcount(const Bench& bench) {
  const auto counts = bench.ctx.text_file(bench.data + "/text")
                          .flat_map([](std::string_view line) { return relight::words(line); })
                          .map([](std::string_view word) { return std::pair{word, Number{1}}; })
                          .reduce_by_key(std::plus<>{})
                          .values()
                          .cache();
  Result result = check(counts.count());
  for (const Number count : counts.top(10)) result.check.push_back(static_cast<double>(count));
  return result;
}

Result sort(const Bench& bench) {
  bench.ctx.binary_records(bench.data + "/records", 100)
      .sort_by([](std::string_view record) { return record.substr(0, 10); })
      .save_as_binary_records(bench.out, 100);
  return {};
}

/// The last two of a table's columns.
template <std::size_t columns>
Dataset<IntPair> read_pairs(const Bench& bench, const std::string& name) {
  return bench.ctx.text_file(bench.data + "/" + name).map([](std::string_view line) {
    const auto fields = split<columns>(line, ',');
    return IntPair{parse<int>(fields[columns - 2]), parse<int>(fields[columns - 1])};
  });
}

Result join(const Bench& bench) {
  const auto totals =
      read_pairs<2>(bench, "customers")
          .join(read_pairs<3>(bench, "orders"))
          .map([](int, IntPair joined) { return std::pair{joined.first, Number{joined.second}}; })
          .reduce_by_key(std::plus<>{})
          .collect();
  Number weighted = 0;
  for (const auto& [region, total] : totals) weighted += (region + 1) * total;
  return check(totals.size(), weighted);
}

Result pagerank(const Bench& bench) {
  const auto links = read_pairs<2>(bench, "edges").group_by_key().cache();
  auto ranks = links.map_values([](const auto&) { return 1.0; });
  for (int i = 0; i < iterations; ++i) {
    ranks = links.join(ranks)
                .flat_map<std::pair<int, double>>([](const auto& node, auto& emit) {
                  const auto& [targets, rank] = node.second;
                  const double share = rank / static_cast<double>(targets.size());
                  for (const int target : targets) emit(target, share);
                })
                .reduce_by_key(std::plus<>{})
                .map_values([](double received) { return 0.15 + 0.85 * received; });
  }
  const auto [nodes, squares] =
      ranks.map([](int, double rank) { return std::pair{Number{1}, rank * rank}; })
          .reduce(add_pairs);
  return check(nodes, squares);
}

constexpr std::size_t dimensions = 8;
using Point = std::array<double, dimensions>;
using Centres = std::vector<Point>;

Point parse_point(std::string_view line) {
  const auto fields = split<dimensions>(line, ',');
  Point point;
  for (std::size_t d = 0; d < dimensions; ++d) point[d] = parse<double>(fields[d]);
  return point;
}

double squared_distance(const Point& a, const Point& b) {
  double sum = 0;
  for (std::size_t d = 0; d < dimensions; ++d) sum += (a[d] - b[d]) * (a[d] - b[d]);
  return sum;
}

std::size_t nearest(const Point& point, const Centres& centres) {
  std::size_t best = 0;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t c = 0; c < centres.size(); ++c) {
    const double distance = squared_distance(point, centres[c]);
    if (distance < least) {
      least = distance;
      best = c;
    }
  }
  return best;
}

Result kmeans(const Bench& bench) {
  struct Total {
    Point sum;
    double count;
  };
  const auto points = bench.ctx.text_file(bench.data + "/points")
                          .map([](std::string_view line) { return parse_point(line); })
                          .cache();
  Centres centres;
  std::ifstream initial(bench.data + "/centres");
  for (std::string line; std::getline(initial, line);) centres.push_back(parse_point(line));

  const auto assign = [](const Point& point, const relight::Broadcast<Centres>& centres) {
    return std::pair{nearest(point, centres.value()), Total{point, 1}};
  };
  const auto add = [](Total& total, const Total& more) {
    for (std::size_t d = 0; d < dimensions; ++d) total.sum[d] += more.sum[d];
    total.count += more.count;
  };
  for (int i = 0; i < iterations; ++i) {
    const auto totals =
        points.map(assign, bench.ctx.broadcast(centres)).reduce_by_key(add).collect();
    for (const auto& [c, total] : totals) {
      for (std::size_t d = 0; d < dimensions; ++d) centres[c][d] = total.sum[d] / total.count;
    }
  }
  double weighted = 0;
  for (std::size_t c = 0; c < centres.size(); ++c) {
    for (const double coordinate : centres[c]) weighted += static_cast<double>(c + 1) * coordinate;
  }
  return check(weighted);
}

/// Waits until both executors run tasks, and returns the newer one's process id.
pid_t executor_pid(const Bench& bench) {
  while (true) {
    const auto parents = bench.ctx.range(0, 8, 8).map([](Number) {
      std::this_thread::sleep_for(100ms);
      return getppid();
    });
    const auto pids = parents.count_by_value();
    if (pids.size() == 2) return pids.rbegin()->first;
  }
}

/// Sends an executor `signal` after the 20th reduce task. Zero does nothing to it.
template <int signal>
Result recovery(const Bench& bench) {
  const pid_t executor = executor_pid(bench);
  const auto start = Clock::now();
  const auto sums = bench.ctx.range(0, 40, 40)
                        .flat_map<Pair>([](Number task, auto& emit) {
                          std::this_thread::sleep_for(100ms);
                          for (Number key = 0; key < 40; ++key) emit(key, task);
                        })
                        .reduce_by_key(std::plus<>{}, 40);
  const auto slow_sum = [](auto& pairs) {
    Number sum = 0;
    for (const Pair& pair : pairs) sum += pair.second;
    std::this_thread::sleep_for(100ms);
    return sum;
  };
  Result result = check(0);
  int reduced = 0;
  bench.ctx.run_job(sums, slow_sum, [&](int, Number sum) {
    result.check[0] += static_cast<double>(sum);
    if (++reduced == 20) kill(executor, signal);
  });
  result.seconds = since(start);
  return result;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, Result (*)(const Bench&)> workloads{
      {"trivial", trivial},
      {"latency", latency},
      {"tasks", tasks},
      {"chain", chain},
      {"wide-shuffle", wide_shuffle},
      {"wordcount", wordcount},
      {"sort", sort},
      {"join", join},
      {"pagerank", pagerank},
      {"kmeans", kmeans},
      {"undisturbed", recovery<0>},
      {"recovery", recovery<SIGKILL>},
      {"hang", recovery<SIGSTOP>}};
  if (argc != 6 || !workloads.contains(argv[1])) {
    fmt::print(stderr, "usage: relight-bench WORKLOAD RUNS TASKS DATA OUT\n");
    return 2;
  }
  relight::Context ctx;
  for (int run = 0; run < parse<int>(argv[2]); ++run) {
    const Bench bench{ctx, parse<int>(argv[3]), argv[4], fmt::format("{}/{}", argv[5], run)};
    const auto start = Clock::now();
    const Result result = workloads.at(argv[1])(bench);
    fmt::print("RESULT {{\"seconds\": {}, \"check\": [{}], \"jobs\": [{}]}}\n",
               result.seconds.value_or(since(start)), fmt::join(result.check, ", "),
               fmt::join(result.jobs, ", "));
    std::fflush(stdout);
    if (std::string line; std::getline(std::cin, line) && line == "stop") break;
  }
}
