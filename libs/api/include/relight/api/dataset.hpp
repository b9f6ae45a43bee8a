#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "relight/api/file_options.hpp"
#include "relight/api/keyed.hpp"
#include "relight/api/ops/with_values.hpp"

namespace relight {

template <class T>
class Collected;
template <class T>
class LocalRecords;
class Stats;

/// An immutable, partitioned collection of records, and the recipe to compute it: Spark's RDD. A
/// Dataset is a handle: copies are cheap, and it is safe to share between threads.
///
/// A transformation only extends the recipe, unless its comment says that it runs a job. An action
/// runs a job and waits for it. It throws JobError if the job fails, and Error for a bad argument.
///
/// Functions run in other processes, so a lambda must not capture. Pass the values that it needs
/// with `relight::bind(f, values...)`, and they become its last arguments. An operation that is
/// marked "Takes values" also accepts up to six of them after the function: `map(f, limit)`.
///
/// A function that folds takes the running value and the next one. It returns the new running
/// value, or changes the first in place, and must be associative.
///
/// `Owned<T>` is T with a std::string for each std::string_view and a std::vector for each Values.
/// The last parameter, `site`, names the caller in errors and on the web page; leave it out.
///
/// docs/cpp.md is the guide. The definitions are in ops/, which <relight/relight.hpp> includes.
template <class T>
class Dataset : public detail::WithValues<T> {
  /// The types in a pair. The operations on pairs do not compile for other records.
  using K = detail::KeyOf<T>;
  using V = detail::ValueOf<T>;
  template <class Pair>
  using W = detail::ValueOf<Pair>;

 public:
  using value_type = T;

  /// Converts records with views to records that own their bytes, as owned() does.
  template <class Viewing>
    requires(!std::is_same_v<Viewing, T> && std::is_same_v<Owned<Viewing>, T>)
  Dataset(const Dataset<Viewing>& other, Site site = Site::current())
      : Dataset(other.owned(site)) {}

  // ---- Transformations of each record

  /// The dataset of `f(record)` for each record. Takes values.
  template <class F>
  auto map(F f, Site site = Site::current()) const;

  /// The records for which `f(record)` is true. Keeps the partitioner. Takes values.
  template <class F>
  Dataset<T> filter(F f, Site site = Site::current()) const;

  /// The dataset of the elements of the range or std::optional that `f(record)` returns. With `U`
  /// named, it is the Dataset<U> of what `f(record, emit)` passes to `emit`. Takes values.
  template <class U = void, class F>
  auto flat_map(F f, Site site = Site::current()) const;

  /// The dataset of `std::pair(f(record), record)` for each record. Takes values.
  template <class F>
  auto key_by(F f, Site site = Site::current()) const;

  /// The same records, owning their bytes. Keeps the partitioner.
  Dataset<Owned<T>> owned(Site site = Site::current()) const;

  // ---- Transformations of each partition

  /// As flat_map, but `f` is called once for each partition, with its `Records<T>&`. Pass
  /// `preserves_partitioning` if `f` leaves every key as it is. Takes values.
  template <class U = void, class F>
  auto map_partitions(F f, PreservesPartitioning preserves = {}, Site site = Site::current()) const;

  /// The same for `f(int index, Records<T>&)`. Takes values.
  template <class U = void, class F>
  auto map_partitions_with_index(F f, PreservesPartitioning preserves = {},
                                 Site site = Site::current()) const;

  /// The same for `f(Records<T>&, Records<Other>&)`, with the same partition of both datasets.
  /// Throws unless they have as many partitions. Takes values.
  template <class U = void, class Other, class F>
  auto zip_partitions(const Dataset<Other>& other, F f, PreservesPartitioning preserves = {},
                      Site site = Site::current()) const;

  /// Each partition as one record, which must fit in a task's memory.
  Dataset<std::vector<T>> glom(Site site = Site::current()) const;

  /// The lines that `command` prints. /bin/sh runs it for each partition, with a line of input for
  /// each record, which must be text or a number. The task fails if the command does.
  Dataset<std::string_view> pipe(const std::string& command,
                                 const std::map<std::string, std::string>& environment = {},
                                 Site site = Site::current()) const;

  // ---- Repartitioning, and pairing by position

  /// The records of this dataset and then those of `other`, with any duplicates: Spark's `union`.
  /// If both have the same partitioner, the result keeps it and goes partition by partition.
  Dataset<T> union_with(const Dataset<T>& other, Site site = Site::current()) const;

  /// The same for records with views and records that own their bytes, such as lines and strings.
  template <class Other>
    requires(!std::is_same_v<Other, T> && std::is_same_v<Other, Owned<T>>)
  Dataset<Other> union_with(const Dataset<Other>& other, Site site = Site::current()) const;

  /// Merges neighbouring partitions until there are at most `partitions`, which keeps the order.
  /// With `shuffle`, it is repartition().
  Dataset<T> coalesce(std::int64_t partitions, bool shuffle = false,
                      Site site = Site::current()) const;

  /// Spreads the records evenly over `partitions`, with a shuffle.
  Dataset<T> repartition(std::int64_t partitions, Site site = Site::current()) const;

  /// Every record paired with every record of `other`.
  template <class Other>
  Dataset<std::pair<T, Other>> cartesian(const Dataset<Other>& other,
                                         Site site = Site::current()) const;

  /// Pairs the records by position. Throws unless both have as many partitions, and the job fails
  /// unless those have as many records.
  template <class Other>
  Dataset<std::pair<T, Other>> zip(const Dataset<Other>& other, Site site = Site::current()) const;

  /// Each record with its position, from 0. With several partitions, it runs a job to count them.
  Dataset<std::pair<T, std::int64_t>> zip_with_index(Site site = Site::current()) const;

  /// Each record with a number of its own, without a job: k, k + n, k + 2n... in partition k of n.
  Dataset<std::pair<T, std::int64_t>> zip_with_unique_id(Site site = Site::current()) const;

  // ---- Sampling. The same seed gives the same choice from the same partitions.

  /// Each record with the probability `fraction`; with replacement, that many times on average.
  /// Keeps the partitioner, as the next two do.
  Dataset<T> sample(bool with_replacement, double fraction, std::uint64_t seed = random_id(),
                    Site site = Site::current()) const;

  /// The same for pairs, with a map from each key to its fraction. A missing key fails the job.
  template <class Fractions = detail::MapOf<Owned<K>, double>>
  Dataset<T> sample_by_key(bool with_replacement, const Fractions& fractions,
                           std::uint64_t seed = random_id(), Site site = Site::current()) const;

  /// One dataset for each weight. Each record is in one of them, with a probability in proportion
  /// to its weight.
  std::vector<Dataset<T>> random_split(const std::vector<double>& weights,
                                       std::uint64_t seed = random_id(),
                                       Site site = Site::current()) const;

  // ---- Sets. Records are compared as keys are: field by field.
  //
  // Here and below, `partitioner` may be a number of partitions. By default it is an input's own,
  // or else hashing into as many partitions as the widest input has or the cluster has slots.

  /// Each record once.
  Dataset<T> distinct(const Partitioner& partitioner = {}, Site site = Site::current()) const;

  /// Each record that is in both datasets, once.
  template <class Other>
  Dataset<T> intersection(const Dataset<Other>& other, const Partitioner& partitioner = {},
                          Site site = Site::current()) const;

  /// The records that are not in `other`, as often as they are here.
  template <class Other>
  Dataset<T> subtract(const Dataset<Other>& other, const Partitioner& partitioner = {},
                      Site site = Site::current()) const;

  /// The pairs whose key is not in `other`.
  template <class Other>
  Dataset<T> subtract_by_key(const Dataset<Other>& other, const Partitioner& partitioner = {},
                             Site site = Site::current()) const;

  // ---- Transformations of each pair

  Dataset<K> keys(Site site = Site::current()) const;
  Dataset<V> values(Site site = Site::current()) const;

  /// The dataset of each key with `f(value)`. Keeps the partitioner. Takes values.
  template <class F>
  auto map_values(F f, Site site = Site::current()) const;

  /// The dataset of each key with every record that `f` makes of its value, as in flat_map. Keeps
  /// the partitioner. Takes values.
  template <class U = void, class F>
  auto flat_map_values(F f, Site site = Site::current()) const;

  // ---- Bringing each key's values together. These shuffle, unless the dataset already has the
  // partitioner. They spill to disk past a task's memory.

  /// The same pairs, each in the partition of its key.
  Dataset<T> partition_by(const Partitioner& wanted, Site site = Site::current()) const;

  /// The same pairs, each in partition `f(key)` modulo `partitions`.
  template <class F>
    requires(!std::is_integral_v<F> && !std::is_same_v<F, Site>)
  Dataset<T> partition_by(std::int64_t partitions, F f, Site site = Site::current()) const;
  template <class F>
    requires(!std::is_convertible_v<F, Partitioner>)
  Dataset<T> partition_by(F f, std::int64_t partitions, Site site = Site::current()) const;

  /// Each key once, with its values folded by `f`.
  template <class F>
  Dataset<T> reduce_by_key(F f, const Partitioner& partitioner = {},
                           Site site = Site::current()) const;

  /// The same, starting from `zero` for each key in each partition.
  template <class F>
  Dataset<T> fold_by_key(V zero, F f, const Partitioner& partitioner = {},
                         Site site = Site::current()) const;

  /// Each key once, with a C. Within a partition, `fold` adds the key's values to a copy of `zero`;
  /// `merge` then folds the partitions' results.
  template <class C, class Fold, class Merge>
  Dataset<std::pair<K, C>> aggregate_by_key(C zero, Fold fold, Merge merge,
                                            const Partitioner& partitioner = {},
                                            Site site = Site::current()) const;

  /// The same, starting from `create(first value)`, whose type is then C.
  template <class Create, class Fold, class Merge>
  auto combine_by_key(Create create, Fold fold, Merge merge, const Partitioner& partitioner = {},
                      Site site = Site::current()) const;

  /// Each key once, with its values in the order that they have in this dataset. One key's Values
  /// may be larger than memory.
  Dataset<std::pair<K, Values<V>>> group_by_key(const Partitioner& partitioner = {},
                                                Site site = Site::current()) const;

  /// The dataset of each distinct `f(record)` with the Values<T> of the records that gave it.
  template <class F>
  auto group_by(F f, const Partitioner& partitioner = {}, Site site = Site::current()) const;

  // ---- Joins of datasets of pairs. `W<Other>` is the type of the other dataset's values.

  /// One record for every two that have the same key.
  template <class Other>
  Dataset<std::pair<K, std::pair<V, W<Other>>>> join(const Dataset<Other>& other,
                                                     const Partitioner& partitioner = {},
                                                     Site site = Site::current()) const;

  /// The same, and each record of this dataset that has no match.
  template <class Other>
  Dataset<std::pair<K, std::pair<V, std::optional<W<Other>>>>> left_outer_join(
      const Dataset<Other>& other, const Partitioner& partitioner = {},
      Site site = Site::current()) const;

  /// The same, and each record of `other` that has no match.
  template <class Other>
  Dataset<std::pair<K, std::pair<std::optional<V>, W<Other>>>> right_outer_join(
      const Dataset<Other>& other, const Partitioner& partitioner = {},
      Site site = Site::current()) const;

  /// The same, and each record of either dataset that has no match.
  template <class Other>
  Dataset<std::pair<K, std::pair<std::optional<V>, std::optional<W<Other>>>>> full_outer_join(
      const Dataset<Other>& other, const Partitioner& partitioner = {},
      Site site = Site::current()) const;

  /// Each key of either dataset once, with its values in each.
  template <class Other>
  Dataset<std::pair<K, std::pair<Values<V>, Values<W<Other>>>>> cogroup(
      const Dataset<Other>& other, const Partitioner& partitioner = {},
      Site site = Site::current()) const;

  /// The same for three or four datasets, with a std::tuple of their Values.
  template <class Second, class Third>
  auto cogroup(const Dataset<Second>& second, const Dataset<Third>& third,
               const Partitioner& partitioner = {}, Site site = Site::current()) const;
  template <class Second, class Third, class Fourth>
  auto cogroup(const Dataset<Second>& second, const Dataset<Third>& third,
               const Dataset<Fourth>& fourth, const Partitioner& partitioner = {},
               Site site = Site::current()) const;

  // ---- Sorting. It is stable, and first runs a job that samples the keys, to cut them into even
  // ranges. Zero `partitions` means as many as this dataset has or the cluster has slots.

  /// The pairs in the order of their keys.
  Dataset<T> sort_by_key(bool ascending = true, std::int64_t partitions = 0,
                         Site site = Site::current()) const;

  /// The pairs in the order that `less(key, key)` gives. A number for `less` is `partitions`.
  template <class Less>
    requires(!std::is_same_v<Less, bool>)
  Dataset<T> sort_by_key(Less less, std::int64_t partitions = 0, Site site = Site::current()) const;

  /// The records in the order of `f(record)`.
  template <class F>
  Dataset<T> sort_by(F f, bool ascending = true, std::int64_t partitions = 0,
                     Site site = Site::current()) const;
  template <class F, std::integral Count>
    requires(!std::is_same_v<Count, bool>)
  Dataset<T> sort_by(F f, Count partitions, Site site = Site::current()) const;

  /// As partition_by, with each partition sorted by key. It runs no job.
  template <class Less = Ascending>
  Dataset<T> repartition_and_sort_within_partitions(const Partitioner& partitioner, Less less = {},
                                                    Site site = Site::current()) const;

  /// Names the dataset on the web page, and returns it.
  Dataset<T> set_name(std::string name) const;

  // ---- Scheduling. Each gives the same records and partitioner. It applies to the whole stage
  // that computes the returned dataset: all operations between the shuffles before and after it.

  /// Makes that a barrier stage: its tasks start together, and all run again if one fails. Its
  /// functions can wait for each other and exchange messages through this_barrier_task().
  [[nodiscard]] Dataset<T> barrier(Site site = Site::current()) const;

  /// Gives each task of that stage these resources, in place of those of the job's options.
  [[nodiscard]] Dataset<T> with_resources(const TaskResources& resources,
                                          Site site = Site::current()) const;

  // ---- Keeping records. Only the dataset that is returned uses what is kept; it has the same
  // records and partitioner. Nothing is computed until a job needs it.

  /// Keeps each partition on the executor that computes it. A partition that is lost or evicted is
  /// computed again.
  [[nodiscard]] Dataset<T> cache(Site site = Site::current()) const;
  /// The same as cache().
  [[nodiscard]] Dataset<T> persist(Site site = Site::current()) const;

  /// Drops what cache() kept. That also happens once nothing refers to the dataset.
  const Dataset<T>& unpersist() const;

  /// Stores all the records outside the executors, and then cuts the lineage.
  [[nodiscard]] Dataset<T> checkpoint(Site site = Site::current()) const;

  /// The same, but the checkpoint outlives the program. A later run with the same code, values and
  /// input files reads it instead of computing.
  [[nodiscard]] Dataset<T> checkpoint(std::string name, Site site = Site::current()) const;

  /// Caches the records and then cuts the lineage. That is quick, but jobs that need the dataset
  /// fail once an executor that holds part of it is lost.
  [[nodiscard]] Dataset<T> local_checkpoint(Site site = Site::current()) const;

  // ---- Actions that bring records to the driver

  /// All the records, in order. A struct keeps its view fields, whose bytes then stay allocated
  /// until the driver exits.
  std::vector<Owned<T>> collect(Site site = Site::current()) const;

  /// The same as a range that owns those bytes, and frees them when it is destroyed.
  Collected<T> collect_owned(Site site = Site::current()) const;

  /// A range that can be read once. It runs a job for each partition as it gets there, so the
  /// driver holds one partition at a time. A barrier stage is one job, and is held whole.
  LocalRecords<T> to_local_iterator(Site site = Site::current()) const;

  /// The first `count` records, or all if there are fewer. It computes as few partitions as it can.
  std::vector<Owned<T>> take(std::int64_t count, Site site = Site::current()) const;

  /// Throws an Error if there are no records, as min() and max() do.
  Owned<T> first(Site site = Site::current()) const;

  template <class Less = Ascending>
  Owned<T> min(Less less = {}, Site site = Site::current()) const;
  template <class Less = Ascending>
  Owned<T> max(Less less = {}, Site site = Site::current()) const;

  /// The `count` smallest records, in ascending order.
  template <class Less = Ascending>
  std::vector<Owned<T>> take_ordered(std::int64_t count, Less less = {},
                                     Site site = Site::current()) const;

  /// The `count` largest records, in descending order.
  template <class Less = Ascending>
  std::vector<Owned<T>> top(std::int64_t count, Less less = {}, Site site = Site::current()) const;

  /// `count` records in random order. Without replacement, at most as many as there are.
  std::vector<Owned<T>> take_sample(bool with_replacement, std::int64_t count,
                                    std::uint64_t seed = random_id(),
                                    Site site = Site::current()) const;

  /// The pairs as a std::map. Of several with the same key, the last one counts.
  auto collect_as_map(Site site = Site::current()) const;

  /// The values of `key`. With a partitioner, it computes only the partition that can hold the key.
  std::vector<Owned<V>> lookup(const K& key, Site site = Site::current()) const;

  // ---- Actions that fold the records

  std::int64_t count(Site site = Site::current()) const;
  bool is_empty(Site site = Site::current()) const;

  /// A std::map from each key to its number of pairs.
  auto count_by_key(Site site = Site::current()) const;

  /// A std::map from each distinct record to its number of copies.
  auto count_by_value(Site site = Site::current()) const;

  /// Estimates the number of distinct records, with this relative standard error.
  std::int64_t count_approx_distinct(double relative_error = 0.05,
                                     Site site = Site::current()) const;

  /// Folds the records in order. Throws an Error if there are none. Takes values.
  template <class F>
  Owned<T> reduce(F f, Site site = Site::current()) const;

  /// The same, starting from `zero` in each partition and once more in the driver.
  template <class F>
  Owned<T> fold(const T& zero, F f, Site site = Site::current()) const;

  /// `fold` adds each partition's records to a copy of `zero`. In the driver, `merge` then adds
  /// the partitions' results to another copy, in order.
  template <class C, class Fold, class Merge>
  Owned<C> aggregate(const C& zero, Fold fold, Merge merge, Site site = Site::current()) const;

  /// As reduce and aggregate, for many or large partial results: the cluster merges those first,
  /// in a tree of `depth` levels.
  template <class F>
  Owned<T> tree_reduce(F f, int depth = 2, Site site = Site::current()) const;
  template <class C, class Fold, class Merge>
  Owned<C> tree_aggregate(const C& zero, Fold fold, Merge merge, int depth = 2,
                          Site site = Site::current()) const;

  /// The result of reduce_by_key, as a std::map.
  template <class F>
  auto reduce_by_key_locally(F f, Site site = Site::current()) const;

  /// A 64-bit integer for integers, a double for floating-point numbers, and otherwise the records
  /// added to `T{}` with `+`.
  auto sum(Site site = Site::current()) const;

  // ---- Actions on numbers. A statistic is NaN if there are too few numbers for it.

  /// All the statistics below, and the count, sum, minimum and maximum, from one job.
  Stats stats(Site site = Site::current()) const;
  double mean(Site site = Site::current()) const;

  /// Of the whole population.
  double variance(Site site = Site::current()) const;
  double stdev(Site site = Site::current()) const;

  /// As estimated from a sample, which divides by one less than the count.
  double sample_variance(Site site = Site::current()) const;
  double sample_stdev(Site site = Site::current()) const;

  /// How many numbers lie from each edge up to the next; the last bucket includes its end. Throws
  /// unless there are at least two edges, in ascending order.
  std::vector<std::int64_t> histogram(const std::vector<double>& edges,
                                      Site site = Site::current()) const;

  /// The edges and the counts of even buckets from the smallest number to the largest.
  template <std::integral Count>
  std::pair<std::vector<double>, std::vector<std::int64_t>> histogram(
      Count buckets, Site site = Site::current()) const;

  // ---- Actions with side effects. A task may run more than once, so they should be safe to
  // repeat.

  /// Calls `f(record)` in the workers. Takes values.
  template <class F>
  void for_each(F f, Site site = Site::current()) const;

  /// Calls `f(Records<T>&)` in the workers, once for each partition. Takes values.
  template <class F>
  void for_each_partition(F f, Site site = Site::current()) const;

  // ---- Saving. Each action writes a file for each partition into `directory`, local or s3://,
  // which appears whole or not at all. It throws an Error if the directory exists, unless the
  // options say to overwrite it. docs/files.md describes the formats.

  /// A line for each record: text as it is, "(a,1)" for a pair or struct, "[1,2]" for a container.
  void save_as_text_file(const std::string& directory, const SaveOptions& options = {},
                         Site site = Site::current()) const;

  /// A row for each record. Each file starts with `header`, unless that is empty.
  void save_as_csv_file(const std::string& directory, std::vector<std::string> header,
                        const SaveCsvOptions& options = {}, Site site = Site::current()) const;

  /// An object for each record, whose fields become these `members`.
  void save_as_json_lines_file(const std::string& directory, std::vector<std::string> members,
                               const SaveOptions& options = {}, Site site = Site::current()) const;

  /// A row for each record, whose fields become these `columns`. The program must link
  /// relight::parquet; see docs/cpp-parquet.md.
  void save_as_parquet_file(const std::string& directory, const std::vector<std::string>& columns,
                            const SaveParquetOptions& options = {},
                            Site site = Site::current()) const;

  /// The bytes of each record and nothing else. The job fails unless each has `record_bytes`.
  void save_as_binary_records(const std::string& directory, std::int64_t record_bytes,
                              const SaveOptions& options = {}, Site site = Site::current()) const;

  /// For pairs of strings: a file for each, such as a model or an image, with its path in the
  /// directory and its bytes. It throws if two paths are equal.
  void save_as_files(const std::string& directory, const SaveFilesOptions& options = {},
                     Site site = Site::current()) const;

  /// Any records, exactly and with checksums, for Context::object_file().
  void save_as_object_file(const std::string& directory, const SaveOptions& options = {},
                           Site site = Site::current()) const;

  // ---- Properties. They run no job.

  int num_partitions() const { return static_cast<int>(lineage_->partitions()); }
  int get_num_partitions() const { return num_partitions(); }

  /// Converts to false unless the keys are known to be partitioned.
  const Partitioner& partitioner() const { return lineage_->partitioner; }

  bool is_cached() const { return lineage_->node->cached(); }
  /// Whether a checkpoint has been made, and the lineage cut.
  bool is_checkpointed() const { return lineage_->node->checkpointed(); }

  /// The lineage as indented text, with a new level at each shuffle.
  std::string to_debug_string() const { return client::describe_lineage(lineage_->node); }

  // ---- For the definitions of operations

  explicit Dataset(detail::LineagePtr lineage) : lineage_(std::move(lineage)) {}
  const detail::LineagePtr& lineage() const { return lineage_; }

  // The overloads that take values.
  using detail::WithValues<T>::map, detail::WithValues<T>::filter, detail::WithValues<T>::flat_map,
      detail::WithValues<T>::key_by, detail::WithValues<T>::map_values,
      detail::WithValues<T>::flat_map_values, detail::WithValues<T>::map_partitions,
      detail::WithValues<T>::map_partitions_with_index, detail::WithValues<T>::zip_partitions,
      detail::WithValues<T>::reduce, detail::WithValues<T>::for_each,
      detail::WithValues<T>::for_each_partition;

 private:
  detail::LineagePtr lineage_;
};

}  // namespace relight
