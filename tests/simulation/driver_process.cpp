#include "driver_process.hpp"

#include "executor_process.hpp"
#include "leaders.hpp"

namespace relight::simulation {

DriverProcess::DriverProcess(Cluster& cluster, AppId app)
    : Process(cluster.world, fmt::format("driver{}", app)),
      core({.app = app}),
      cluster_(cluster),
      app_(app),
      program_(cluster, app, core),
      planner_(world, *this, cluster.planners,
               {.up = [this] { core.connected(); },
                .down = [this] { core.disconnected(); },
                .accepted = [this](PlannerProcess& to, auto session,
                                   Connection& opened) { to.driver_up(session, {this, &opened}); },
                .ended = &PlannerProcess::driver_down}),
      jobs_left_(world.random.between(1, 5)) {
  program_.add_dataset();
  after(world.random.up_to(5ms), [this] { act(); });
}

void DriverProcess::release_everything() {
  after({}, [this] { program_.let_go_of_all(); });
}

void DriverProcess::close() {
  after({}, [this] {
    world.expect(core.empty(), "{} has state left", name);
    core.close();
  });
}

void DriverProcess::act() {
  if (jobs_left_ == 0) return;
  Random& random = world.random;
  for (int added = random.below(4); added > 0; --added) program_.add_dataset();
  if (random.one_in(4)) program_.let_go();
  if (random.one_in(4)) program_.local_checkpoint();
  if (cluster_.scenario.weather == Weather::storm) {
    if (random.one_in(5)) program_.toggle_cache();
    if (random.one_in(8)) program_.checkpoint();
  }
  submit_job();
  // Otherwise the next job waits for one to end.
  if (random.one_in(2)) after(random.up_to(cluster_.scenario.task_time * 8), [this] { act(); });
}

wire::PolicyT DriverProcess::any_policy() {
  Random& random = world.random;
  wire::PolicyT policy;
  if (random.one_in(3)) policy.pool = random.one_of({"red", "blue"});
  policy.pool_weight = random.between(1, 3);
  policy.pool_min_share = random.one_of({0, 0, 2});
  if (cluster_.scenario.needs && random.one_in(2)) policy.needs.push_back(any_needs(random));
  if (cluster_.scenario.needs && random.one_in(2))
    policy.max_cores = 2 * cluster_.scenario.executors;
  if (cluster_.scenario.weather != Weather::storm) return policy;
  policy.speculate = random.one_in(3);
  if (random.one_in(5) && !cluster_.scenario.default_caps) {
    policy.task_deadline_ms = 1000 + (to_micros(cluster_.scenario.task_time * 20) / 1000);
  }
  return policy;
}

void DriverProcess::submit_job() {
  Random& random = world.random;
  const bool storm = cluster_.scenario.weather == Weather::storm;
  const Behaviour behaviour{.broken = storm && random.one_in(20),
                            .endless = storm && random.one_in(30),
                            .large = random.one_in(5)};
  const wire::NodeT& result = program_.add_result(behaviour);
  wire::SubmitJobT request{.node = result.id,
                           .number = --jobs_left_,
                           .policy = wire::encode_table(any_policy()),
                           .all_partitions = !random.one_in(5)};
  Job& job = jobs_[result.id] = {.behaviour = behaviour};
  for (Partition partition = 0; partition < result.partitions; ++partition) {
    if (request.all_partitions || random.one_in(2)) job.partitions.push_back(partition);
  }
  if (!request.all_partitions) request.partitions = job.partitions;
  core.submit(std::move(request));

  if (!behaviour.endless && !(storm && random.one_in(8))) return;
  after(random.up_to(cluster_.scenario.task_time * 20), [this, node = result.id] {
    if (!jobs_.contains(node)) return;
    jobs_.at(node).cancelled = true;
    core.stop_job(node, wire::JobState::cancelled, "cancelled");
  });
}

void DriverProcess::fetch(const client::Driver::Fetch& wanted) {
  const auto fetched = cluster_.executor_at(wanted.address).serve(*this, wanted.block);
  std::optional<std::string> bytes;
  if (fetched.product != nullptr && fetched.product->digest == wanted.digest) {
    bytes = std::to_string(fetched.product->number);
  }
  after(fetched.took, [this, wanted, bytes] { core.fetched(wanted, bytes, "it is not there"); });
}

void DriverProcess::judge(NodeId node, const Job& job) {
  client::Driver::Job& ended = core.job(node);
  world.tell("{}: job {} ends as {} {}", name, node, EnumNameJobState(ended.state), ended.error);
  if (ended.state == wire::JobState::cancelled) {
    return world.expect(job.cancelled, "job {} of {} was cancelled by no one", node, name);
  }
  if (ended.state == wire::JobState::failed) {
    // Broken code may also take too long before it throws.
    const bool overran = ended.error.find("deadline") != std::string::npos;
    if (job.behaviour.broken && (overran || ended.error.ends_with("broken code"))) return;
    // A dataset that is to become a local checkpoint may also differ when it is computed again.
    const bool differed = ended.error.find("came out differently") != std::string::npos;
    if (Program::blames_local_checkpoint(ended.error) && !differed) {
      ++cluster_.local_checkpoints_lost;
      // Failovers and drains lose no block, so they must not lose a local checkpoint either.
      const bool may_be_lost = cluster_.faults_injected > 0 || program_.dropped_local_checkpoint();
      return world.expect(may_be_lost && !cluster_.oracle.forbids_repeats,
                          "{} lost a local checkpoint needlessly: {}", name, ended.error);
    }
    ++cluster_.jobs_out_of_retries;
    // Random data that cannot be stored has no one version that two tasks could read.
    if (cluster_.scenario.tight_disk && cluster_.scenario.unstable_data) return;
    // Each fault costs a task or a stage about one attempt.
    return world.expect(cluster_.scenario.default_caps && cluster_.faults_injected >= 3,
                        "{} failed needlessly: {}", name, ended.error);
  }
  const std::vector<std::string> results = ended.results.lend().results;
  world.expect(results.size() == job.partitions.size(), "job {} of {} lacks results", node, name);
  std::vector<const Product*> products;
  for (const std::string& bytes : results) {
    const Product& product = cluster_.oracle.product_of(bytes);
    world.expect(product.id == BlockId{app_, node, job.partitions[products.size()]},
                 "job {} of {} got another's result", node, name);
    products.push_back(&product);
  }
  cluster_.oracle.check_answer(products, program_.standings());
  ++cluster_.jobs_succeeded;
}

std::optional<Time> DriverProcess::end_turn() {
  for (const wire::AccumulatorUpdateT& update : core.take_due_accumulator_updates())
    cluster_.oracle.count(update);
  for (auto entry = jobs_.begin(); entry != jobs_.end();) {
    const auto& [node, job] = *entry++;
    if (core.job(node).state == wire::JobState::running) continue;
    judge(node, job);
    core.forget(node);
    program_.end_job(node);
    jobs_.erase(NodeId{node});
    after(world.random.up_to(cluster_.scenario.task_time), [this] { act(); });
  }
  client::Driver::Effects effects = core.take_effects();
  for (const auto& wanted : effects.fetches) fetch(wanted);
  if (!effects.sends.empty()) {
    send_frame(world, *planner_.connection, *this, *planner_.peer, std::move(effects.sends),
               [&time = world.now, &to = planner_.peer->core, session = planner_.session](
                   const auto& message) { to.driver_message(session, message, time); });
  }
  return std::nullopt;
}

}  // namespace relight::simulation
