#include "oracle.hpp"

namespace relight::simulation {

void Oracle::learn(AppId app, const wire::NodeT& node) {
  std::vector<std::uint64_t>& values = exact_[{app, node.id}];
  for (Partition partition = 0; partition < node.partitions; ++partition) {
    Value value = Value::start(node.id, partition);
    for (const Edge& edge : node.edges) {
      const std::vector<std::uint64_t>& parent = exact_.at({app, edge.parent});
      const auto [begin, end] = parent_partitions(edge, partition, node.partitions, parent.size());
      for (Partition read = begin; read < end; ++read) value.fold({parent[read]});
    }
    values.push_back(value.exact);
  }
}

const Product& Oracle::record(Product product) {
  world_.expect(product.value.exact == exact(product.id), "a task computed {}:{}.{} wrongly",
                product.id.app, product.id.node, product.id.partition);
  product.number = products_.size();
  return products_.emplace_back(std::move(product));
}

wire::AccumulatorUpdateT Oracle::update_of(const Product& product) {
  return {.accumulator = 1, .value = std::to_string(product.number)};
}

const Product& Oracle::product_of(const std::string& bytes) const {
  return products_.at(std::stoul(bytes));
}

void Oracle::count(const wire::AccumulatorUpdateT& update) {
  const Product& product = product_of(update.value);
  world_.expect(counted_.emplace(product.id, &product).second, "{}:{}.{} was counted twice",
                product.id.app, product.id.node, product.id.partition);
}

void Oracle::check_answer(const std::vector<const Product*>& results,
                          const std::map<NodeId, Standing>& nodes) {
  std::map<BlockId, Value> versions;
  std::map<NodeId, std::uint64_t> gangs;
  std::set<std::size_t> seen;
  for (std::vector<const Product*> unseen = results; !unseen.empty();) {
    const Product& product = *unseen.back();
    unseen.pop_back();
    if (!seen.insert(product.number).second) continue;
    const auto [app, node, partition] = product.id;
    world_.expect(versions.emplace(product.id, product.value).first->second == product.value,
                  "a job mixed two versions of {}:{}.{}", app, node, partition);
    world_.expect(
        product.gang == 0 || gangs.emplace(node, product.gang).first->second == product.gang,
        "a job mixed the work of two gangs on {}:{}", app, node);
    if (nodes.at(node) == Standing::local_checkpoint) continue;
    world_.expect(counted_.contains(product.id), "{}:{}.{} was not counted", app, node, partition);
    for (const Product* input : product.inputs) {
      if (nodes.contains(input->id.node)) unseen.push_back(input);
    }
  }
}

void Oracle::task_finished(const BlockId& id) {
  world_.expect(!forbids_repeats || finished_.insert(id).second,
                "{}:{}.{} ran again though nothing was lost", id.app, id.node, id.partition);
}

}  // namespace relight::simulation
