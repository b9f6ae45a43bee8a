#include "program.hpp"

namespace relight::simulation {
namespace {

constexpr const char* local_checkpoint_name = "kept locally";

}  // namespace

Program::Node& Program::add(NodeKind kind, Partition partitions, std::vector<Edge> edges,
                            Behaviour behaviour, Partition segments) {
  Node& node = nodes_[++last_id_];
  node.noisy = behaviour.unstable;
  for (const Edge& edge : edges) {
    Node& parent = nodes_.at(edge.parent);
    ++parent.references;
    node.noisy |= parent.noisy;
    node.behind_barrier |= parent.behind_barrier && edge.mapping != Mapping::shuffle;
  }
  // It reads only shuffles, either itself or through a chain of such nodes.
  const auto can_split = [&](const Edge& edge) {
    return edge.mapping == Mapping::shuffle ||
           (edges.size() == 1 && edge.mapping == Mapping::same &&
            nodes_.at(edge.parent).definition.splittable);
  };
  const bool splittable =
      !edges.empty() && std::ranges::all_of(edges, can_split) && !random_.one_in(4);
  node.definition = {.id = last_id_,
                     .kind = static_cast<std::uint8_t>(kind),
                     .partitions = partitions,
                     .segments = segments,
                     .edges = std::move(edges),
                     .code = behaviour.encode(),
                     .name = behaviour.unstable ? "unstable" : "",
                     .cached = kind == NodeKind::data && random_.one_in(4),
                     .splittable = splittable,
                     .reads_all = !random_.one_in(4)};
  // Every executor has two slots in these scenarios, so the cluster can always run the gang.
  const Scenario& scenario = cluster_.scenario;
  const bool gang_fits = partitions <= scenario.executors * (scenario.needs ? 1 : 2);
  node.definition.barrier = scenario.barriers && gang_fits && random_.one_in(3);
  node.behind_barrier |= node.definition.barrier;
  if (scenario.needs && random_.one_in(6)) node.definition.needs.push_back(any_needs(random_));
  cluster_.oracle.learn(app_, node.definition);
  driver_.define(node.definition);
  return node;
}

void Program::add_data(Partition partitions, std::vector<Edge> edges) {
  const Behaviour behaviour{.unstable = cluster_.scenario.unstable_data && random_.one_in(4)};
  datasets_.push_back(add(NodeKind::data, partitions, std::move(edges), behaviour).definition.id);
}

void Program::add_wide(std::initializer_list<NodeId> parents) {
  const Partition segments = any_size();
  std::vector<Edge> edges;
  for (const NodeId parent : parents) {
    const Partition maps = nodes_.at(parent).definition.partitions;
    edges.push_back(
        {add(NodeKind::shuffle, maps, {{parent}}, {}, segments).definition.id, Mapping::shuffle});
  }
  add_data(segments, edges);
  for (const Edge& edge : edges) unreference(edge.parent);
}

void Program::add_dataset() {
  if (datasets_.empty() || random_.one_in(10)) return add_data(any_size(), {});
  const wire::NodeT& left = any_dataset().definition;
  const wire::NodeT& right = any_dataset().definition;
  const Partition limit = 2 * cluster_.scenario.max_partitions;
  const auto operation = random_.below(8);
  const bool rearranges = operation > 1 || (operation == 1 && left.partitions != right.partitions);
  if (rearranges && (nodes_.at(left.id).behind_barrier || nodes_.at(right.id).behind_barrier)) {
    return add_wide({left.id, right.id});
  }
  switch (operation) {
    case 0:
      return add_data(left.partitions, {{left.id}});
    case 1:
      return add_data(std::min(left.partitions, right.partitions), {{left.id}, {right.id}});
    case 2:
      if (left.partitions + right.partitions > limit) break;
      return add_data(left.partitions + right.partitions,
                      {{left.id, Mapping::shifted}, {right.id, Mapping::shifted, left.partitions}});
    case 3:
      return add_data(any_size(), {{left.id, Mapping::grouped}});
    case 4:
      if (left.partitions * right.partitions > limit) break;
      return add_data(
          left.partitions * right.partitions,
          {{left.id, Mapping::quotient, right.partitions}, {right.id, Mapping::remainder}});
    case 5:
      return add_wide({left.id, right.id});
    default:
      break;
  }
  add_wide({left.id});
}

const wire::NodeT& Program::add_result(Behaviour behaviour) {
  const wire::NodeT& parent = any_dataset().definition;
  return add(NodeKind::result, parent.partitions, {{parent.id}}, behaviour).definition;
}

void Program::end_job(NodeId result) {
  unreference(nodes_.extract(result).mapped().definition.edges[0].parent);
  // As in the real driver, local checkpoints are cut when a job ends.
  while (!driver_.cuttable().empty()) cut(nodes_.at(*driver_.cuttable().begin()).definition);
}

void Program::toggle_cache() {
  wire::NodeT& node = any_dataset().definition;
  if (!node.checkpoint.empty()) return;
  dropped_local_checkpoint_ |= std::exchange(node.pinned, false);
  node.cached = !node.cached;
  driver_.define(node);
}

void Program::checkpoint() {
  Node& node = any_dataset();
  if (node.noisy || node.definition.partitions == 0) return;
  node.definition.checkpoint.resize(node.definition.partitions);
  node.definition.pinned = false;
  cut(node.definition);
}

void Program::local_checkpoint() {
  Node& dataset = any_dataset();
  wire::NodeT& node = dataset.definition;
  // Caching a dataset under a running job changes what its readers' blocks list as read, so a task
  // may be refused and run again. Only a storm allows that.
  const bool may_repeat_tasks = !node.cached && dataset.references > 1;
  if (node.cut || (may_repeat_tasks && cluster_.scenario.weather != Weather::storm)) return;
  node.cached = node.pinned = true;
  node.name = local_checkpoint_name;
  driver_.define(node);
}

bool Program::blames_local_checkpoint(const std::string& error) {
  return error.find(fmt::format("({})", local_checkpoint_name)) != std::string::npos;
}

void Program::cut(wire::NodeT& node) {
  const std::vector<Edge> edges = std::exchange(node.edges, {});
  node.cut = true;
  driver_.define(node);
  for (const Edge& edge : edges) unreference(edge.parent);
}

void Program::let_go() {
  if (datasets_.size() < 2) return;
  const NodeId dataset = random_.one_of(datasets_);
  std::erase(datasets_, dataset);
  unreference(dataset);
}

void Program::let_go_of_all() {
  for (const NodeId dataset : std::exchange(datasets_, {})) unreference(dataset);
}

std::map<NodeId, Standing> Program::standings() const {
  std::map<NodeId, Standing> standings;
  for (const auto& [id, node] : nodes_) {
    if (!node.definition.checkpoint.empty()) continue;
    standings[id] = node.definition.cut ? Standing::local_checkpoint : Standing::in_lineage;
  }
  return standings;
}

Program::Node& Program::any_dataset() {
  return nodes_.at(random_.one_in(2) ? datasets_.back() : random_.one_of(datasets_));
}

Partition Program::any_size() {
  return random_.one_in(40) ? 0 : random_.between(1, cluster_.scenario.max_partitions);
}

void Program::unreference(NodeId id) {
  if (--nodes_.at(id).references > 0) return;
  const auto released = nodes_.extract(id);
  driver_.release(id);
  for (const Edge& edge : released.mapped().definition.edges) unreference(edge.parent);
}

}  // namespace relight::simulation
