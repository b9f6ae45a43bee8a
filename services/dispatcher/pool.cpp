#include "dispatcher/pool.hpp"

namespace relight::dispatcher {

Pool& Pools::join(AppId app, const wire::PolicyT& policy, Load load) {
  const auto entry = pools_.try_emplace({policy.pool.empty() ? app : 0, policy.pool}).first;
  Pool& pool = entry->second;
  if (pool.stages_++ == 0) {
    pool.key_ = entry->first;
    mark_served(pool);
  }
  pool.weight_ = std::max(policy.pool_weight, 1U);
  pool.min_share_ = policy.pool_min_share;
  pool.load_ += load;
  return pool;
}

void Pools::leave(Pool& pool, Load load) {
  pool.load_ -= load;
  if (--pool.stages_ == 0) pools_.erase(pools_.find(pool.key_));
}

void Pools::mark_ready(Pool& pool, const Pool::Order& order, Stage* stage) {
  if (pool.ready_.empty()) ready_.push_back(&pool);
  pool.ready_.try_emplace(order, stage);
}

void Pools::unmark_ready(Pool& pool, const Pool::Order& order) {
  if (pool.ready_.erase(order) > 0 && pool.ready_.empty()) std::erase(ready_, &pool);
}

Load Pools::load() const {
  Load sum = 0;
  for (const auto& [key, pool] : pools_) sum += pool.load_;
  return sum;
}

void Pools::validate(const std::map<const Pool*, std::pair<Load, std::uint32_t>>& expected) const {
  RELIGHT_CHECK(expected.size() == pools_.size());
  for (const auto& [key, pool] : pools_) {
    RELIGHT_CHECK(expected.at(&pool) == std::pair(pool.load_, pool.stages_));
    RELIGHT_CHECK(std::ranges::count(ready_, &pool) == (pool.ready_.empty() ? 0 : 1));
  }
}

}  // namespace relight::dispatcher
