#pragma once

#include <string>

#include "relight/api/lineage.hpp"

namespace relight::detail {

enum class Storage { cache, checkpoint, local_checkpoint };

/// `dataset` itself if it is storable, and otherwise a node on top of it that runs `run_stored`.
LineagePtr store(const LineagePtr& dataset, Call call, Step::Thunk run_stored, Storage storage,
                 std::string name = {});
void unpersist(const Lineage& dataset);

/// Operations that keep a dataset's records. Only the dataset that they return uses what is kept.
template <class T>
class StorageOps {
 public:
  /// Keeps each partition on its executor once it is computed. One that is lost or evicted is
  /// computed again.
  [[nodiscard]] Dataset<T> cache(Site site = Site::current()) const {
    return stored({"cache", site}, Storage::cache);
  }
  [[nodiscard]] Dataset<T> persist(Site site = Site::current()) const { return cache(site); }

  /// Drops what cache() kept. That also happens when nothing refers to the dataset any more.
  const Dataset<T>& unpersist() const {
    detail::unpersist(lineage_of(this));
    return dataset_of(this);
  }

  /// The first job that needs it stores all of it outside the executors, and cuts its lineage.
  [[nodiscard]] Dataset<T> checkpoint(Site site = Site::current()) const {
    return stored({"checkpoint", site}, Storage::checkpoint);
  }

  /// The same, but it outlives the program: a later run with the same code, values and input files
  /// reads it instead of computing.
  [[nodiscard]] Dataset<T> checkpoint(std::string name, Site site = Site::current()) const {
    return stored({"checkpoint", site}, Storage::checkpoint, std::move(name));
  }

  /// Caches it and cuts its lineage. That is quick, but losing an executor then fails jobs.
  [[nodiscard]] Dataset<T> local_checkpoint(Site site = Site::current()) const {
    return stored({"local_checkpoint", site}, Storage::local_checkpoint);
  }

  bool is_cached() const { return lineage_of(this).node->cached(); }
  bool is_checkpointed() const { return lineage_of(this).node->checkpointed(); }

 private:
  Dataset<T> stored(Call call, Storage storage, std::string name = {}) const {
    return Dataset<T>(
        store(dataset_of(this).lineage(), call, &run_stored<T>, storage, std::move(name)));
  }
};

}  // namespace relight::detail
