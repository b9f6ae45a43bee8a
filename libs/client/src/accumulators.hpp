#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "connection.hpp"

namespace relight::client {

/// An application's accumulators. Safe to share between threads.
class Accumulators {
 public:
  using Merge = std::function<void(std::string_view update)>;

  AccumulatorId add(Merge merge);
  void remove(AccumulatorId id);

  /// Merges the updates that the Driver has due. When it returns, so have those that another thread
  /// took first. If a merge throws, the others still run, and then the first exception is rethrown.
  void merge_due(Connection& connection);

 private:
  std::shared_ptr<const Merge> find(AccumulatorId id);

  /// Held while merging. Merges run user code, which may add and remove accumulators.
  std::mutex merging_;
  std::mutex mutex_;
  std::map<AccumulatorId, std::shared_ptr<const Merge>> merges_;
  AccumulatorId next_id_ = 0;
};

}  // namespace relight::client
