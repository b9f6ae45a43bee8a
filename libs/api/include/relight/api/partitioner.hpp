#pragma once

#include <concepts>
#include <memory>
#include <optional>

#include "relight/api/function.hpp"
#include "relight/client/partitioning.hpp"
#include "relight/engine/order.hpp"

namespace relight::detail {

using client::checked_partitions;

/// A Partitioner as a task uses it: finds the partition of each encoded key.
class Router {
 public:
  using Factory = std::unique_ptr<Router> (*)(engine::Reader& values, Partition count);

  /// Returns null for a hash partitioner. What `code` views must outlive the router.
  static std::unique_ptr<Router> open(CodeView code, Partition count);

  virtual ~Router() = default;
  virtual void route(std::span<const engine::Entry> entries, Partition* segments) = 0;
};

}  // namespace relight::detail

namespace relight {

/// Says which partition each key belongs to. A dataset remembers its partitioner, and is not
/// shuffled by an operation that would use an equal one. Where an operation takes one, a number
/// stands for that many partitions by hash, and the default leaves the choice to the operation.
class Partitioner {
 public:
  Partitioner() = default;
  template <std::integral Count>
    requires(!std::is_same_v<Count, bool>)
  Partitioner(Count partitions)
      : partitions_(detail::checked_partitions(static_cast<std::int64_t>(partitions))) {}
  Partitioner(Partition partitions, detail::Code code);

  int num_partitions() const { return static_cast<int>(partitions_); }
  explicit operator bool() const { return partitions_ > 0; }
  bool has_value() const { return partitions_ > 0; }
  bool operator==(const Partitioner& other) const;

  /// The code that makes its Router. It is empty for a hash partitioner.
  detail::CodeView code() const;

 private:
  Partition partitions_ = 0;
  std::shared_ptr<const detail::Code> code_;
};

class HashPartitioner : public Partitioner {
 public:
  explicit HashPartitioner(std::int64_t partitions) : Partitioner(partitions) {}
};

}  // namespace relight

namespace relight::detail {

template <class K, class F>
class CustomRouter final : public Router {
 public:
  CustomRouter(engine::Reader& values, Partition count)
      : f_(engine::decode<F>(values)), count_(count) {}

  void route(std::span<const engine::Entry> entries, Partition* segments) override {
    for (const engine::Entry& entry : entries) {
      K key = engine::from_field<K>(entry.key);
      const auto number = +detail::call(f_, key);
      const auto rest = static_cast<std::int64_t>(number % std::int64_t{count_});
      *segments++ = static_cast<Partition>(rest < 0 ? rest + count_ : rest);
    }
  }

 private:
  F f_;
  Partition count_;
};

template <class K, class Less>
class OrderedRouter final : public Router {
 public:
  OrderedRouter(engine::Reader& values, Partition)
      : order_{engine::decode<Less>(values), engine::decode<bool>(values)},
        ranges_(engine::decode<std::string_view>(values), order_) {}

  void route(std::span<const engine::Entry> entries, Partition* segments) override {
    for (const engine::Entry& entry : entries) *segments++ = ranges_.segment(entry.key);
  }

 private:
  engine::OrderOf<K, Less> order_;
  engine::RangeRouter ranges_;
};

template <class Made>
std::unique_ptr<Router> make_router(engine::Reader& values, Partition count) {
  return std::make_unique<Made>(values, count);
}

/// Sends a key to `f(key)` modulo `partitions`.
template <class K, class F>
Partitioner custom_partitioner(std::int64_t partitions, const F& f) {
  require_function<F>();
  return {checked_partitions(partitions), detail::make_code(&make_router<CustomRouter<K, F>>, f)};
}

}  // namespace relight::detail
