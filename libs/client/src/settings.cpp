#include "relight/client/settings.hpp"

#include <array>
#include <cstdlib>

#include <boost/algorithm/string/predicate.hpp>
#include <pwd.h>
#include <unistd.h>

#include "relight/client/spark_settings.hpp"
#include "relight/core/error.hpp"
#include "relight/core/flags.hpp"
#include "relight/core/limits.hpp"

namespace relight {
namespace {

/// Whether a setting for files is on, under its name for RDDs or that for tables.
bool is_file_setting_on(const client::SparkConf& conf, const std::string& option) {
  bool on = false;
  for (const std::string& name : {"spark.files." + option, "spark.sql.files." + option}) {
    if (!conf.contains(name) || boost::iequals(conf.at(name), "false")) continue;
    if (!boost::iequals(conf.at(name), "true")) throw Error(name + " must be true or false");
    on = true;
  }
  return on;
}

}  // namespace

std::string current_user() {
  for (const char* name : {"RELIGHT_USER", "SPARK_USER"}) {
    if (const char* chosen = std::getenv(name); chosen != nullptr && *chosen != 0) return chosen;
  }
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> texts{};
  getpwuid_r(geteuid(), &entry, texts.data(), texts.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(geteuid());
}

Settings Settings::from_variables() {
  Settings settings;
  // Only variables are read, so the help that docs/settings.md gives is left out.
  Flags flags{"relight", ""};
  flags.text("app-name", settings.app_name, "");
  flags.text("planner", settings.planner, "");
  flags.text("key-file", settings.key_file, "");
  flags.duration("connect-timeout", settings.connect_timeout, "");
  flags.duration("reconnect-timeout", settings.reconnect_timeout, "");
  flags.number("slots", settings.slots, "");
  flags.bytes("slot-memory", settings.slot_memory, "");
  flags.number("default-parallelism", settings.default_parallelism, "", 0, limits::partitions);
  flags.bytes("max-result-size", settings.max_result_size, "");
  flags.text("checkpoint-dir", settings.checkpoint_dir, "");
  flags.bytes("max-redis-checkpoint", settings.max_redis_checkpoint, "");
  flags.toggle("progress", settings.progress, "");
  flags.text("pool", settings.job.pool, "");
  flags.number("pool-weight", settings.job.pool_weight, "", 1);
  flags.number("pool-min-share", settings.job.pool_min_share, "");
  flags.number("max-failures", settings.job.max_failures, "");
  flags.toggle("speculation", settings.job.speculation, "");
  flags.duration("task-deadline", settings.job.task_deadline, "");
  flags.number("max-cores", settings.job.max_cores, "");
  flags.number("task-cpus", settings.job.resources.cpus, "");
  flags.bytes("task-memory", settings.job.resources.memory, "");
  flags.duration("resource-wait", settings.resource_wait, "");
  flags.text("resources", settings.offered_resources, "");
  flags.parse_variables();
  return settings;
}

Settings Settings::from_environment() {
  const client::SparkConf conf = client::submitted_settings();
  for (const auto& [name, value] : conf) {
    client::check_setting(name, value);
    if (name.starts_with("spark.hadoop.fs.s3")) continue;
    const bool changes_results =
        name.starts_with("spark.hadoop.") || name.starts_with("spark.executorEnv.AWS_");
    if (changes_results &&
        client::classify_setting(name, value) == client::SettingClass::honoured) {
      throw Error("the setting " + name +
                  " is refused: it is for Python. A C++ program passes file options to each call, "
                  "and takes S3's settings as spark.hadoop.fs.s3a.*");
    }
  }
  Settings settings = from_variables();
  settings.s3 = client::s3_settings_from(conf);
  settings.ignore_missing_files = is_file_setting_on(conf, "ignoreMissingFiles");
  settings.ignore_corrupt_files = is_file_setting_on(conf, "ignoreCorruptFiles");
  client::apply_resource_settings(conf, settings);
  return settings;
}

}  // namespace relight
