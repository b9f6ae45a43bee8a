#include "relight/api/lineage.hpp"

#include <algorithm>

#include "application.hpp"
#include "relight/api/ops/reshape.hpp"
#include "relight/api/ops/storage.hpp"

namespace relight::detail {

using Parents = std::span<const Lineage* const>;

static std::vector<client::PlanInput> plan_inputs(Parents parents) {
  std::vector<client::PlanInput> inputs;
  for (const Lineage* parent : parents) {
    inputs.push_back({parent->partitions(), parent->partitioner.has_value(),
                      parent->partitioner == parents.front()->partitioner});
  }
  return inputs;
}

static NodeBuilder builder_for(const client::Plan& plan, const ApplicationPtr& application,
                               Parents parents, Call call) {
  NodeBuilder builder(application, NodeKind::data, call, plan.partitions);
  for (const Edge& edge : plan.edges)
    builder.add_parent(*parents[edge.parent], edge.mapping, edge.argument);
  if (plan.partitioner_of) builder.partitioner = parents[*plan.partitioner_of]->partitioner;
  return builder;
}

static client::Plan plan_default_shuffle(const Application& application,
                                         std::span<const client::PlanInput> inputs) {
  return client::plan_shuffle(inputs, client::ShuffleRule::scala,
                              application.session().default_parallelism());
}

static std::string file_and_line(Site site) {
  const std::string_view path = site.file_name();
  return std::string(path.substr(path.rfind('/') + 1)) + ':' + std::to_string(site.line());
}

std::string describe(Call call) { return call.name + (" at " + file_and_line(call.site)); }

Lineage::Lineage() = default;
Lineage::Lineage(const Lineage&) = default;
Lineage& Lineage::operator=(const Lineage&) = default;
Lineage::~Lineage() = default;

LineagePtr share(const Lineage& lineage) { return std::make_shared<const Lineage>(lineage); }

NodeBuilder::NodeBuilder(ApplicationPtr application, NodeKind kind, Call call, Partition partitions)
    : application(std::move(application)),
      spec{.kind = kind,
           .partitions = partitions,
           .name = call.name,
           .call_site = file_and_line(call.site)} {}

NodeBuilder::NodeBuilder(NodeBuilder&&) noexcept = default;
NodeBuilder::~NodeBuilder() = default;

void NodeBuilder::add_parent(const Lineage& parent, Mapping mapping, std::uint32_t argument) {
  if (parent.application != application) {
    throw Error(spec.name + " at " + spec.call_site + " was given datasets of different contexts");
  }
  spec.parents.push_back({parent.node, mapping, argument});
}

LineagePtr NodeBuilder::finish(Code code) {
  spec.code = std::move(code.bytes);
  spec.blobs = std::move(code.blobs);
  client::NodePtr node = application->session().add(std::move(spec));
  if (storable || node->spec().kind != NodeKind::data) {
    application->change_notices().add(application->session(), node);
  }
  auto made = std::make_shared<Lineage>();
  made->application = std::move(application);
  made->node = std::move(node);
  made->partitioner = std::move(partitioner);
  made->storable = storable;
  made->splitting = splitting;
  return made;
}

NodeBuilder source(ApplicationPtr application, Call call, std::int64_t partitions) {
  return {std::move(application), NodeKind::data, call, checked_partitions(partitions)};
}

NodeBuilder narrow(const Lineage& parent, Call call, Keys keys) {
  NodeBuilder builder(parent.application, NodeKind::data, call, parent.partitions());
  builder.add_parent(parent);
  if (keys == Keys::kept) builder.partitioner = parent.partitioner;
  return builder;
}

NodeBuilder zipped(const Lineage& left, const Lineage& right, Call call, Keys keys) {
  if (left.partitions() != right.partitions()) {
    throw Error(describe(call) + " needs datasets with as many partitions, not " +
                std::to_string(left.partitions()) + " and " + std::to_string(right.partitions()));
  }
  NodeBuilder builder = narrow(left, call, keys);
  builder.add_parent(right);
  return builder;
}

NodeBuilder product(const Lineage& left, const Lineage& right, Call call) {
  return builder_for(client::plan_cartesian(left.partitions(), right.partitions()),
                     left.application, std::array{&left, &right}, call);
}

NodeBuilder shuffle(const Lineage& parent, Call call, Partition segments) {
  NodeBuilder builder = reading_all(narrow(parent, call, Keys::changed));
  builder.spec.kind = NodeKind::shuffle;
  builder.spec.segments = segments;
  return builder;
}

NodeBuilder wide(std::initializer_list<LineagePtr> parents, Call call, Partitioner partitioner) {
  NodeBuilder builder((*parents.begin())->application, NodeKind::data, call,
                      partitioner.num_partitions());
  for (const LineagePtr& parent : parents) {
    const bool shuffled = parent->node->spec().kind == NodeKind::shuffle;
    builder.add_parent(*parent, shuffled ? Mapping::shuffle : Mapping::same);
  }
  builder.partitioner = std::move(partitioner);
  return builder;
}

NodeBuilder taking_turns(NodeBuilder builder) {
  const auto is_shuffle = [](const client::Parent& one) { return one.mapping == Mapping::shuffle; };
  if (std::ranges::all_of(builder.spec.parents, is_shuffle))
    builder.splitting = Splitting::possible;
  return builder;
}

NodeBuilder reading_all(NodeBuilder builder) {
  builder.spec.reads_all = true;
  return builder;
}

Partition default_partitions(const Lineage& parent) {
  return plan_default_shuffle(*parent.application,
                              std::array{client::PlanInput{parent.partitions()}})
      .partitions;
}

Partitioner choose_partitioner(const Partitioner& wanted,
                               std::initializer_list<const Lineage*> parents) {
  if (wanted) return wanted;
  const Parents all(parents);
  const client::Plan plan = plan_default_shuffle(*all.front()->application, plan_inputs(all));
  return plan.partitioner_of ? all[*plan.partitioner_of]->partitioner
                             : Partitioner(plan.partitions);
}

LineagePtr define_union(const ApplicationPtr& application, const std::vector<LineagePtr>& parts,
                        Call call) {
  std::vector<const Lineage*> parents(parts.size());
  std::ranges::transform(parts, parents.begin(), [](const LineagePtr& part) { return part.get(); });
  return builder_for(client::plan_union(plan_inputs(parents)), application, parents, call)
      .finish(make_code(&forward_records));
}

LineagePtr coalesce(const LineagePtr& parent, Call call, std::int64_t partitions) {
  const client::Plan plan = client::plan_coalesce(parent->partitions(), partitions);
  if (plan.partitions == parent->partitions()) return parent;
  return builder_for(plan, parent->application, std::array{parent.get()}, call)
      .finish(make_code(&forward_records));
}

LineagePtr store(const LineagePtr& dataset, Call call, Step::Thunk run_stored, Storage storage,
                 std::string name) {
  if (dataset->node->barrier()) {
    throw Error(describe(call) +
                " would take the barrier from the operations after it; call it before barrier()");
  }
  LineagePtr stored = dataset;
  if (!dataset->storable || (!name.empty() && dataset->node->checkpoint_wanted())) {
    NodeBuilder builder = reading_all(narrow(*dataset, call, Keys::kept));
    builder.storable = true;
    stored = builder.finish(make_code(run_stored));
  }
  client::Session& session = stored->application->session();
  switch (storage) {
    case Storage::cache:
      session.set_cached(stored->node, true);
      break;
    case Storage::checkpoint:
      if (!stored->node->checkpoint_wanted()) session.checkpoint(stored->node, std::move(name));
      break;
    case Storage::local_checkpoint:
      session.local_checkpoint(stored->node);
      break;
  }
  return stored;
}

void set_name(const Lineage& dataset, std::string name) {
  dataset.application->session().set_name(dataset.node, std::move(name));
}

void unpersist(const Lineage& dataset) {
  if (dataset.storable) dataset.application->session().set_cached(dataset.node, false);
}

}  // namespace relight::detail
