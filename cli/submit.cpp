#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include <fmt/core.h>
#include <unistd.h>

#include "commands.hpp"
#include "detached_records.hpp"
#include "relight/core/error.hpp"
#include "relight/core/process.hpp"

namespace relight::cli {
namespace {

/// A flag of spark-submit, and the setting that it stands for.
struct SparkFlag {
  const char* name;
  const char* key;
  const char* help;
};

constexpr const char* ignored_flag = "Accepted, and has no effect";
constexpr std::array spark_flags{
    SparkFlag{"master", "spark.master", "local[N] for an embedded cluster, or relight://HOST:PORT"},
    SparkFlag{"name", "spark.app.name", "The application's name"},
    SparkFlag{"py-files", "spark.submit.pyFiles", ".py and .zip files to import, with commas"},
    SparkFlag{"files", "spark.files", "Files for SparkFiles.get, with commas"},
    SparkFlag{"archives", "spark.archives", "Archives to unpack for SparkFiles.get, with commas"},
    SparkFlag{"executor-memory", "spark.executor.memory", "Of each slot of an embedded cluster"},
    SparkFlag{"executor-cores", "spark.executor.cores", ignored_flag},
    SparkFlag{"num-executors", "spark.executor.instances", ignored_flag},
    SparkFlag{"driver-memory", "spark.driver.memory", ignored_flag},
    SparkFlag{"deploy-mode", "spark.submit.deployMode", ignored_flag},
};

struct Submission {
  std::array<std::string, spark_flags.size()> values;
  /// As KEY=VALUE.
  std::vector<std::string> settings;
  std::vector<std::string> command;
  bool detach = false;
  Target target;
};

void export_variable(std::string_view setting, const std::string& value) {
  if (!value.empty()) setenv(variable_name(setting).c_str(), value.c_str(), 1);
}

/// Puts the settings where the Python package looks for them, in whatever program imports it.
void export_settings(Submission& submission) {
  for (std::size_t i = 0; i < spark_flags.size(); ++i) {
    if (submission.values[i].empty()) continue;
    submission.settings.push_back(fmt::format("{}={}", spark_flags[i].key, submission.values[i]));
  }
  std::string lines = variable("spark-conf").value_or("");
  for (const std::string& setting : submission.settings) {
    if (setting.find('=') == std::string::npos || setting.find('\n') != std::string::npos) {
      throw Error(fmt::format("a setting must be KEY=VALUE on one line, unlike \"{}\"", setting));
    }
    lines += '\n' + setting;
    constexpr std::string_view name = "spark.app.name=";  // A C++ program has a name too.
    if (setting.starts_with(name)) export_variable("app-name", setting.substr(name.size()));
  }
  export_variable("spark-conf", lines);
}

/// The start of a command that runs a script with `import pyspark` resolving to Relight.
std::vector<std::string> python_launcher() {
  const auto interpreter = [](const std::string& fallback) -> std::string {
    for (const char* name : {"PYSPARK_DRIVER_PYTHON", "PYSPARK_PYTHON"}) {
      if (const char* chosen = std::getenv(name); chosen != nullptr && *chosen != 0) return chosen;
    }
    return fallback;
  };
  const auto bin = std::filesystem::path(current_executable()).parent_path();
  // The package of the build tree or of the installation; a wheel's is on its Python's own path.
  for (const char* folder : {"python", "lib/python3/dist-packages"}) {
    const auto script = bin.parent_path() / folder / "relight/_submit.py";
    if (exists(script)) return {interpreter(RELIGHT_DEFAULT_PYTHON), "-P", script};
  }
  return {interpreter(exists(bin / "python3") ? bin / "python3" : "python3"), "-P", "-m",
          "relight._submit"};
}

[[noreturn]] void run_here(const Target& target, std::vector<std::string> command) {
  export_variable("planner", target.planner);
  export_variable("key-file", target.key_file);
  export_variable("connect-timeout", format_duration(target.connect_timeout));
  const std::string program = command.front();
  if (program.ends_with(".py")) {
    if (access(program.c_str(), R_OK) != 0) throw_errno("cannot read " + program);
    // As spark-submit does, so that strings hash in the driver as they do in workers.
    setenv("PYTHONHASHSEED", "0", 0);
    const std::vector<std::string> launcher = python_launcher();
    command.insert(command.begin(), launcher.begin(), launcher.end());
  } else if (std::filesystem::is_regular_file(program)) {
    command.front() = std::filesystem::absolute(program);
  }
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  throw_errno("cannot run " + command.front());
}

void submit(Submission& submission) {
  if (submission.command.empty()) throw Error("submit needs a PROGRAM to run");
  if (submission.command.front().starts_with('-')) {
    throw Error(fmt::format("submit has no flag {}; see --help", submission.command.front()));
  }
  export_settings(submission);
  if (!submission.detach) run_here(submission.target, submission.command);
  fmt::print("{}\n", submit_detached(submission.target, submission.command));
}

}  // namespace

void add_submit(Flags& root) {
  const auto submission = std::make_shared<Submission>();
  Flags flags = root.command(
      "submit", "Runs PROGRAM [ARG...] as a driver. In a .py file, `import pyspark` gives Relight.",
      [submission] { submit(*submission); });
  flags.toggle("detach", submission->detach, "Runs it inside the cluster, and prints its id");
  submission->target.add_flags(flags);
  for (std::size_t i = 0; i < spark_flags.size(); ++i) {
    flags.text(spark_flags[i].name, submission->values[i], spark_flags[i].help);
  }
  flags.texts("conf", submission->settings, "A Spark setting as KEY=VALUE; may be repeated");
  flags.remaining_arguments(submission->command);
}

}  // namespace relight::cli
