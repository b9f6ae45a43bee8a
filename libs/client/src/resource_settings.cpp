// Spark's settings for cores, memory and named resources.

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <optional>

#include <boost/algorithm/string/trim.hpp>
#include <fmt/core.h>
#include <unistd.h>

#include "relight/client/spark_settings.hpp"
#include "relight/core/error.hpp"
#include "relight/core/log.hpp"
#include "relight/core/named_resources.hpp"
#include "relight/core/process.hpp"
#include "task_resources.hpp"

namespace relight::client {
namespace {

/// Nothing if the setting is absent. Adds its name to an Error of `parse`.
template <class Parse>
auto parse_setting(const SparkConf& conf, const std::string& name, Parse parse) {
  using Value = std::optional<decltype(parse(name))>;
  if (!conf.contains(name)) return Value{};
  try {
    return Value{parse(boost::trim_copy(conf.at(name)))};
  } catch (const Error& error) {
    throw Error(fmt::format("{} cannot be '{}': {}", name, conf.at(name), error.what()));
  }
}

template <class Number>
Number parse_quantity(const std::string& text, Number least, const char* expected) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || number < least) {
    throw Error(fmt::format("it must be {}", expected));
  }
  return number;
}

std::uint32_t parse_cores(const std::string& text) {
  return parse_quantity<std::uint32_t>(text, 1, "a positive whole number");
}

/// As in Spark, a bare number counts mebibytes.
std::uint64_t parse_memory(const std::string& text) {
  return parse_bytes(text.find_first_not_of("0123456789") == text.npos ? text + "m" : text);
}

/// The NAME of each setting `prefix`NAME.amount.
std::vector<std::string> resource_names(const SparkConf& conf, const std::string& prefix) {
  constexpr std::string_view suffix = ".amount";
  std::vector<std::string> names;
  for (const auto& [name, value] : conf) {
    if (name.starts_with(prefix) && name.ends_with(suffix) &&
        name.size() > prefix.size() + suffix.size()) {
      names.push_back(name.substr(prefix.size(), name.size() - prefix.size() - suffix.size()));
    }
  }
  return names;
}

/// Runs a script that prints {"name": "gpu", "addresses": ["0", "1"]}.
std::vector<std::string> discover_addresses(const std::string& script) {
  Pipe output = make_pipe();
  const Child child =
      spawn({.arguments = {script.find('/') == script.npos ? "./" + script : script},
             .environment = current_environment(),
             .descriptors = {-1, output.write_end.get(), STDERR_FILENO}});
  output.write_end = {};
  std::string printed;
  std::array<char, 4096> buffer{};
  for (ssize_t got = 0;
       printed.size() < MiB &&
       (got = TEMP_FAILURE_RETRY(read(output.read_end.get(), buffer.data(), buffer.size()))) > 0;) {
    printed.append(buffer.data(), got);
  }
  output.read_end = {};
  if (const int status = wait_for_exit(child.pid); status != 0) {
    throw Error("it " + describe_exit(status));
  }
  const std::size_t begin = printed.find('[', printed.find("\"addresses\""));
  const std::size_t end = printed.find(']', begin);
  if (end == printed.npos) throw Error("it must print JSON with a list of \"addresses\"");
  std::string list = printed.substr(begin + 1, end - begin - 1);
  std::erase_if(list, [](unsigned char c) { return c == '"' || c <= ' '; });
  return list.empty() ? std::vector<std::string>{} : parse_named_resources("it=" + list).at("it");
}

/// What the one executor of an embedded cluster offers. Spark's local mode takes the driver's.
NamedResources embedded_resources(const SparkConf& conf) {
  NamedResources offered;
  for (const std::string role : {"worker", "executor", "driver"}) {
    const std::string prefix = "spark." + role + ".resource.";
    for (const std::string& name : resource_names(conf, prefix)) {
      if (offered.contains(name)) continue;
      const auto count =
          *parse_setting(conf, prefix + name + ".amount", [](const std::string& text) {
            return parse_quantity<std::uint16_t>(text, 0, "a whole number below 65536");
          });
      auto found = parse_setting(conf, prefix + name + ".discoveryScript", discover_addresses);
      std::vector<std::string>& addresses = offered[name] =
          found.value_or(std::vector<std::string>{});
      if (addresses.size() > count) addresses.resize(count);
      while (!found && addresses.size() < count)
        addresses.push_back(std::to_string(addresses.size()));
    }
  }
  return offered;
}

}  // namespace

void apply_resource_settings(const SparkConf& conf, Settings& settings) {
  static std::atomic_flag has_warned;
  if (conf.contains("spark.executor.instances") && !has_warned.test_and_set()) {
    log::warn(
        "spark.executor.instances or --num-executors has no effect: applications share the "
        "executors; spark.cores.max or --total-executor-cores limits one");
  }
  TaskResources& task = settings.job.resources;
  settings.job.max_cores =
      parse_setting(conf, "spark.cores.max", parse_cores).value_or(settings.job.max_cores);
  task.cpus = parse_setting(conf, "spark.task.cpus", parse_cores).value_or(task.cpus);

  const std::uint64_t memory =
      parse_setting(conf, "spark.executor.memory", parse_memory).value_or(0) +
      parse_setting(conf, "spark.executor.pyspark.memory", parse_memory).value_or(0);
  if (memory != 0) {
    settings.slot_memory = memory;
    task.memory = memory_per_task(
        memory, parse_setting(conf, "spark.executor.cores", parse_cores).value_or(0), task.cpus);
  }

  const std::string prefix = "spark.task.resource.";
  for (const std::string& name : resource_names(conf, prefix)) {
    task.amounts[name] =
        *parse_setting(conf, prefix + name + ".amount", [&](const std::string& text) {
          const double amount = parse_quantity<double>(text, 0, "a number, and not negative");
          needs_from({.amounts = {{name, amount}}});
          return amount;
        });
  }
  if (settings.planner.empty() && settings.offered_resources.empty()) {
    settings.offered_resources = format_named_resources(embedded_resources(conf));
  }
}

std::uint64_t memory_per_task(std::uint64_t executor_memory, std::uint32_t executor_cores,
                              std::uint32_t task_cpus) {
  return executor_memory / std::max(1U, executor_cores / std::max(1U, task_cpus));
}

}  // namespace relight::client
