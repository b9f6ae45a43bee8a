#pragma once

#include <map>
#include <set>

#include "relight/wire/driver.hpp"
#include "world.hpp"

namespace relight::simulation {

/// What a node's code does besides computing. It travels in the node's `code`.
struct Behaviour {
  /// It draws a random number each time.
  bool unstable = false;
  /// It always throws, or never returns.
  bool broken = false;
  bool endless = false;
  /// A result too large for a message.
  bool large = false;

  std::string encode() const { return {char(unstable), char(broken), char(endless), char(large)}; }
  static Behaviour of(const wire::NodeT& node) {
    return {node.code[0] != 0, node.code[1] != 0, node.code[2] != 0, node.code[3] != 0};
  }
};

/// The content of a partition. `exact` follows from the lineage alone, whatever was drawn; `noise`
/// follows from every random number that went into it.
struct Value {
  std::uint64_t exact = 0;
  std::uint64_t noise = 0;

  static Value start(NodeId node, Partition partition) { return {combine(node, partition), 0}; }
  void fold(const Value& input) {
    exact = combine(exact, input.exact);
    if (input.noise != 0) noise = combine(noise, input.noise);
  }
  bool operator==(const Value&) const = default;
};

/// One computation of a block or a result, and those of the blocks that it really read.
struct Product {
  /// Its place among all products; results carry this.
  std::size_t number = 0;
  BlockId id;
  Value value;
  Digest digest = 0;
  std::vector<const Product*> inputs;
  /// Of a piece, which passes them on to the task that reads it.
  std::vector<Read> reads;
  /// Set if its value depends on what its gang agreed on.
  std::uint64_t gang = 0;
};

/// What a node is to its program when a job ends, unless it is released or reliably checkpointed.
enum class Standing : std::uint8_t { in_lineage, local_checkpoint };

/// Knows the right answers, and everything that any worker has computed.
class Oracle {
 public:
  explicit Oracle(World& world) : world_(world) {}

  /// Works out the fault-free values of a new node.
  void learn(AppId app, const wire::NodeT& node);
  std::uint64_t exact(const BlockId& id) const { return exact_.at(id.node_key()).at(id.partition); }

  const Product& record(Product product);
  /// Every block and result adds this to an accumulator.
  static wire::AccumulatorUpdateT update_of(const Product& product);
  const Product& product_of(const std::string& bytes) const;
  /// A driver has counted the update. No block or result may be counted twice.
  void count(const wire::AccumulatorUpdateT& update);

  /// The results of a job must be exact, must have seen one version of each block, and must have
  /// been counted, like all the blocks that they read which are still in the lineage. Of a local
  /// checkpoint they must have seen one version too, whatever it was computed from. What gangs
  /// made of one node must come from one gang.
  void check_answer(const std::vector<const Product*>& results,
                    const std::map<NodeId, Standing>& nodes);

  /// A task has finished and its executor has kept the output.
  void task_finished(const BlockId& id);
  /// Set in runs where nothing is ever lost.
  bool forbids_repeats = false;

 private:
  World& world_;
  std::map<NodeKey, std::vector<std::uint64_t>> exact_;
  std::deque<Product> products_;
  std::map<BlockId, const Product*> counted_;
  std::set<BlockId> finished_;
};

}  // namespace relight::simulation
