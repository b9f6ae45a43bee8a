#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>

namespace relight {

using AppId = std::uint64_t;       ///< Random, for the life of one context.
using ExecutorId = std::uint64_t;  ///< Random, for the life of one process. Zero means none.
using TaskId = std::uint64_t;      ///< One attempt at one partition; never reused.
using TaskSetId = std::uint64_t;   ///< One attempt at one stage; never reused.
using Epoch = std::uint64_t;       ///< Rises with each new leader of a service.
using NodeId = std::uint32_t;      ///< From 1 in each application; above those of its parents.
using Partition = std::uint32_t;
using Digest = std::uint64_t;

/// A node of any application. A stage is named by its last node, and a job by its result node.
struct NodeKey {
  AppId app = 0;
  NodeId node = 0;

  auto operator<=>(const NodeKey&) const = default;
};

/// One partition of a node: a map output, a cached partition or a large result.
struct BlockId {
  AppId app = 0;
  NodeId node = 0;
  Partition partition = 0;

  NodeKey node_key() const { return {app, node}; }
  auto operator<=>(const BlockId&) const = default;
};

/// Bytes that a driver shares with its tasks, named by their content.
struct BlobId {
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  std::uint64_t size = 0;

  auto operator<=>(const BlobId&) const = default;
};

/// One thing that a task read: a whole shuffle, or one cached partition.
struct Read {
  static constexpr Partition whole_shuffle = ~Partition{0};

  NodeId node = 0;
  Partition partition = whole_shuffle;
  Digest digest = 0;

  auto operator<=>(const Read&) const = default;
};

/// For boost::hash, which Boost's flat maps use.
std::size_t hash_value(const NodeKey& key);
std::size_t hash_value(const BlockId& id);
std::size_t hash_value(const BlobId& id);
std::size_t hash_value(const Read& read);

/// From the system's entropy; never zero.
std::uint64_t random_id();

/// Hexadecimal, of fixed width.
std::string to_hex(std::uint64_t id);
std::string to_hex(const BlobId& id);

/// Relight's release, such as "0.1.0".
const char* version();

}  // namespace relight
