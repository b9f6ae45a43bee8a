// Jobs that ask for resources or run in a barrier stage, for test_resources.py and test_barrier.py
// in tests/python. The first argument picks one.

#include <iostream>
#include <map>
#include <random>

#include <relight/relight.hpp>

namespace {

using relight::Context;
using Numbers = relight::Records<std::int64_t>;
using Lines = std::vector<std::string>;

void print(const relight::Dataset<std::string>& lines) {
  for (const std::string& line : lines.collect()) std::cout << line << '\n';
}

relight::Dataset<std::string> grants(const relight::Dataset<std::int64_t>& numbers) {
  return numbers.map_partitions([](Numbers&) {
    std::string line = "cpus=" + std::to_string(relight::this_task().cpus());
    for (const auto& [name, addresses] : relight::this_task().resources()) {
      line += " " + name + "=" + std::to_string(addresses.size());
    }
    return Lines{line};
  });
}

/// The last task fails once, after it has sent its first message.
void gather(Context& ctx) {
  print(ctx.range(0, 3, 3).barrier().map_partitions([](Numbers&) {
    const auto task = relight::this_barrier_task();
    std::string line = std::to_string(task.task_infos().size()) + " tasks:";
    const std::string own = std::to_string(task.partition()) + "." + std::to_string(task.attempt());
    for (const std::string& message : task.all_gather(own)) line += " " + message;
    if (task.partition() == 2 && task.attempt() == 0) throw std::runtime_error("boom");
    task.barrier();
    return Lines{line};
  }));
}

/// Each task gives a random text that its gang has agreed on.
void read_in_parts(Context& ctx) {
  const auto tokens = ctx.range(0, 3, 3).barrier().map_partitions([](Numbers&) {
    const std::string own = std::to_string(std::random_device{}());
    return Lines{relight::this_barrier_task().all_gather(own).front()};
  });
  for (const std::string& token : tokens.take(2)) std::cout << token << '\n';
  for (const std::string& token : tokens.to_local_iterator()) std::cout << token << '\n';
}

/// Each gang makes partitions of another size.
void number_a_gang(Context& ctx) {
  const auto lines = ctx.range(0, 3, 3).barrier().map_partitions(
      [](Numbers&) { return Lines(1 + std::random_device{}() % 1000); });
  for (const auto& [line, index] : lines.zip_with_index().collect()) std::cout << index << '\n';
  // A dataset that is only marked has no gang's records yet, and cannot be cached.
  ctx.range(0, 3, 3).barrier().zip_with_index().count();
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  Context ctx;
  const auto numbers = ctx.range(0, 2, 2);
  const std::map<std::string, std::function<void()>> jobs{
      {"settings", [&] { print(grants(numbers)); }},
      {"with-resources",
       [&] { print(grants(numbers.with_resources({.cpus = 2, .amounts = {{"gpu", 1}}}))); }},
      {"gather", [&] { gather(ctx); }},
      {"read-in-parts", [&] { read_in_parts(ctx); }},
      {"number-a-gang", [&] { number_a_gang(ctx); }},
      {"cache-a-barrier", [&] { numbers.barrier().cache().count(); }},
  };
  jobs.at(argv[1])();
} catch (const relight::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
