#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "connection.hpp"
#include "relight/client/node.hpp"

namespace relight::client {

/// The Node that a Session makes. What can change in it is guarded by the connection's lock.
class LineageNode final : public Node {
 public:
  /// The data of a finished checkpoint.
  struct Stored {
    std::vector<wire::CheckpointPartT> parts;
    /// The data of the parts, unless they are files.
    std::vector<BlobPtr> blobs;
    std::string directory;
    /// Keeps the checkpoint from being removed while the node lives.
    std::shared_ptr<void> lease;
  };

  /// A node's code as tasks get it: inside the node's definition, or as a blob if it is long.
  using Code = std::variant<std::string, BlobPtr>;

  /// `code` is `spec.preamble` and `spec.code`, packed by NodeFactory.
  LineageNode(std::shared_ptr<Connection> connection, NodeId id, NodeSpec spec, Code code,
              wire::Builtin builtin);
  ~LineageNode() override;

  NodeId id() const override { return id_; }
  const NodeSpec& spec() const override { return spec_; }
  std::vector<Parent> parents() const override;
  bool has_needs() const override;
  bool barrier() const override;
  bool cached() const override;
  bool checkpoint_wanted() const override;
  bool checkpointed() const override;
  std::string checkpoint_path() const override;

  bool belongs_to(const Connection& connection) const { return connection_.get() == &connection; }
  /// A digest of the code, partition counts and edges of this node and all its ancestors.
  Digest fingerprint() const { return fingerprint_; }

  /// Defines this node and those of its ancestors that the Driver does not have yet.
  void define_lineage(Driver& driver);

  /// Makes the fingerprint that of a node with `code` in place of `spec().code`.
  void update_fingerprint(std::string_view code);
  /// Tasks that are planned from now on get `code`. The fingerprint stays.
  void replace_code(Code code);
  void set_barrier();
  void set_needs(wire::NeedsT needs);
  void set_cached(bool cached);
  void set_name(std::string name);
  void want_checkpoint(std::string name);
  void want_local_checkpoint();
  /// The name of the checkpoint that is still to be made, if one is; local ones do not count.
  std::optional<std::string> pending_checkpoint() const;
  /// Drops the parents, in favour of a reliable checkpoint.
  void cut(Stored stored);
  /// Drops the parents if the planner permits it. The node then lives on in the cache alone.
  void cut_if_permitted();

 private:
  enum class Wanted : std::uint8_t { none, local, reliable };

  wire::NodeT definition() const;
  /// Marks the node as cut. The caller holds the lock, and drops the parents once it is rid of it.
  std::vector<Parent> take_parents(Driver& driver);

  const std::shared_ptr<Connection> connection_;
  const NodeId id_;
  NodeSpec spec_;
  const wire::Builtin builtin_;
  std::atomic<Digest> fingerprint_;

  Code code_;
  /// Earlier revisions of the code, which stages that are under way may still fetch.
  std::vector<Code> replaced_code_;
  bool defined_ = false;
  bool barrier_ = false;
  /// At most one.
  std::vector<wire::NeedsT> needs_;
  bool cached_ = false;
  bool cut_ = false;
  Wanted wanted_ = Wanted::none;
  std::string checkpoint_name_;
  std::string dataset_name_;
  Stored stored_;
};

/// LineageNode is the only implementation of Node.
inline LineageNode& lineage_node(const NodePtr& node) { return static_cast<LineageNode&>(*node); }

}  // namespace relight::client
