#pragma once

#include <string>

#include "relight/api/dataset.hpp"
#include "relight/api/lineage.hpp"

namespace relight::detail {

enum class Storage { cache, checkpoint, local_checkpoint };

/// `dataset` itself if it is storable, and otherwise a node on top of it that runs `run_stored`.
LineagePtr store(const LineagePtr& dataset, Call call, Step::Thunk run_stored, Storage storage,
                 std::string name = {});
void unpersist(const Lineage& dataset);
void set_name(const Lineage& dataset, std::string name);

}  // namespace relight::detail

namespace relight {

template <class T>
Dataset<T> Dataset<T>::set_name(std::string name) const {
  detail::set_name(*lineage_, std::move(name));
  return *this;
}

template <class T>
Dataset<T> Dataset<T>::cache(Site site) const {
  return Dataset<T>(
      detail::store(lineage_, {"cache", site}, &detail::run_stored<T>, detail::Storage::cache));
}

template <class T>
Dataset<T> Dataset<T>::persist(Site site) const {
  return cache(site);
}

template <class T>
const Dataset<T>& Dataset<T>::unpersist() const {
  detail::unpersist(*lineage_);
  return *this;
}

template <class T>
Dataset<T> Dataset<T>::checkpoint(Site site) const {
  return Dataset<T>(detail::store(lineage_, {"checkpoint", site}, &detail::run_stored<T>,
                                  detail::Storage::checkpoint));
}

template <class T>
Dataset<T> Dataset<T>::checkpoint(std::string name, Site site) const {
  return Dataset<T>(detail::store(lineage_, {"checkpoint", site}, &detail::run_stored<T>,
                                  detail::Storage::checkpoint, std::move(name)));
}

template <class T>
Dataset<T> Dataset<T>::local_checkpoint(Site site) const {
  return Dataset<T>(detail::store(lineage_, {"local_checkpoint", site}, &detail::run_stored<T>,
                                  detail::Storage::local_checkpoint));
}

}  // namespace relight
