#include "shell.hpp"

#include <unistd.h>

#include "relight/core/log.hpp"
#include "relight/core/machine.hpp"
#include "relight/core/named_resources.hpp"

namespace relight::executor {
namespace {

constexpr Duration waiting_report_period = std::chrono::seconds{3};
/// Longer than the way from a task's end to its driver, and from there to the next job's task.
constexpr Duration polling_time = std::chrono::milliseconds{2};
constexpr Duration sharing_memory = std::chrono::milliseconds{20};

Resources completed(Resources resources, const Folder& folder) {
  resources.complete(folder.path());
  return resources;
}

std::vector<wire::ResourceT> offered_resources(const std::string& text) {
  std::vector<wire::ResourceT> offered;
  for (auto& [name, addresses] : parse_named_resources(text)) {
    offered.push_back({.name = name, .addresses = std::move(addresses)});
  }
  return offered;
}

}  // namespace

Shell::Shell(const ShellSettings& settings, metrics::Service& service)
    : service_(service),
      folder_(Folder::claim_in(settings.directory, id_)),
      program_folder_(settings.program_directory.empty()
                          ? folder_
                          : Folder::claim_in(settings.program_directory, random_id())),
      resources_(completed(settings.resources, *folder_)),
      store_(folder_->path(), {}),
      network_options_{bus::ClusterKey::from_file(settings.key_file), settings.peer_timeout},
      network_(loop_, network_options_),
      data_(network_, store_, {id_, settings.listen, settings.advertise, network_options_}),
      core_(core_settings(settings)),
      workers_(
          {loop_, core_, store_, data_, open_disk(), janitor_, resources_, program_folder_->path()},
          settings.idle_workers),
      metrics_(service.registry(), resources_),
      dispatcher_(network_, settings.dispatcher, bus::Channel::executor, dispatcher_handlers()) {
  if (settings.drivers.planner.empty()) return;
  drivers_.emplace(network_, settings.drivers, settings.key_file, program_folder_->path(), *disk_,
                   janitor_);
}

Settings Shell::core_settings(const ShellSettings& settings) const {
  return {.self = {.id = id_,
                   .host = own_host_name(),
                   .pid = static_cast<std::uint32_t>(getpid()),
                   .bulk_address = data_.address(),
                   .http_address = service_.http_address(),
                   .slots = resources_.slots,
                   .memory_budget = resources_.slots * resources_.slot_memory,
                   .disk_budget = resources_.disk_budget,
                   .task_memory = resources_.task_memory(),
                   .resources = offered_resources(settings.named_resources)},
          .drain_timeout = settings.drain_timeout,
          .finish_tasks = settings.finish_tasks,
          .batch_tasks = worker::Mailbox::max_tasks};
}

Disk& Shell::open_disk() {
  return disk_.emplace(Disk::Host{loop_, janitor_, core_, data_.blobs(), [this] { flush(); }},
                       folder_->path(), resources_.disk_budget, resources_.slots);
}

bus::SessionHandlers Shell::dispatcher_handlers() {
  const auto up = [this](bus::SessionId) {
    log::info("joined the dispatcher at {}", dispatcher_.address());
    waiting_.cancel();
    core_.dispatcher_up();
    service_.set_ready(!draining_);
  };
  const auto frame = [this](bus::SessionId, const bus::Frame& one) {
    auto messages = wire::decode<wire::ToExecutor>(one.message);
    wire::attach_plan(messages, one.payload.bytes);
    for (wire::ToExecutor& message : messages) core_.dispatcher_message(std::move(message));
  };
  const auto down = [this](bus::SessionId, const std::string& reason) {
    log::info("lost the dispatcher: {}", reason);
    waiting_.every(waiting_report_period);
    data_.peers().dispatcher_down();
    core_.dispatcher_down();
  };
  return {up, frame, down};
}

void Shell::run() {
  log::info("executor {}: {} slots of {}, {} of disk in {}, serving at {}", to_hex(id_),
            resources_.slots, format_bytes(resources_.slot_memory),
            format_bytes(resources_.disk_budget), folder_->path(), data_.address());
  const bus::Handle turns = loop_.on_turn_end([this] { flush(); });
  waiting_.every(waiting_report_period);
  service_.run(loop_, [this] { on_stop_signal(); });
}

void Shell::on_stop_signal() {
  if (std::exchange(draining_, true)) {
    log::info("exiting: told to stop a second time");
    return loop_.stop();
  }
  log::info("draining");
  service_.set_ready(false);
  if (drivers_) drivers_->stop_claiming();
  core_.drain(Clock::now());
}

void Shell::report_waiting() { log::warn("no dispatcher: {}", dispatcher_.problem()); }

void Shell::flush() {
  for (bool again = true; again;) {
    Effects effects = core_.flush(Clock::now());
    // These may end tasks at once.
    again = !effects.recalls.empty() || !effects.batches.empty() || !effects.ended_apps.empty();
    carry_out(effects);
  }
  workers_.tidy();
  const Counters counters = core_.counters();
  poll_after_work(counters);
  metrics_.publish({counters, workers_.counters(), store_.memory_bytes(), data_.blobs().bytes(),
                    disk_->taken(), draining_});
}

/// A free slot leaves a core idle, which the next task would have to wake. Applications that take
/// turns keep the cores awake themselves, and their drivers may need those. Under a quota, as in a
/// pod, polling would use up the tasks' time, and look like load to an autoscaler.
void Shell::poll_after_work(const Counters& counters) {
  static const bool has_quota = cpu_quota().has_value();
  if (has_quota || std::exchange(tasks_, counters.tasks) == counters.tasks) return;
  const Time now = Clock::now();
  const bool pays = counters.busy_slots < resources_.slots && now >= shared_until_;
  loop_.poll_until(pays ? now + polling_time : Time{});
}

void Shell::run_batch(Effects::Batch batch) {
  const AppId app = batch.set->stage.app;
  const AppId before = std::exchange(last_app_, app);
  if (before != app && before != 0) shared_until_ = Clock::now() + sharing_memory;
  workers_.run(std::move(batch));
}

void Shell::carry_out(Effects& effects) {
  change_blocks(std::move(effects.blocks));
  for (Effects::PassedBarrier& barrier : effects.passed_barriers) workers_.pass(std::move(barrier));
  for (const Effects::Recall& recall : effects.recalls) workers_.recall(recall);
  for (const AppId app : effects.ended_apps) workers_.end_app(app);
  if (effects.planner_bulk_address) data_.set_planner(*effects.planner_bulk_address);
  for (const wire::PeerChangedT& peer : effects.peers) data_.peers().note(peer);
  for (const TaskId task : effects.stacks) workers_.take_stack(task);
  for (Effects::Batch& batch : effects.batches) run_batch(std::move(batch));
  for (Effects::Copy& copy : effects.copies) {
    data_.copy(std::move(copy), [this](wire::BlockInfoT block, Content content) {
      disk_->prepare_for_blocks(block.bytes);
      core_.copy_ended(std::move(block), std::move(content));
    });
  }
  network_.send_all(dispatcher_.session(), std::move(effects.to_dispatcher));
  if (effects.dropped_dispatcher)
    network_.close(dispatcher_.session(), *effects.dropped_dispatcher);
  wake_.at(effects.wake_at);
  if (effects.exit) {
    log::info("exiting: {}", *effects.exit);
    loop_.stop();
  }
}

void Shell::change_blocks(std::vector<Effects::BlockChange> changes) {
  std::vector<std::shared_ptr<const blocks::Stored>> files;
  for (Effects::BlockChange& change : changes) {
    auto block = std::static_pointer_cast<const blocks::Stored>(std::move(change.content));
    auto before = store_.set(change.id, change.number, change.digest, std::move(block));
    if (before && !before->path.empty()) files.push_back(std::move(before));
  }
  if (!files.empty()) janitor_.dispose(std::move(files));
}

}  // namespace relight::executor
