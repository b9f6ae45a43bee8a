#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "relight/wire/codec.hpp"
#include "relight/wire/tasks_generated.h"

/// What a task's Needs come to on an executor. The dispatcher places tasks by these rules, and the
/// planner explains by them why a stage waits.
namespace relight::wire {

/// The unit of Resource.share. Every number up to 16 divides it.
inline constexpr std::uint32_t whole_address = 720'720;

/// The policy's needs, or empty ones.
const NeedsT& needs_of(const PolicyT& policy);

inline std::uint32_t cpus_of(const NeedsT& needs) { return needs.cpus == 0 ? 1 : needs.cpus; }

/// The slots that a task takes there, for its cores or for its memory; zero if the executor is too
/// small. A request above `max_task_memory`, which no executor can meet, takes all of any executor.
std::uint32_t slots_for(const NeedsT& needs, const ExecutorInfoT& executor,
                        std::uint64_t max_task_memory);

/// How many such tasks the executor runs at once if it runs nothing else.
std::uint64_t capacity_for(const NeedsT& needs, const ExecutorInfoT& executor,
                           std::uint64_t max_task_memory);

/// How much of each address of an executor's named resources its tasks have.
class AddressLedger {
 public:
  explicit AddressLedger(const std::vector<ResourceT>& offered);

  /// For how many more tasks there are enough addresses.
  std::uint64_t room_for(const NeedsT& needs) const;
  /// The least used addresses for one more task, for which there must be room.
  std::vector<ResourceT> choose(const NeedsT& needs) const;
  /// `sign` is 1 when a task gets these, and -1 when it ends. Unknown addresses are ignored.
  void count(const std::vector<ResourceT>& granted, int sign);

  bool operator==(const AddressLedger&) const = default;

 private:
  struct Address {
    std::string name;
    std::int64_t free = whole_address;

    bool operator==(const Address&) const = default;
  };

  std::map<std::string, std::vector<Address>> resources_;
};

}  // namespace relight::wire
