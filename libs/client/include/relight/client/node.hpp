#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "relight/client/task_resources.hpp"
#include "relight/core/lineage.hpp"

namespace relight::client {

/// Bytes that tasks can ask for by id, for as long as a node or anything else holds this object.
class Blob {
 public:
  virtual ~Blob() = default;
  virtual const BlobId& id() const = 0;
  virtual std::string_view bytes() const = 0;
};
using BlobPtr = std::shared_ptr<const Blob>;

class Node;
using NodePtr = std::shared_ptr<Node>;

struct Parent {
  NodePtr node;
  Mapping mapping = Mapping::same;
  std::uint32_t argument = 0;
};

/// An operation that a language runs as part of a later one's node.
struct FusedStep {
  std::string name;
  std::string call_site;
  std::string dataset_name;
};

/// A node as a language describes it. The worker's Runner gets it back as a worker::Node.
struct NodeSpec {
  NodeKind kind = NodeKind::data;
  Partition partitions = 0;
  Partition segments = 0;
  std::vector<Parent> parents;
  /// Of any length. With `blobs` and the parents, it must determine the node's records as far as
  /// that is possible (for a file: path, size and time), since it decides whether a named
  /// checkpoint is still good. Hence it should not hold ids of nodes.
  std::string code;
  /// Tasks get this in front of `code`. It is for what has no bearing on the records, such as a
  /// job's description: a named checkpoint is reused even if it differs.
  std::string preamble;
  /// The blobs that `code` names.
  std::vector<BlobPtr> blobs;
  std::string name;
  std::string call_site;
  /// For the web page: those that the node runs before its own operation.
  std::vector<FusedStep> fused_steps;
  /// The Runner can compute a skewed partition in pieces: see worker::Task::piece(). All that the
  /// node reads, through its ancestors, must be the same partition of shuffles.
  bool splittable = false;
  /// To compute all of a partition, it reads all of its parent's, as `take` does not.
  bool reads_all = false;
};

/// A step of lineage. It keeps its parents alive; when the last reference goes, so do its blocks.
/// Only a Session makes and changes nodes.
class Node {
 public:
  virtual ~Node() = default;

  virtual NodeId id() const = 0;
  /// Its `parents` are empty once lineage has been cut here; use parents() if other threads may be
  /// running jobs. Nothing else in it ever changes.
  virtual const NodeSpec& spec() const = 0;
  virtual std::vector<Parent> parents() const = 0;

  /// Whether Session::set_barrier() or set_resources() was called for it.
  virtual bool has_needs() const = 0;
  virtual bool barrier() const = 0;

  virtual bool cached() const = 0;
  /// Whether a checkpoint was asked for, and whether lineage has been cut for it.
  virtual bool checkpoint_wanted() const = 0;
  virtual bool checkpointed() const = 0;
  /// The folder of its finished checkpoint, if that is in files.
  virtual std::string checkpoint_path() const = 0;
};

/// The lineage of `node` as indented text, with a new level at each shuffle.
std::string describe_lineage(const NodePtr& node);

}  // namespace relight::client
