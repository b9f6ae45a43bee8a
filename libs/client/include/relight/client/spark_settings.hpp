#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "relight/client/settings.hpp"
#include "relight/core/s3_options.hpp"

/// What Relight does with each of Spark's settings, however the setting arrives.
namespace relight::client {

using SparkConf = std::map<std::string, std::string>;

enum class SettingClass {
  /// It has the effect that it has in Spark.
  honoured,
  /// It has no effect, and none of a job's records depends on it.
  harmless,
  /// It would change a result, or where data goes, and Relight cannot follow it.
  refused,
};

/// A row of the table of settings, which docs/spark-settings.md lists too.
struct SettingRule {
  SettingClass kind;
  /// Separated by blanks. In a name, `*` stands for any text.
  std::string_view names;
  /// Of a refused setting: what to tell the user.
  std::string_view reason = {};
  /// Of a refused setting: the values that ask for what Relight does anyway, and so are harmless.
  /// A pattern for fnmatch() with FNM_EXTMATCH, which ignores case.
  const char* harmless_values = nullptr;
};

std::span<const SettingRule> setting_rules();

/// The class of a setting with this value. One that no rule names is refused if it is Hadoop's, and
/// otherwise harmless: programs keep settings of their own in a SparkConf.
SettingClass classify_setting(const std::string& name, const std::string& value);

/// Throws an Error that names a refused setting. The message never holds the value.
void check_setting(const std::string& name, const std::string& value);

/// Whether the value is an S3 credential, which must not be stored or shown.
bool is_secret_setting(const std::string& name);

/// What the `spark.hadoop.fs.s3a.*` settings ask for. Throws an Error that names a bad one.
S3Settings s3_settings_from(const SparkConf& conf);

/// Takes over the settings for cores, memory and named resources, once `settings.planner` is final.
/// Throws an Error that names a bad one.
void apply_resource_settings(const SparkConf& conf, Settings& settings);
/// A task's share of the memory of an executor as Spark sizes it. Zero cores stand for one task.
std::uint64_t memory_per_task(std::uint64_t executor_memory, std::uint32_t executor_cores,
                              std::uint32_t task_cpus);

/// The settings of `relight submit`, which passes them to the driver in RELIGHT_SPARK_CONF.
SparkConf submitted_settings();
/// The value of that variable.
std::string encode_submitted_settings(const SparkConf& conf);

}  // namespace relight::client
