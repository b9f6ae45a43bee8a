#include "relight/engine/spill.hpp"

#include "known_layout.hpp"
#include "relight/core/activity.hpp"

namespace relight::engine {
namespace {

/// Returns the end.
[[gnu::flatten]] char* put_entries(char* to, std::span<const Entry> entries, Layout layout) {
  return with_layout(layout, [&](auto known) {
    for (const Entry& entry : entries) to = put_entry(to, known.sized(entry), known.layout);
    return to;
  });
}

}  // namespace

class SpillFile::SegmentInput final : public worker::Input {
 public:
  SegmentInput(std::string_view file, std::span<const Extent> extents)
      : file_(file), extents_(extents) {
    for (const Extent& extent : extents) bytes_ += extent.size;
  }

  std::string_view next() override {
    if (next_ == extents_.size()) return {};
    const Extent& extent = extents_[next_++];
    return file_.substr(extent.offset, extent.size);
  }
  std::uint64_t bytes() const override { return bytes_; }

 private:
  std::string_view file_;
  std::span<const Extent> extents_;
  std::size_t next_ = 0;
  std::uint64_t bytes_ = 0;
};

SpillFile::SpillFile(worker::Task& task) : task_(task) {}

void SpillFile::write(Partition segment, std::string_view chunk) {
  if (chunk.empty()) return;
  const ActivityScope scope{Activity::spilling};
  reservation_.grow(chunk.size());
  if (!file_) file_ = open_scratch_file(task_.scratch_directory());
  write_all(file_.get(), chunk, "a spill file in " + task_.scratch_directory());
  if (segment >= segments_.size()) segments_.resize(segment + 1);
  segments_[segment].push_back({size_, chunk.size()});
  size_ += chunk.size();
  task_.spilled_bytes += chunk.size();
}

std::string_view SpillFile::bytes() {
  if (file_) mapped_ = MappedFile(std::exchange(file_, {}).get(), "a spill file");
  return mapped_.bytes();
}

std::unique_ptr<worker::Input> SpillFile::read(Partition segment) {
  return std::make_unique<SegmentInput>(
      bytes(), segment < segments_.size() ? segments_[segment] : std::span<const Extent>{});
}

void EntrySpool::add(std::span<const Entry> entries) {
  const std::size_t size = stored_size(entries, layout_);
  if (size == 0) return;
  const bool fits = claim_.bytes() + size <= claim_.limit() / 2;
  if (fits) claim_.set(claim_.bytes() + size);
  char* const room = (fits ? in_heap_ : on_disk_).allocate(size);
  char* const to = put_entries(room, entries, layout_);
  bytes_ += size;
  if (!chunks_.empty() && chunks_.back().end() == room &&
      chunks_.back().size() < worker::Output::chunk_bytes) {
    chunks_.back() = {chunks_.back().begin(), to};
  } else {
    chunks_.emplace_back(room, size);
  }
}

Buckets::Buckets(worker::Task& task, Layout layout, const KeyRules* rules, unsigned level)
    : rules_(rules), level_(level), file_(task), writer_(task, file_, count, layout) {}

void Buckets::write(std::span<const Entry> entries) {
  const ActivityScope scope{Activity::spilling};
  for (const Entry& entry : entries) {
    const std::uint64_t hash = rules_ != nullptr ? rules_->hash(entry.key) : hash_key(entry.key);
    writer_.write(segment_of(combine(level_, hash), count), entry);
  }
}

std::unique_ptr<worker::Input> Buckets::read(Partition bucket) {
  finish();
  return file_.read(bucket);
}

}  // namespace relight::engine
