#include <algorithm>

#include "executor_process.hpp"
#include "relight/wire/locations.hpp"

namespace relight::simulation {
namespace {

/// Cached partitions are what fills a disk.
constexpr std::uint64_t cached_partition_bytes = 10 * MiB;

/// One attempt at a task. After a failed fetch it goes on without effect, and reports that fetch.
class ModelTask {
 public:
  ModelTask(Cluster& cluster, ExecutorProcess& host, const executor::TaskSet& set,
            std::uint64_t gang)
      : cluster_(cluster), random_(cluster.world.random), host_(host), set_(set), gang_(gang) {}

  executor::Ending run(const wire::Task& task) {
    const wire::NodeT& last = set_.plan.nodes.back();
    wire::OutcomeT& outcome = ending_.outcome;
    outcome.task = task.id();
    if (last.builtin == wire::Builtin::make_piece) {
      make_piece(PieceId::of(task.partition()));
    } else if (Behaviour::of(last).broken || (task.attempt() == 0 && random_.one_in(30))) {
      // What it cached before it threw is kept.
      Account unused;
      compute(last, task.partition(), unused);
      outcome.status = wire::TaskStatus::failed;
      outcome.error = Behaviour::of(last).broken ? "broken code" : "flaky code";
    } else if (last.kind == static_cast<std::uint8_t>(NodeKind::shuffle)) {
      make_block(last, task.partition());
    } else {
      make_result(last, task.partition());
    }
    if (failed()) outcome.status = wire::TaskStatus::fetch_failed;
    const Duration work =
        random_.up_to(cluster_.scenario.task_time * (random_.one_in(25) ? 100 : 1));
    outcome.metrics = {0, to_micros(fetch_time_ + work), 0, 0, 0, 0};
    return std::move(ending_);
  }

 private:
  /// What the block or result that is being computed has read.
  struct Account {
    std::vector<Read> reads;
    std::vector<const Product*> inputs;
    std::uint64_t gang = 0;
  };

  bool failed() const { return !ending_.outcome.fetch_failure.empty(); }
  BlockId block_of(NodeId node, Partition partition) const {
    return {set_.stage.app, node, partition};
  }

  const wire::NodeT& planned(NodeId id) const {
    const wire::NodeT* node = wire::find_node(set_.plan, id);
    cluster_.world.expect(node != nullptr, "a plan lacks node {}", id);
    return *node;
  }

  ExecutorId holder_of(NodeId cached, Partition partition) const {
    const auto place = wire::holder_number(wire::locations_of(set_.plan, cached), partition);
    return place == 0 ? 0 : set_.plan.executors.at(place - 1);
  }

  /// A map output as a plan names it.
  struct MapPlace {
    ExecutorId holder = 0;
    std::uint32_t number = 0;
  };

  /// What the plan's runs mean to their holders, which must be each map once.
  std::map<Partition, MapPlace> places_of(const wire::NodeT& shuffle) const {
    std::map<Partition, MapPlace> places;
    for (const wire::HeldMaps& held : wire::locations_of(set_.plan, shuffle.id).runs) {
      const ExecutorProcess& holder =
          *cluster_.executors.at(set_.plan.executors[held.holder()] - 1);
      const wire::MapRun& run = held.maps();
      for (std::uint32_t i = 0; i < run.count(); ++i) {
        const std::uint32_t number = run.first_number() + i;
        const auto map = holder.map_numbered({set_.stage.app, shuffle.id}, number);
        cluster_.world.expect(map && (i > 0 || map == run.first_map()) && !places.contains(*map),
                              "a plan is wrong about map number {} of {}", number, holder.name);
        places[*map] = {holder.id, number};
      }
    }
    return places;
  }

  ExecutorProcess::Fetched fetch(ExecutorId holder, const BlockId& block,
                                 std::optional<std::uint32_t> number = {}) {
    const auto fetched = cluster_.executors.at(holder - 1)->serve(host_, block, number);
    fetch_time_ = std::max(fetch_time_, fetched.took);
    return fetched;
  }

  void fail(const BlockId& block, ExecutorId holder, wire::FetchProblem problem) {
    ending_.outcome.fetch_failure.push_back({.block = block, .holder = holder, .problem = problem});
  }

  Value compute(const wire::NodeT& node, Partition partition, Account& account) {
    if (const auto pieces = wire::pieces_of(set_.plan, partition);
        node.id == set_.plan.split_node && !pieces.empty()) {
      return read_pieces(pieces, block_of(node.id, partition), account);
    }
    Value value = Value::start(node.id, partition);
    for (const Edge& edge : node.edges) {
      const wire::NodeT& parent = planned(edge.parent);
      if (edge.mapping == Mapping::shuffle) {
        read_shuffle(parent, value, account);
        continue;
      }
      const auto range = parent_partitions(edge, partition, node.partitions, parent.partitions);
      for (Partition read = range.begin; read < range.end && !failed(); ++read) {
        value.fold(parent.cached || parent.cut ? load(parent, read, account)
                                               : compute(parent, read, account));
      }
    }
    if (Behaviour::of(node).unstable) value.noise = random_.next();
    cluster_.world.expect(!node.barrier || gang_ != 0, "a barrier node ran outside a gang");
    if (Behaviour::of(node).unstable && node.barrier) account.gang = gang_;
    return value;
  }

  /// Each piece has the value of the whole partition, as it would be from what that piece read.
  Value read_pieces(std::span<const wire::HeldPiece> pieces, const BlockId& whole,
                    Account& account) {
    std::optional<Value> value;
    for (std::uint32_t index = 0; index < pieces.size(); ++index) {
      const PieceId id{whole.partition, index, static_cast<std::uint32_t>(pieces.size())};
      cluster_.world.expect(pieces[index].task() == id.task(), "a plan names the wrong pieces");
      const BlockId block = block_of(piece_stage(set_.stage.node), id.task());
      const ExecutorId holder = set_.plan.executors.at(pieces[index].holder());
      const auto fetched = fetch(holder, block);
      const Product* piece = fetched.product;
      if (piece == nullptr || piece->id != whole) {
        fail(block, holder, fetched.problem);
        return {};
      }
      if (!value) value = piece->value;
      if (piece->value != *value) value->noise = combine(value->noise, piece->value.noise);
      account.reads.insert(account.reads.end(), piece->reads.begin(), piece->reads.end());
      account.inputs.insert(account.inputs.end(), piece->inputs.begin(), piece->inputs.end());
    }
    ++cluster_.partitions_from_pieces;
    return *value;
  }

  void make_piece(const PieceId& id) {
    wire::OutcomeT& outcome = ending_.outcome;
    const auto needs_gang = [&](const wire::NodeT& one) {
      return one.barrier && (one.segments == 0 || one.id == served_stage(set_.stage.node));
    };
    cluster_.world.expect(std::ranges::none_of(set_.plan.nodes, needs_gang),
                          "a barrier stage is split");
    Account account;
    const wire::NodeT& node = planned(set_.plan.split_node);
    const Value value = compute(node, id.partition, account);
    if (failed()) return;
    // No wide operation would deal out its records, so every piece would have all of them.
    const auto is_stored = [&](const wire::NodeT& one) {
      return one.id < node.id && (one.cached || one.cut);
    };
    cluster_.world.expect(std::ranges::none_of(set_.plan.nodes, is_stored),
                          "a piece reads a stored dataset");
    if (random_.one_in(20)) {
      outcome.status = random_.one_of({wire::TaskStatus::failed, wire::TaskStatus::fatal});
      outcome.error = "a piece that crashes, or cannot be stored";
      return;
    }
    const Product& piece = cluster_.oracle.record({.id = block_of(node.id, id.partition),
                                                   .value = value,
                                                   .digest = combine(value.exact, value.noise),
                                                   .inputs = std::move(account.inputs),
                                                   .reads = std::move(account.reads)});
    outcome.result.push_back({.partition = id.task(),
                              .block_bytes = 100,
                              .block_digest = piece.digest,
                              .reads = piece.reads});
    ending_.contents.push_back(as_content(&piece));
  }

  void read_shuffle(const wire::NodeT& shuffle, Value& value, Account& account) {
    Read read{.node = shuffle.id};
    for (const auto& [map, place] : places_of(shuffle)) {
      if (failed()) return;
      const BlockId block = block_of(shuffle.id, map);
      const auto fetched = fetch(place.holder, block, place.number);
      if (fetched.product == nullptr) return fail(block, place.holder, fetched.problem);
      value.fold(fetched.product->value);
      read.digest += shuffle_term(map, fetched.product->digest);
      account.inputs.push_back(fetched.product);
    }
    account.reads.push_back(read);
  }

  Value load(const wire::NodeT& node, Partition partition, Account& account) {
    const BlockId block = block_of(node.id, partition);
    if (!node.checkpoint.empty()) return {cluster_.oracle.exact(block)};
    const Product*& product = loaded_[block];
    if (product == nullptr && node.barrier) {
      product = make_block(node, partition);
    } else if (product == nullptr) {
      const ExecutorId holder = holder_of(node.id, partition);
      const ExecutorId asked = holder == 0 ? host_.id : holder;
      const auto fetched = fetch(asked, block);
      const bool computable = !node.cut && (!node.edges.empty() || holder == 0);
      product = fetched.product;
      if (product == nullptr && (!computable || fetched.problem == wire::FetchProblem::corrupt)) {
        fail(block, asked, fetched.problem);
      } else if (product == nullptr) {
        product = make_block(node, partition);
      }
    }
    if (failed()) return {};
    account.reads.push_back({node.id, partition, product->digest});
    account.inputs.push_back(product);
    return product->value;
  }

  const Product* produce(const wire::NodeT& node, Partition partition, std::vector<Read>& reads) {
    Account account;
    const Value value = compute(node, partition, account);
    if (failed()) return nullptr;
    reads = std::move(account.reads);
    std::ranges::sort(reads);
    reads.erase(std::unique(reads.begin(), reads.end()), reads.end());
    Digest digest = combine(value.exact, value.noise);
    for (const Read& read : reads) digest = combine(digest, read.digest);
    return &cluster_.oracle.record({.id = block_of(node.id, partition),
                                    .value = value,
                                    .digest = digest,
                                    .inputs = std::move(account.inputs),
                                    .gang = account.gang});
  }

  const Product* make_block(const wire::NodeT& node, Partition partition) {
    wire::BlockInfoT block;
    const Product* product = produce(node, partition, block.reads);
    if (product == nullptr) return nullptr;
    block.id = product->id;
    block.digest = product->digest;
    block.bytes = node.cached ? cached_partition_bytes : 100;
    block.accumulator_updates = {Oracle::update_of(*product)};
    for (Partition segment = 0; segment < node.segments; ++segment) {
      block.segment_sizes.push_back(combine(product->digest, segment) % 26);
    }
    // Nearly all of a map output goes to one of two reducers.
    if (node.segments > 0) {
      block.large_segments = {{95, (node.id + (partition % 4 == 3 ? 1 : 0)) % node.segments}};
    }
    ending_.outcome.blocks.push_back(std::move(block));
    ending_.contents.push_back(as_content(product));
    return product;
  }

  void make_result(const wire::NodeT& node, Partition partition) {
    wire::ResultT result{.partition = partition};
    const Product* product = produce(node, partition, result.reads);
    if (product == nullptr) return;
    result.accumulator_updates = {Oracle::update_of(*product)};
    if (Behaviour::of(node).large) {
      result.block_bytes = 100;
      result.block_digest = product->digest;
      ending_.contents.push_back(as_content(product));
    } else {
      result.bytes = std::to_string(product->number);
    }
    ending_.outcome.result.push_back(std::move(result));
  }

  Cluster& cluster_;
  Random& random_;
  ExecutorProcess& host_;
  const executor::TaskSet& set_;
  std::uint64_t gang_;
  std::map<BlockId, const Product*> loaded_;
  Duration fetch_time_{};
  executor::Ending ending_;
};

}  // namespace

executor::Ending run_task(Cluster& cluster, ExecutorProcess& host, const executor::TaskSet& set,
                          const wire::Task& task, std::uint64_t gang) {
  return ModelTask{cluster, host, set, gang}.run(task);
}

}  // namespace relight::simulation
