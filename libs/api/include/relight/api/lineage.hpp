#pragma once

#include <memory>
#include <source_location>
#include <vector>

#include "relight/api/partitioner.hpp"
#include "relight/api/step.hpp"

/// How operations define datasets. The body of a node is a lambda without captures; the values
/// given after it travel in the node's code, and it gets them by reference after its Step and Sink:
///
///     define<int>(source(context.application(), {"ones", site}, partitions),
///                 [](Step& step, const Sink<int>& sink, int one) { send_one(sink, one); }, 1);
namespace relight {

template <class T>
class Dataset;

/// Where in the user's source an operation was called.
using Site = std::source_location;

namespace detail {

/// An operation and where the user called it.
struct Call {
  const char* name;
  Site site;
};

/// Text for errors, such as "take at main.cpp:12".
std::string describe(Call call);

/// What a Context and its datasets share.
class Application;
using ApplicationPtr = std::shared_ptr<Application>;

/// Whether several tasks can share a skewed partition of a dataset.
enum class Splitting : std::uint8_t {
  impossible,
  /// It comes from a wide operation that reads only shuffles and heeds Step::takes_batch(), and
  /// since then only from record-wise steps.
  possible,
  /// And one of those steps calls a function of the user's.
  worthwhile,
};

/// The part of a Dataset that does not depend on its record type.
struct Lineage {
  Lineage();
  Lineage(const Lineage&);
  Lineage& operator=(const Lineage&);
  ~Lineage();

  ApplicationPtr application;
  client::NodePtr node;
  Partitioner partitioner;
  /// Whether the node can be cached or checkpointed, which is so if its code is run_stored().
  bool storable = false;
  Splitting splitting = Splitting::impossible;

  Partition partitions() const { return node->spec().partitions; }
};
using LineagePtr = std::shared_ptr<const Lineage>;
LineagePtr share(const Lineage& lineage);

/// Gathers a new node's kind, partitions and parents. finish() adds the code and creates the node.
class NodeBuilder {
 public:
  NodeBuilder(ApplicationPtr application, NodeKind kind, Call call, Partition partitions);
  NodeBuilder(NodeBuilder&&) noexcept;
  ~NodeBuilder();

  /// Throws if `parent` belongs to another context.
  void add_parent(const Lineage& parent, Mapping mapping = Mapping::same,
                  std::uint32_t argument = 0);
  LineagePtr finish(Code code);

  ApplicationPtr application;
  client::NodeSpec spec;
  Partitioner partitioner;
  bool storable = false;
  Splitting splitting = Splitting::impossible;
};

/// A node without parents.
NodeBuilder source(ApplicationPtr application, Call call, std::int64_t partitions);

/// Whether an operation leaves each key as it is, so that its input's partitioner still holds.
enum class Keys : bool { changed, kept };
/// A narrow dependency: each partition is computed from the same partition of `parent`.
NodeBuilder narrow(const Lineage& parent, Call call, Keys keys);

/// The map side of a shuffle of `parent`, for `segments` reducers.
NodeBuilder shuffle(const Lineage& parent, Call call, Partition segments);
/// The reduce side of a shuffle. Each parent is a shuffle node, or already has `partitioner`.
NodeBuilder wide(std::initializer_list<LineagePtr> parents, Call call, Partitioner partitioner);

/// Marks a wide() node whose body heeds Step::takes_batch(). That has no effect if it computes a
/// parent itself, since every piece would run the parent's functions again.
NodeBuilder taking_turns(NodeBuilder builder);
/// Marks a narrow() node that reads its parent to the end if it is itself read to the end.
NodeBuilder reading_all(NodeBuilder builder);

/// The partitions of `parent` or the slots of the cluster, whichever are more.
Partition default_partitions(const Lineage& parent);

/// `wanted` if it is set. Otherwise a parent's partitioner, if that has not far fewer partitions
/// than the others, or else hashing into the default partitions of the widest.
Partitioner choose_partitioner(const Partitioner& wanted,
                               std::initializer_list<const Lineage*> parents);

/// `body(Step&, const Sink<U>&, Args&...)` makes the records of a partition.
template <class U, class Body, class... Args>
Dataset<U> define(NodeBuilder builder, Body, const Args&... args) {
  return Dataset<U>(builder.finish(detail::make_code(&run_data<U, Body, Args...>, args...)));
}

/// `body(Step&, Args&...)` writes the segments of Step::output().
template <class Body, class... Args>
LineagePtr define_shuffle(NodeBuilder builder, Body, const Args&... args) {
  return builder.finish(detail::make_code(&run_shuffle<Body, Args...>, args...));
}

}  // namespace detail
}  // namespace relight
