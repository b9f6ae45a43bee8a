#include "planner/membership.hpp"

#include <algorithm>

namespace relight::planner {
namespace {

using Drain = Executor::Drain;
using Presence = Executor::Presence;

}  // namespace

std::string Executor::describe() const {
  return fmt::format("executor {}{}{}", to_hex(info.id), info.host.empty() ? "" : " on ",
                     info.host);
}

void Membership::link_down() {
  link_ = Link::down;
  for (auto& [id, executor] : executors_) {
    executor.presence = std::min(executor.presence, Presence::joined);
    executor.inventory.clear();
  }
}

void Membership::roster_arrived() {
  if (link_ != Link::awaiting_roster) throw ProtocolError("the roster came twice");
  link_ = Link::awaiting_executors;
  wait_until_ = env_.now() + env_.settings.executor_wait;
  size_stale_ = true;
  for (auto& [id, executor] : executors_) executor.presence = Presence::expected;
}

bool Membership::finish_waiting() {
  if (link_ != Link::awaiting_executors) return false;
  const auto reported = [](const auto& entry) {
    return entry.second.presence == Presence::reported;
  };
  if (env_.now() < wait_until_ && !std::ranges::all_of(executors_, reported)) return false;
  link_ = Link::ready;
  return true;
}

std::optional<Time> Membership::wake_at() const {
  return link_ == Link::awaiting_executors ? std::optional{wait_until_} : std::nullopt;
}

const Executor& Membership::join(wire::ExecutorInfoT info) {
  if (info.id == 0) throw ProtocolError("an executor has no id");
  Executor& executor = executors_[info.id];
  info.draining |= executor.draining();
  executor.drain = info.draining ? Drain::finishing_tasks : Drain::none;
  executor.presence = Presence::joined;
  executor.info = std::move(info);
  executor.inventory.clear();
  size_stale_ = true;
  return executor;
}

std::vector<wire::InventoryT> Membership::add_inventory(wire::InventoryT part) {
  Executor* executor = lookup(executors_, part.executor);
  if (executor == nullptr || !executor->joined()) return {};
  auto& parts = executor->inventory;
  if (!parts.empty() && parts.back().round != part.round) parts.clear();
  if (!parts.emplace_back(std::move(part)).last) return {};
  executor->presence = Presence::reported;
  return std::exchange(parts, {});
}

void Membership::set_load(const wire::ExecutorLoadT& load) {
  if (Executor* executor = lookup(executors_, load.executor)) executor->load = load;
}

bool Membership::advance_drain(ExecutorId id, Drain next) {
  Executor* executor = lookup(executors_, id);
  if (executor == nullptr || static_cast<int>(next) != static_cast<int>(executor->drain) + 1) {
    return false;
  }
  executor->drain = next;
  executor->info.draining = true;
  size_stale_ = true;
  return true;
}

void Membership::remove(ExecutorId id) {
  executors_.erase(id);
  excluded_.forget(id);
  causes_.erase(id);
  size_stale_ = true;
}

void Membership::exclude_one_of(ExecutorId reader, ExecutorId holder, const NodeKey& stage) {
  ExecutorId culprit = holder;
  for (const ExecutorId id : excluded()) {
    if (causes_.at(id).reader != reader) continue;
    excluded_.forget(id);
    causes_.erase(id);
    culprit = reader;
  }
  excluded_.exclude(culprit, env_.now());
  excluded_.pin(culprit);
  causes_[culprit] = {env_.clock.tick(), stage, reader};
  env_.out.log(log::Level::warn,
               fmt::format("{} cannot reach {}, so {} is excluded from new stages for {}",
                           at(reader).describe(), at(holder).describe(), at(culprit).describe(),
                           format_duration(exclusion_time)));
}

void Membership::stage_ended(const NodeKey& stage) {
  for (const auto& [id, cause] : causes_) {
    if (cause.stage == stage) excluded_.unpin(id);
  }
}

Tick Membership::excluded_at(ExecutorId id) const {
  return excluded_.contains(id, env_.now()) ? causes_.at(id).at : 0;
}

std::vector<ExecutorId> Membership::copy_targets() const {
  std::vector<ExecutorId> targets;
  for (const auto& [id, executor] : executors_) {
    if (executor.joined() && !executor.draining()) targets.push_back(id);
  }
  const auto is_excluded = [this](ExecutorId id) { return excluded_at(id) != 0; };
  if (!std::ranges::all_of(targets, is_excluded)) std::erase_if(targets, is_excluded);
  return targets;
}

bool Membership::update_size() {
  if (!std::exchange(size_stale_, false)) return false;
  const wire::ClusterSizeT before = std::exchange(size_, {});
  for (const auto& [id, executor] : executors_) {
    if (!executor.joined() || executor.draining()) continue;
    ++size_.executors;
    size_.slots += executor.info.slots;
    size_.max_task_memory = std::max(size_.max_task_memory, executor.info.task_memory);
  }
  return size_.executors != before.executors || size_.slots != before.slots ||
         size_.max_task_memory != before.max_task_memory;
}

void Membership::validate() const {
  for (const auto& [id, executor] : executors_) {
    RELIGHT_CHECK(executor.info.id == id && executor.info.draining == executor.draining());
    RELIGHT_CHECK(link_ != Link::down || executor.presence != Presence::reported);
  }
  for (const ExecutorId id : excluded()) RELIGHT_CHECK(causes_.contains(id));
  for (const auto& [id, cause] : causes_) RELIGHT_CHECK(executors_.contains(id));
}

}  // namespace relight::planner
