#include "relight/wire/needs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace relight::wire {
namespace {

/// So many addresses, and so much of each.
struct Portion {
  std::uint32_t addresses = 1;
  std::uint32_t share = whole_address;
};

/// As in Spark, a fraction says how many tasks share an address: 0.3 lets three.
Portion portion_of(double amount) {
  constexpr double most = whole_address;
  if (amount > 1)
    return {.addresses = static_cast<std::uint32_t>(std::ceil(std::min(amount, most)))};
  const double sharers = amount > 1 / most ? std::floor((1 / amount) + 1e-9) : most;
  return {.share = whole_address / static_cast<std::uint32_t>(sharers)};
}

}  // namespace

const NeedsT& needs_of(const PolicyT& policy) {
  static const NeedsT none;
  return policy.needs.empty() ? none : policy.needs.front();
}

std::uint32_t slots_for(const NeedsT& needs, const ExecutorInfoT& executor,
                        std::uint64_t max_task_memory) {
  const std::uint32_t cpus = cpus_of(needs);
  if (cpus > executor.slots) return 0;
  if (needs.memory == 0) return cpus;
  if (needs.memory > executor.task_memory)
    return needs.memory > max_task_memory ? executor.slots : 0;
  const std::uint64_t each = std::max<std::uint64_t>(executor.task_memory / executor.slots, 1);
  return std::clamp<std::uint64_t>(((needs.memory - 1) / each) + 1, cpus, executor.slots);
}

std::uint64_t capacity_for(const NeedsT& needs, const ExecutorInfoT& executor,
                           std::uint64_t max_task_memory) {
  const std::uint32_t slots = slots_for(needs, executor, max_task_memory);
  if (slots == 0) return 0;
  const std::uint64_t tasks = executor.slots / slots;
  if (needs.resources.empty()) return tasks;
  return std::min(tasks, AddressLedger{executor.resources}.room_for(needs));
}

AddressLedger::AddressLedger(const std::vector<ResourceT>& offered) {
  for (const ResourceT& resource : offered) {
    for (const std::string& address : resource.addresses) {
      resources_[resource.name].push_back({address});
    }
  }
}

std::uint64_t AddressLedger::room_for(const NeedsT& needs) const {
  std::uint64_t tasks = std::numeric_limits<std::uint64_t>::max();
  for (const ResourceAmountT& wanted : needs.resources) {
    const auto resource = resources_.find(wanted.name);
    if (resource == resources_.end()) return 0;
    const Portion portion = portion_of(wanted.amount);
    std::uint64_t shares = 0;
    for (const Address& address : resource->second) {
      shares += std::max<std::int64_t>(address.free, 0) / portion.share;
    }
    tasks = std::min(tasks, shares / portion.addresses);
  }
  return tasks;
}

std::vector<ResourceT> AddressLedger::choose(const NeedsT& needs) const {
  std::vector<ResourceT> chosen;
  for (const ResourceAmountT& wanted : needs.resources) {
    const Portion portion = portion_of(wanted.amount);
    std::vector<Address> addresses = resources_.at(wanted.name);
    std::ranges::stable_sort(addresses, std::greater{}, &Address::free);
    ResourceT& granted =
        chosen.emplace_back(ResourceT{.name = wanted.name, .share = portion.share});
    for (std::uint32_t i = 0; i < portion.addresses; ++i) {
      granted.addresses.push_back(addresses.at(i).name);
    }
  }
  return chosen;
}

void AddressLedger::count(const std::vector<ResourceT>& granted, int sign) {
  for (const ResourceT& taken : granted) {
    const auto resource = resources_.find(taken.name);
    if (resource == resources_.end()) continue;
    for (Address& address : resource->second) {
      address.free -= sign * std::ranges::count(taken.addresses, address.name) * taken.share;
    }
  }
}

}  // namespace relight::wire
