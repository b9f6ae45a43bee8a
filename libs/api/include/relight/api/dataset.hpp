#pragma once

#include <string>

#include "relight/api/ops/by_key.hpp"
#include "relight/api/ops/collect.hpp"
#include "relight/api/ops/join.hpp"
#include "relight/api/ops/map.hpp"
#include "relight/api/ops/pairs.hpp"
#include "relight/api/ops/partitions.hpp"
#include "relight/api/ops/reduce.hpp"
#include "relight/api/ops/reshape.hpp"
#include "relight/api/ops/sample.hpp"
#include "relight/api/ops/save.hpp"
#include "relight/api/ops/sets.hpp"
#include "relight/api/ops/sort.hpp"
#include "relight/api/ops/statistics.hpp"
#include "relight/api/ops/storage.hpp"

namespace relight {

/// An immutable, partitioned collection of records, and the recipe to compute it: Spark's RDD.
/// Copies are cheap. Transformations only extend the recipe; actions run a job, and throw JobError
/// if it fails. The operations are in ops/, a file and a base class for each family.
template <class T>
class Dataset : public detail::MapOps<T>,
                public detail::PartitionOps<T>,
                public detail::ReshapeOps<T>,
                public detail::SampleOps<T>,
                public detail::SetOps<T>,
                public detail::SortOps<T>,
                public detail::PairOps<T>,
                public detail::ByKeyOps<T>,
                public detail::JoinOps<T>,
                public detail::StorageOps<T>,
                public detail::CollectOps<T>,
                public detail::ReduceOps<T>,
                public detail::SaveOps<T>,
                public detail::StatisticsOps<T> {
 public:
  using value_type = T;

  explicit Dataset(detail::LineagePtr lineage) : lineage_(std::move(lineage)) {}

  /// From the same records with views: strings for string views, and vectors for Values.
  template <class Viewing>
    requires(!std::is_same_v<Viewing, T> && std::is_same_v<Owned<Viewing>, T>)
  Dataset(const Dataset<Viewing>& other, detail::Site site = detail::Site::current())
      : Dataset(other.owned(site)) {}

  int num_partitions() const { return static_cast<int>(lineage_->partitions()); }
  int get_num_partitions() const { return num_partitions(); }
  /// False, as a bool, unless its keys are known to be partitioned.
  const Partitioner& partitioner() const { return lineage_->partitioner; }

  /// Its lineage, with a new level at each shuffle.
  std::string to_debug_string() const { return client::describe_lineage(lineage_->node); }

  const detail::LineagePtr& lineage() const { return lineage_; }

 private:
  detail::LineagePtr lineage_;
};

}  // namespace relight
