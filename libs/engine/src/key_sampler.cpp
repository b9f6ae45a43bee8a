#include "relight/engine/key_sampler.hpp"

#include <algorithm>

namespace relight::engine {
namespace {

constexpr std::size_t max_key_samples = 512;
constexpr std::size_t max_shown_key_bytes = 120;
/// A key is hot if it has one in so many of the samples, and no fewer than the minimum.
constexpr std::size_t hot_key_ratio = 25;
constexpr std::size_t min_hot_samples = 4;
constexpr std::size_t max_reported_keys = 4;

}  // namespace

void KeySampler::add(std::span<const Entry> entries) {
  const std::uint64_t before = records_;
  while (next_sample_ <= before + entries.size()) {
    take_sample(entries[next_sample_ - before - 1].key, true);
  }
  records_ += entries.size();
}

void KeySampler::take_sample(std::string_view key, bool showable) {
  const bool kept = showable && key.size() <= max_shown_key_bytes;
  samples_.push_back({hash_key(key), kept ? std::optional<std::string>{key} : std::nullopt});
  if (samples_.size() == max_key_samples) {
    for (std::size_t i = 1; 2 * i < max_key_samples; ++i) samples_[i] = std::move(samples_[2 * i]);
    samples_.resize(max_key_samples / 2);
    stride_ *= 2;
  }
  // A fixed distance would fall in step with keys that repeat in a cycle.
  next_sample_ += 1 + (mix(next_sample_) % ((2 * stride_) - 1));
}

void KeySampler::report(worker::Task& task, Describe describe) {
  task.shuffled_records += records_;
  std::ranges::sort(samples_, {}, &Sample::hash);
  std::vector<std::span<const Sample>> hot;
  for (auto first = samples_.begin(); first != samples_.end();) {
    const auto last = std::find_if(first, samples_.end(),
                                   [&](const Sample& other) { return other.hash != first->hash; });
    const std::span<const Sample> same{std::exchange(first, last), last};
    if (same.size() >= std::max(min_hot_samples, samples_.size() / hot_key_ratio))
      hot.push_back(same);
  }
  std::ranges::sort(hot, std::greater{}, [](const auto& same) { return same.size(); });
  hot.resize(std::min(hot.size(), max_reported_keys));
  for (const std::span<const Sample> same : hot) {
    const Sample& one = same.front();
    task.hot_keys.push_back(
        {one.hash, records_ * same.size() / samples_.size(), one.key ? describe(*one.key) : ""});
  }
}

}  // namespace relight::engine
