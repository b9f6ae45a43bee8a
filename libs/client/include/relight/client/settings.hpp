#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "relight/client/task_resources.hpp"
#include "relight/core/s3_options.hpp"
#include "relight/core/units.hpp"

namespace relight {

/// How a job is named and scheduled.
struct JobOptions {
  std::string description;
  /// Jobs of a group can be cancelled together.
  std::string group;
  /// Pools share the slots by weight, after each has its minimum; within a pool, jobs run in order.
  /// By default each application has a pool of its own.
  std::string pool;
  std::uint32_t pool_weight = 1;
  std::uint32_t pool_min_share = 0;
  /// Failures of one task that fail the job. Zero leaves it to the cluster, where it is 4.
  std::uint32_t max_failures = 0;
  /// Runs a second copy of a straggling task. Off by default, since tasks may have side effects.
  bool speculation = false;
  /// An attempt that runs longer is killed and counts as a failure. Zero for none.
  Duration task_deadline{};
  /// What each task needs, unless a dataset of its stage says otherwise.
  TaskResources resources;
  /// The job launches no task that would give the application more cores at once. Zero: no limit.
  std::uint32_t max_cores = 0;
};

/// RELIGHT_USER or SPARK_USER, or else the name of the process's owner, or its number.
std::string current_user();

/// A driver's settings. Most have a variable, named as in RELIGHT_MAX_RESULT_SIZE.
struct Settings {
  /// The defaults, overridden by the variables. Throws an Error that names a bad one.
  static Settings from_variables();
  /// The same, with what `relight submit --conf` says of S3 and of resources. Throws an Error that
  /// names any other `spark.hadoop` setting there that would change a result.
  static Settings from_environment();

  /// By default, the program's file name.
  std::string app_name;
  /// "HOST:PORT" of any planner replica, or several with commas. Empty starts an embedded cluster.
  std::string planner;
  std::string key_file;
  /// How long to look for a planner, at the start and after losing it, before failing.
  Duration connect_timeout = std::chrono::seconds{5};
  Duration reconnect_timeout = std::chrono::minutes{5};

  /// Of an embedded cluster. Zero: one slot per core, and the executor's default memory.
  std::uint32_t slots = 0;
  std::uint64_t slot_memory = 0;
  /// Where to look for Relight's programs, after RELIGHT_BIN_DIR and before PATH.
  std::vector<std::string> program_directories;

  /// Partitions of an operation that has no better guide. Zero: the cluster's slots, at least 2.
  std::uint32_t default_parallelism = 0;
  /// Of the results that one job holds in the driver at a time.
  std::uint64_t max_result_size = 4 * GiB;
  /// A folder that every executor can reach, or an s3:// prefix. Empty keeps checkpoints in Redis.
  std::string checkpoint_dir;
  /// Of one checkpoint in Redis.
  std::uint64_t max_redis_checkpoint = 256 * MiB;
  /// Shows a progress bar, provided that standard error is a terminal.
  bool progress = true;

  /// Whether a file that has gone since it was listed, or the rest of a damaged one, is skipped
  /// with a warning. They have no variables; `--conf` sets them under Spark's names.
  bool ignore_missing_files = false;
  bool ignore_corrupt_files = false;

  /// Where buckets are, and the application's own keys. See docs/s3.md.
  S3Settings s3;

  JobOptions job;

  /// Shown with the application's jobs. By default current_user().
  std::string user;
  /// How long a stage that the executors of a shared cluster cannot run waits for others to join.
  Duration resource_wait = std::chrono::seconds{30};
  /// What an embedded cluster offers, as in "gpu=0,1".
  std::string offered_resources;
};

}  // namespace relight
