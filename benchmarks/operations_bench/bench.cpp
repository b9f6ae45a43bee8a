#include "bench.hpp"

#include <chrono>
#include <cmath>

#include <fmt/core.h>
#include <fnmatch.h>

namespace bench {

int key_of(Number n, Number keys, bool skewed) {
  const double drawn = static_cast<double>(relight::mix(n) >> 11) * 0x1p-53;
  const auto range = static_cast<double>(keys);
  return static_cast<int>(skewed ? std::pow(range, drawn) - 1 : range * drawn);
}

Bench::Bench(Number records, std::vector<std::string> patterns)
    : records(records),
      patterns_(std::move(patterns)),
      scratch_(std::filesystem::temp_directory_path() /
               fmt::format("relight-bench-{:x}", relight::random_id())) {}

Bench::~Bench() { clear_scratch(); }

bool Bench::wanted(const std::string& operation) const {
  const auto label =
      fmt::format("{}/{}/{}", operation, input_.keys, input_.skewed ? "skewed" : "uniform");
  return patterns_.empty() || std::ranges::any_of(patterns_, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), label.c_str(), FNM_LEADING_DIR) == 0;
         });
}

void Bench::time(const std::string& operation, Answer expected,
                 const std::function<Number()>& run) {
  if (!wanted(operation)) return;
  if (set_up_) std::exchange(set_up_, nullptr)();
  std::vector<double> seconds;
  for (double total = 0; seconds.size() < 5 && total < 0.2; total += seconds.back()) {
    const auto start = relight::Clock::now();
    const Number answer = run();
    seconds.push_back(std::chrono::duration<double>(relight::Clock::now() - start).count());
    if (static_cast<double>(std::abs(answer - expected.value)) > expected.tolerance) {
      throw relight::Error(fmt::format("{} gave {}, not {}", operation, answer, expected.value));
    }
  }
  std::ranges::sort(seconds);
  fmt::print(R"({{"engine":"relight","operation":"{}","records":{},"keys":"{}","skewed":{},)"
             "\"seconds\":{:.6f}}}\n",
             operation, input_.records, input_.keys, input_.skewed, seconds[seconds.size() / 2]);
  std::fflush(stdout);
}

std::string Bench::new_path() {
  std::filesystem::create_directories(scratch_);
  return scratch_ / std::to_string(paths_++);
}

void Bench::clear_scratch() const {
  std::error_code ignored;
  std::filesystem::remove_all(scratch_, ignored);
}

}  // namespace bench
