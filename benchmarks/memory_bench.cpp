// Sorts, joins, groups and folds twenty times the memory of an embedded cluster's two slots, checks
// the answers, and prints the workers' peak heap. Usage: relight-bench-memory [SLOT_MEMORY]

#include <atomic>
#include <fstream>
#include <thread>

#include <fmt/core.h>
#include <relight/relight.hpp>
#include <unistd.h>

namespace {

using Number = std::int64_t;
using Payload = std::array<Number, 11>;
using Row = std::pair<Number, Payload>;

std::uint64_t heap_of(pid_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  std::uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> kibibytes;
  }
  return kibibytes * relight::KiB;
}

/// Both workers' process ids, once both are up.
std::vector<pid_t> worker_pids(relight::Context& ctx) {
  const auto pids = ctx.range(0, 8, 8).map([](Number) {
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
    return getpid();
  });
  const auto distinct = pids.distinct().collect();
  return distinct.size() == 2 ? distinct : worker_pids(ctx);
}

/// `run` returns whether its answer is right. The heap is sampled every millisecond.
bool measure(relight::Context& ctx, const char* name, const std::function<bool()>& run) {
  const std::vector<pid_t> workers = worker_pids(ctx);
  std::atomic<std::uint64_t> peak = 0;
  const std::jthread sampler([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds{1})) {
      for (const pid_t pid : workers) peak = std::max(peak.load(), heap_of(pid));
    }
  });
  const auto start = relight::Clock::now();
  const bool correct = run();
  fmt::print("{:12} {:9} peak heap {} ({:.2f} of the budget), {}\n", name,
             relight::format_duration(relight::Clock::now() - start), relight::format_bytes(peak),
             static_cast<double>(peak) / static_cast<double>(ctx.settings().slot_memory),
             correct ? "correct" : "WRONG");
  return correct;
}

}  // namespace

int main(int argc, char** argv) {
  relight::Settings settings;
  settings.slots = 2;
  settings.slot_memory = relight::parse_bytes(argc > 1 ? argv[1] : "64MiB");
  relight::Context ctx(settings);

  const auto count = static_cast<Number>(20 * 2 * settings.slot_memory / sizeof(Row));
  const auto make = [](Number n) { return Row(relight::mix(n), {n}); };
  const auto rows = [&](Number size) { return ctx.range(0, size, 2).map(make); };
  const auto rising = [](relight::Records<Number>& keys) {
    Number last = std::numeric_limits<Number>::min();
    Number in_order = 0;
    for (const Number key : keys) in_order += key >= std::exchange(last, key) ? 1 : 0;
    return std::optional(in_order);
  };
  const auto same = [](const Payload& a, const Payload& b) { return a == b; };
  const auto first = [](const Payload& a, const Payload&) { return a; };
  const auto one_key = [](const Row& row) { return Row(0, row.second); };
  const auto size = [](const auto& values) { return std::distance(values.begin(), values.end()); };

  const std::pair<const char*, std::function<bool()>> checks[] = {
      {"sort",
       [&] { return rows(count).sort_by_key().keys().map_partitions(rising).sum() == count; }},
      {"join",
       [&] {
         return rows(count / 2).join(rows(count / 2)).values().filter(same).count() == count / 2;
       }},
      {"reduce", [&] { return rows(count).reduce_by_key(first).count() == count; }},
      {"one group",
       [&] { return rows(count).map(one_key).group_by_key().values().map(size).sum() == count; }}};
  bool correct = true;
  for (const auto& [name, run] : checks) correct &= measure(ctx, name, run);
  return correct ? 0 : 1;
}
