#include "relight/client/submit_flags.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/core.h>

#include "relight/core/error.hpp"
#include "relight/core/file.hpp"
#include "relight/core/log.hpp"

namespace relight::client {
namespace {

using FlagKind = SubmitFlag::Kind;

constexpr const char* no_effect = "Accepted, and has no effect";
constexpr const char* no_jvm =
    "has no effect: there is no JVM, and S3 and file formats are built in";
constexpr const char* no_kerberos =
    "is refused: there is no Kerberos; the cluster key admits a driver";

constexpr std::array spark_submit_flags{
    SubmitFlag{FlagKind::setting, "master", "spark.master",
               "local[N] for an embedded cluster, or relight://HOST:PORT"},
    SubmitFlag{FlagKind::setting, "name", "spark.app.name", "The application's name"},
    SubmitFlag{FlagKind::setting, "deploy-mode", "spark.submit.deployMode",
               "client, or cluster for --detach"},
    SubmitFlag{FlagKind::conf, "conf", "", "A Spark setting as KEY=VALUE; may be repeated", true,
               "-c"},
    SubmitFlag{FlagKind::properties_file, "properties-file", "",
               "A file of Spark settings, as spark-defaults.conf; may be repeated"},
    SubmitFlag{FlagKind::setting, "py-files", "spark.submit.pyFiles",
               ".py and .zip files to import, with commas"},
    SubmitFlag{FlagKind::setting, "files", "spark.files", "Files for tasks to open, with commas"},
    SubmitFlag{FlagKind::setting, "archives", "spark.archives",
               "Archives to unpack for tasks, with commas"},
    SubmitFlag{FlagKind::setting, "executor-memory", "spark.executor.memory",
               "Sets spark.executor.memory"},
    SubmitFlag{FlagKind::setting, "executor-cores", "spark.executor.cores",
               "Sets spark.executor.cores"},
    SubmitFlag{FlagKind::setting, "total-executor-cores", "spark.cores.max",
               "Sets spark.cores.max"},
    SubmitFlag{FlagKind::setting, "driver-library-path", "spark.driver.extraLibraryPath",
               "Goes in front of the driver's LD_LIBRARY_PATH"},
    SubmitFlag{FlagKind::setting, "verbose", "spark.relight.verbose",
               "Prints the settings before it runs the program", false, "-v"},

    SubmitFlag{FlagKind::setting, "driver-memory", "spark.driver.memory", no_effect},
    SubmitFlag{FlagKind::setting, "driver-cores", "spark.driver.cores", no_effect},
    SubmitFlag{FlagKind::setting, "driver-java-options", "spark.driver.extraJavaOptions",
               no_effect},
    SubmitFlag{FlagKind::setting, "driver-class-path", "spark.driver.extraClassPath", no_effect},
    SubmitFlag{FlagKind::setting, "driver-default-class-path", "spark.driver.defaultExtraClassPath",
               no_effect},
    SubmitFlag{FlagKind::setting, "repositories", "spark.jars.repositories", no_effect},
    SubmitFlag{FlagKind::setting, "exclude-packages", "spark.jars.excludes", no_effect},
    SubmitFlag{
        FlagKind::setting, "num-executors", "spark.executor.instances",
        "Has no effect: applications share the executors; --total-executor-cores limits one"},
    SubmitFlag{FlagKind::noticed, "jars", "spark.jars", no_jvm},
    SubmitFlag{FlagKind::noticed, "packages", "spark.jars.packages", no_jvm},
    SubmitFlag{
        FlagKind::noticed, "queue", "spark.yarn.queue",
        "has no effect: applications share the cluster evenly, unless RELIGHT_POOL names a pool"},
    SubmitFlag{
        FlagKind::noticed, "supervise", "spark.driver.supervise",
        "has no effect: a detached driver starts again if its executor is lost, not if it fails",
        false},

    SubmitFlag{FlagKind::refused, "class", "",
               "is refused: Relight runs Python and C++, not JVM classes"},
    SubmitFlag{FlagKind::refused, "remote", "",
               "is refused: there is no Spark Connect; use --master"},
    SubmitFlag{FlagKind::refused, "proxy-user", "",
               "is refused: tasks always run as the executors' user"},
    SubmitFlag{FlagKind::refused, "principal", "", no_kerberos},
    SubmitFlag{FlagKind::refused, "keytab", "", no_kerberos},
    SubmitFlag{FlagKind::refused, "load-spark-defaults", "",
               "is refused: there is no default file; name each with --properties-file", false},
    SubmitFlag{FlagKind::refused, "kill", "", "is refused: use `relight detached delete ID`"},
    SubmitFlag{FlagKind::refused, "status", "", "is refused: use `relight detached list`"},
};

void add_conf_flags(SparkConf& conf, const std::vector<std::string>& settings) {
  for (std::size_t number = 1; const std::string& setting : settings) {
    const std::size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos || setting.find('\n') < equals) {
      // The text may be a secret, so the message leaves it out.
      throw Error(fmt::format("--conf number {} must be KEY=VALUE", number));
    }
    conf[setting.substr(0, equals)] = setting.substr(equals + 1);
    ++number;
  }
}

}  // namespace

std::span<const SubmitFlag> submit_flags() { return spark_submit_flags; }

GivenFlags parse_submit_arguments(const std::vector<std::string>& words) {
  GivenFlags given;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!word->starts_with('-')) continue;  // As "pyspark-shell", which stands for the program.
    const std::size_t equals = word->find('=');
    const std::string name = word->substr(0, equals);
    const auto flag = std::ranges::find_if(spark_submit_flags, [&](const SubmitFlag& one) {
      return name == std::string{"--"} + one.name ||
             (one.short_name != nullptr && name == one.short_name);
    });
    if (flag == spark_submit_flags.end()) throw Error("spark-submit has no flag " + name);
    std::vector<std::string>& values = given[flag->name];
    if (!flag->takes_value) {
      values.emplace_back("true");
    } else if (equals != std::string::npos) {
      values.push_back(word->substr(equals + 1));
    } else if (++word != words.end()) {
      values.push_back(*word);
    } else {
      throw Error(name + " needs a value");
    }
  }
  return given;
}

SparkConf settings_of(const GivenFlags& given) {
  SparkConf from_flags;
  SparkConf from_conf;
  SparkConf from_files;
  for (const SubmitFlag& flag : spark_submit_flags) {
    const auto found = given.find(flag.name);
    if (found == given.end() || found->second.empty()) continue;
    const std::vector<std::string>& values = found->second;
    if (flag.kind == FlagKind::refused) throw Error(fmt::format("--{} {}", flag.name, flag.text));
    // A flag that also has a variable is there, but empty, if neither is given.
    if (flag.kind == FlagKind::noticed && !values.back().empty()) {
      log::warn("--{} {}", flag.name, flag.text);
    }
    if (flag.kind == FlagKind::conf) {
      add_conf_flags(from_conf, values);
    } else if (flag.kind == FlagKind::properties_file) {
      // Merging keeps what is there, so the last file goes first.
      for (const std::string& path : values | std::views::reverse) {
        from_files.merge(parse_properties(read_file(path), path));
      }
    } else if (!values.back().empty()) {
      from_flags[flag.key] = values.back();
    }
  }
  from_flags.merge(from_conf);
  from_flags.merge(from_files);
  for (const auto& [name, value] : from_flags) check_setting(name, value);
  return from_flags;
}

}  // namespace relight::client
