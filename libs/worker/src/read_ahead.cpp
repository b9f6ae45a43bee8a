#include "read_ahead.hpp"

#include <algorithm>
#include <array>

#include "relight/blocks/bundle.hpp"
#include "relight/wire/locations.hpp"

namespace relight::worker {
namespace {

/// Small segments of one shuffle are fetched for this much of a batch at once.
constexpr std::uint64_t read_ahead_bytes = 16 * MiB;
/// A segment of this size is worth a round trip of its own, and is read in place if it is local.
constexpr std::uint64_t large_segment_bytes = 2 * MiB;
/// No more cached partitions are asked for ahead while this much of the heap holds such.
constexpr std::uint64_t max_cached_bytes = 2 * MiB;
/// Another slot may cache a partition at any time, so slow tasks ask again before they compute it.
constexpr Duration max_age_of_absence = std::chrono::milliseconds{10};

/// What the next tasks read if they keep the distance of the running one, for as long as `wanted`.
template <class Wanted>
std::vector<Partition> later_reads(Partition read, ReadAhead::Tasks tasks, std::size_t at_most,
                                   const Wanted& wanted) {
  std::vector<Partition> reads;
  for (const wire::Task& later : tasks.subspan(1, std::min(tasks.size() - 1, at_most))) {
    const Partition next = later.partition() - tasks.front().partition() + read;
    if (!wanted(next)) break;
    reads.push_back(next);
  }
  return reads;
}

std::uint64_t heap_bytes(const wire::CachedAheadT& cached) {
  return sizeof cached + cached.bundle.size();
}

}  // namespace

ReadAhead::ReadAhead(ExecutorLink& executor, const wire::StagePlanT& plan)
    : executor_(executor), plan_(plan) {
  for (const wire::NodeT& node : plan.nodes) {
    for (const Edge& edge : node.edges) {
      only_shifts_partitions_ &= edge.mapping == Mapping::same ||
                                 edge.mapping == Mapping::shifted ||
                                 edge.mapping == Mapping::shuffle;
    }
  }
}

bool ReadAhead::predicts(Partition read, Tasks tasks) const {
  return only_shifts_partitions_ || read == tasks.front().partition();
}

std::shared_ptr<FetchedChunks> ReadAhead::segment(const wire::NodeT& shuffle, Partition segment,
                                                  Tasks tasks) {
  const auto fetch = [&](const std::vector<Partition>& segments) {
    return std::make_shared<FetchedChunks>(
        executor_, shuffle.id, executor_.fetch({.node = shuffle.id, .partitions = segments}),
        segments);
  };
  if (!predicts(segment, tasks)) return fetch({segment});
  const std::pair key{shuffle.id, tasks.front().partition() - segment};
  Segments& ahead = segments_[key];
  if (ahead.fetched && ahead.fetched->has(segment)) {
    return tasks.front().id() == ahead.last_reader ? std::exchange(ahead.fetched, nullptr)
                                                   : ahead.fetched;
  }
  ahead.fetched.reset();
  if (wire::locations_of(plan_, shuffle.id).bytes <= large_segment_bytes) {
    ahead.at_once = blocks::max_segments_at_once;
  }
  std::vector<Partition> segments =
      later_reads(segment, tasks, ahead.at_once - 1, [&](Partition next) {
        return next < shuffle.segments && wire::pieces_of(plan_, next).empty();
      });
  ahead.last_reader = tasks[segments.size()].id();
  segments.push_back(segment);
  std::ranges::sort(segments);
  segments.erase(std::ranges::unique(segments).begin(), segments.end());

  auto fetched = fetch(segments);
  if (segments.size() > 1) {
    ahead.fetched = fetched;
    fetched_in_batch_.push_back(key);
  }
  // An empty segment says little about the next ones, so the number grows by steps.
  const std::uint64_t bytes = fetched->bytes_per_segment() + 1;
  const std::size_t at_most = std::min(blocks::max_segments_at_once, 64 * segments.size());
  ahead.at_once =
      bytes > large_segment_bytes ? 1 : std::min<std::size_t>(read_ahead_bytes / bytes, at_most);
  return fetched;
}

std::shared_ptr<FetchedChunks> ReadAhead::cached(NodeId node, Partition partition, bool computable,
                                                 Tasks tasks) {
  if (auto held = cached_.extract({node, partition})) {
    wire::CachedAheadT& ahead = held.mapped().answer;
    cached_bytes_ -= heap_bytes(ahead);
    if (!ahead.absent) {
      wire::FetchedT answer{.digest = ahead.digest, .record_bytes = ahead.record_bytes};
      answer.bundles.push_back({.holder = ahead.holder, .bytes = std::move(ahead.bundle)});
      return std::make_shared<FetchedChunks>(executor_, node, std::pair{0, std::move(answer)},
                                             std::array{Partition{0}});
    }
    if (computable && Clock::now() < held.mapped().valid_until) return nullptr;
  }
  return fetch_cached({.node = node,
                       .partitions = {partition},
                       .computable = computable,
                       .ahead = cached_to_ask_for(node, partition, tasks)});
}

std::vector<Partition> ReadAhead::cached_to_ask_for(NodeId node, Partition read,
                                                    Tasks tasks) const {
  if (!predicts(read, tasks) || cached_bytes_ >= max_cached_bytes) return {};
  const wire::LocationsT& locations = wire::locations_of(plan_, node);
  const std::uint16_t holder = wire::holder_number(locations, read);
  const Time now = Clock::now();
  return later_reads(read, tasks, max_cached_ahead, [&](Partition next) {
    const auto held = cached_.find({node, next});
    const bool is_known = held != cached_.end() && now < held->second.valid_until;
    return !is_known && wire::is_located(locations, next) &&
           wire::holder_number(locations, next) == holder;
  });
}

std::shared_ptr<FetchedChunks> ReadAhead::fetch_cached(wire::FetchT request) {
  const NodeId node = request.node;
  const bool computable = request.computable;
  auto answer = executor_.fetch(std::move(request));
  const Time now = Clock::now();
  for (wire::CachedAheadT& ahead : std::exchange(answer.second.ahead, {})) {
    const auto [held, added] = cached_.try_emplace({node, ahead.partition});
    cached_bytes_ += heap_bytes(ahead) - (added ? 0 : heap_bytes(held->second.answer));
    held->second.valid_until = ahead.absent ? now + max_age_of_absence : Time::max();
    held->second.answer = std::move(ahead);
  }
  const auto& failure = answer.second.failure;
  // A corrupt copy is reported, so that it goes.
  if (computable && !failure.empty() && failure.front().problem != wire::FetchProblem::corrupt) {
    return nullptr;
  }
  return std::make_shared<FetchedChunks>(executor_, node, std::move(answer),
                                         std::array{Partition{0}});
}

void ReadAhead::end_batch() {
  for (const auto& key : std::exchange(fetched_in_batch_, {})) segments_.at(key).fetched.reset();
  cached_.clear();
  cached_bytes_ = 0;
}

}  // namespace relight::worker
