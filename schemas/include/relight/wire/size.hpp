#pragma once

#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "relight/wire/dispatch_generated.h"
#include "relight/wire/executor_generated.h"

namespace relight::wire {
namespace detail {

/// Measures the fields that can grow large, without the table that holds them.
struct Payload {
  template <class Small>
  std::size_t operator()(const Small& /*small*/) const {
    return 0;
  }
  template <class Item>
  std::size_t operator()(const std::vector<Item>& items) const {
    std::size_t sum = items.size() * sizeof(Item);
    for (const Item& item : items) sum += (*this)(item);
    return sum;
  }
  template <class... Fields>
  std::size_t sum(const Fields&... fields) const {
    return ((*this)(fields) + ...);
  }

  std::size_t operator()(const AccumulatorUpdateT& update) const { return update.value.size(); }
  std::size_t operator()(const BlockInfoT& block) const {
    return sum(block.reads, block.segment_sizes, block.large_segments, block.accumulator_updates);
  }
  std::size_t operator()(const ResultT& result) const {
    return result.bytes.size() + sum(result.reads, result.accumulator_updates);
  }
  std::size_t operator()(const StepReportT& step) const {
    return step.operation.size() + step.function.size() + step.place.size() + step.refusal.size() +
           step.fallback.size();
  }
  std::size_t operator()(const OutcomeT& outcome) const {
    return sum(outcome.error, outcome.printed, outcome.blocks, outcome.result, outcome.step_reports,
               outcome.hot_keys);
  }
  std::size_t operator()(const HotKeyT& key) const { return key.text.size(); }
  std::size_t operator()(const TasksInProgressT& progress) const { return sum(progress.tasks); }
  std::size_t operator()(const StackFrameT& frame) const {
    return sum(frame.function, frame.place);
  }
  std::size_t operator()(const StackTakenT& stack) const { return sum(stack.frames); }
  std::size_t operator()(const TasksEndedT& ended) const { return sum(ended.outcomes); }
  std::size_t operator()(const InventoryT& part) const { return sum(part.blocks, part.results); }
  std::size_t operator()(const BlocksCopiedT& copied) const { return sum(copied.blocks); }
  std::size_t operator()(const BlocksGoneT& gone) const { return sum(gone.blocks); }
  std::size_t operator()(const CopyBlocksT& copy) const { return sum(copy.blocks); }
  std::size_t operator()(const DropBlocksT& drop) const { return sum(drop.blocks, drop.digests); }
  std::size_t operator()(const TaskOutputT& output) const { return output.text.size(); }
  std::size_t operator()(const TaskSetEndedT& ended) const { return ended.error.size(); }
  std::size_t operator()(const StartAppT& start) const { return start.program.size(); }
  std::size_t operator()(const std::string& text) const { return text.size(); }
  std::size_t operator()(const GrantT& grant) const { return sum(grant.gang_addresses); }
  std::size_t operator()(const LaunchTasksT& launch) const {
    return sum(launch.plan, launch.grant);
  }
  std::size_t operator()(const BarrierPassedT& passed) const { return sum(passed.messages); }
};

}  // namespace detail

/// Roughly the bytes that a message about tasks or blocks takes, in memory or encoded. Senders
/// use it to keep their frames far below limits::frame_bytes.
template <class Table>
std::size_t rough_size(const Table& table) {
  return sizeof table + detail::Payload{}(table);
}

template <class... Tables>
std::size_t rough_size(const std::variant<Tables...>& message) {
  return std::visit([](const auto& table) { return rough_size(table); }, message);
}

}  // namespace relight::wire
