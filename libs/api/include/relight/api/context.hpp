#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "relight/api/dataset.hpp"
#include "relight/api/file_options.hpp"
#include "relight/api/job.hpp"
#include "relight/api/shared.hpp"
#include "relight/client/session.hpp"

namespace relight {

/// The fields of a CSV row.
using CsvRow = std::vector<std::string_view>;
/// The members of a JSON object: a string's characters, nothing for null, or else the value's JSON.
using JsonRow = std::vector<std::pair<std::string_view, std::optional<std::string_view>>>;
/// The path of a file, and its content.
using NamedContent = std::pair<std::string_view, std::string_view>;

/// A program's connection to a cluster, and the source of its datasets: Spark's SparkContext. It is
/// safe to share between threads. See dataset.hpp for functions, `Owned<T>` and `site`.
///
/// The templates are defined in ops/context.hpp and sources.hpp, which <relight/relight.hpp>
/// includes.
class Context {
 public:
  using Site = relight::Site;

  /// Joins the cluster that RELIGHT_PLANNER names, or else starts an embedded one. Throws an Error
  /// if it cannot, or if it is called in a task or before main.
  Context();
  /// The same with `settings` in place of the environment's; see docs/settings.md.
  explicit Context(Settings settings);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  /// Calls stop().
  ~Context();

  /// Cancels the running jobs and frees what the program holds in the cluster. Later jobs fail.
  void stop();

  // ---- Datasets from the driver. Zero `partitions` means one for each slot of the cluster, or
  // more for large data.

  /// The numbers from `begin` up to, but not including, `end`.
  Dataset<std::int64_t> range(std::int64_t begin, std::int64_t end, std::int64_t partitions = 0,
                              Site site = Site::current()) const;

  /// The dataset of a copy of `values`, cut into even, contiguous partitions. String literals
  /// become std::strings.
  template <class Range>
  auto parallelize(const Range& values, std::int64_t partitions = 0,
                   Site site = Site::current()) const;
  template <class T>
  auto parallelize(std::initializer_list<T> values, std::int64_t partitions = 0,
                   Site site = Site::current()) const;

  /// A dataset with no partitions.
  template <class T>
  Dataset<T> empty_dataset(Site site = Site::current()) const;

  /// The records of all `datasets`, as Dataset::union_with gives those of two.
  template <class T>
  Dataset<T> union_of(const std::vector<Dataset<T>>& datasets, Site site = Site::current()) const;

  // ---- Datasets from files; docs/files.md describes the formats.
  //
  // The call lists the files, and throws an Error if a path matches nothing. A job that finds a
  // file changed fails. The usual compressions are decompressed. Another
  // one fails the job, as do UTF-16 and binary formats where text is expected. The number
  // of partitions follows from the input's size and the cluster's slots, and is at least
  // `min_partitions` if the files can be cut so finely.

  /// Lines of any bytes, without their ends.
  Dataset<std::string_view> text_file(const Paths& paths, std::int64_t min_partitions = 0,
                                      Site site = Site::current()) const;

  /// The same with a delimiter of your own, such as `{.delimiter = "\n\n"}` for paragraphs.
  Dataset<std::string_view> text_file(const Paths& paths, const TextOptions& options,
                                      Site site = Site::current()) const;

  /// The path and the text of each file.
  Dataset<NamedContent> whole_text_files(const Paths& paths, std::int64_t min_partitions = 0,
                                         Site site = Site::current()) const;

  /// The path and the stored bytes of each file, never decompressed.
  Dataset<NamedContent> binary_files(const Paths& paths, std::int64_t min_partitions = 0,
                                     Site site = Site::current()) const;

  /// Records of `record_bytes` each.
  Dataset<std::string_view> binary_records(const Paths& paths, std::int64_t record_bytes,
                                           std::int64_t min_partitions = 0,
                                           Site site = Site::current()) const;

  /// Each row's fields; or, with `T` named, a struct or tuple that takes the columns in order. If
  /// files have to be cut, the call runs a quick job to learn which line breaks are quoted.
  template <class T = CsvRow>
  Dataset<T> csv_file(const Paths& paths, const CsvOptions& options = {},
                      Site site = Site::current()) const;

  /// The names of all the columns.
  std::vector<std::string> csv_header(const Paths& paths, const CsvOptions& options = {}) const;

  /// The members of each line's object.
  Dataset<JsonRow> json_lines_file(const Paths& paths, const JsonOptions& options = {},
                                   Site site = Site::current()) const;

  /// A struct or tuple that takes these `members` in order; "a.b" is member b of member a.
  template <class T>
  Dataset<T> json_lines_file(const Paths& paths, const std::vector<std::string>& members,
                             const JsonOptions& options = {}, Site site = Site::current()) const;

  /// A struct or tuple that takes these `columns` in order, which may be those of partition
  /// folders. The program must link relight::parquet; see docs/cpp-parquet.md.
  template <class T>
  Dataset<T> parquet_file(const Paths& paths, const std::vector<std::string>& columns,
                          const ParquetOptions& options = {}, Site site = Site::current()) const;

  /// What save_as_object_file() wrote, from records of the same shape.
  template <class T>
  Dataset<T> object_file(const Paths& paths, std::int64_t min_partitions = 0,
                         Site site = Site::current()) const;

  // ---- Shared variables. Pass their handles to functions as values.

  /// A read-only copy of `value` that is sent to each executor once.
  template <class T>
  Broadcast<Owned<T>> broadcast(const T& value) const;

  /// A total that tasks add to and the driver reads. `add(total, amount)` is a function that folds,
  /// and must be commutative too.
  template <class T, class Add = std::plus<>>
  Accumulator<Owned<T>, Add> accumulator(T initial = {}, Add add = {}) const;

  // ---- Jobs. They throw JobError if they fail.

  /// Calls `f(Records<T>&)` on each partition, and returns a std::vector of the results, in the
  /// order of `options.partitions`.
  template <class T, class F>
  auto run_job(const Dataset<T>& dataset, F f, RunOptions options = {},
               Site site = Site::current()) const;

  /// The same, but calls `handler(partition, result)` on this thread as each result arrives. The
  /// handler stays in the driver, so it may capture.
  template <class T, class F, class Handler>
    requires(!std::is_same_v<Handler, RunOptions>)
  void run_job(const Dataset<T>& dataset, F f, Handler handler, RunOptions options = {},
               Site site = Site::current()) const;

  /// The same without waiting. The handler is called on a thread that the JobWaiter owns.
  template <class T, class F, class Handler>
  JobWaiter submit_job(const Dataset<T>& dataset, F f, Handler handler, RunOptions options = {},
                       Site site = Site::current()) const;

  /// The options of the jobs that the calling thread starts from now on. Each thread begins with
  /// those of the settings.
  JobOptions& job_options() const;
  /// These two set fields of job_options().
  void set_job_description(std::string description) const;
  void set_job_group(std::string group, std::string description = {}) const;

  /// The actions that wait for the cancelled jobs throw JobCancelled.
  void cancel_job_group(std::string_view group) const;
  void cancel_all_jobs() const;

  // ---- Settings

  /// The cluster's slots, unless the settings give another number.
  int default_parallelism() const;
  /// The link to this application on the web page. An embedded cluster starts to serve it now.
  std::string web_url() const;
  const Settings& settings() const;

  /// Has checkpoints stored in a directory that every executor can reach, or under an s3:// prefix.
  /// Without one, they are stored in Redis.
  void set_checkpoint_dir(std::string directory) const;

  /// For the definitions of operations.
  const detail::ApplicationPtr& application() const { return application_; }

 private:
  detail::ApplicationPtr application_;
};

}  // namespace relight
