#include "relight/engine/joiner.hpp"

namespace relight::engine {

JoinTable::JoinTable(worker::Task& task, const JoinSides& sides, std::size_t streamed,
                     worker::Input& input, unsigned level)
    : task_(task), sides_(sides), streamed_(streamed), level_(level) {
  const JoinSide& held = sides_[held_side()];
  store_ = std::make_shared<GroupStore>(task, std::span(&held.layout, 1), nullptr, level);
  read_entries(input, held.layout,
               [&](std::span<const Entry> entries) { store_->add(0, entries); });
  store_->seal();
  if (held.keeps_unmatched) matched_.resize(store_->keys().size());
  if (store_->spilled()) spilled_stream_.emplace(task, sides_[streamed].layout, nullptr, level);
}

JoinTable::~JoinTable() = default;

std::size_t JoinTable::keep_hot(std::span<const Entry> entries) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (ids_[i] == no_key) {
      spilled_stream_->write(entries.subspan(i, 1));
    } else {
      entries_[count] = entries[i];
      ids_[count++] = ids_[i];
    }
  }
  return count;
}

Matches JoinTable::probe(std::span<const Entry> entries) {
  if (ids_.size() < entries.size()) {
    ids_.resize(entries.size());
    entries_.resize(entries.size());
    partners_.resize(entries.size());
  }
  const GroupStore& store = *store_;
  KeyId* const ids = ids_.data();
  store.keys().find(entries, ids, store.runs_by_id(0));
  if (spilled_stream_) {
    entries = {entries_.data(), keep_hot(entries)};
  } else if (!sides_[streamed_].keeps_unmatched) {
    // Whether an entry matches is hard to predict, so each is copied as if it did.
    Entry* const kept = entries_.data();
    std::size_t count = 0;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      kept[count] = entries[i];
      ids[count] = ids[i];
      count += ids[count] != no_key ? 1 : 0;
    }
    entries = {kept, count};
  }

  Run* const partners = partners_.data();
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (ids[i] == no_key) {
      partners[i] = {};
      continue;
    }
    partners[i] = store.run(0, ids[i]);
    prefetch(partners[i].bytes.data());
    if (!matched_.empty()) matched_[ids[i]] = 1;
  }
  return {streamed_, entries, partners, store_};
}

Matches JoinTable::next_unmatched() {
  entries_.clear();
  for (std::size_t bytes = 0;
       entries_.size() < batch_entries && bytes < worker::Output::chunk_bytes;) {
    if (unmatched_.count == 0) {
      while (next_key_ < matched_.size() && matched_[next_key_] != 0) ++next_key_;
      if (next_key_ == matched_.size()) break;
      unmatched_ = store_->run(0, next_key_++);
    }
    Reader values(unmatched_.bytes);
    entries_.push_back(
        {store_->keys().key(next_key_ - 1), values.field(sides_[held_side()].layout.value)});
    bytes += entries_.back().value.size();
    unmatched_ = {unmatched_.count - 1, values.rest()};
  }
  partners_.assign(entries_.size(), {});
  return {held_side(), entries_, partners_.data(), store_};
}

Matches JoinTable::next_remaining() {
  if (Matches matches = next_unmatched(); !matches.entries.empty()) return matches;
  while (spilled_stream_) {
    if (Matches matches = part_ ? part_->next() : Matches{}; !matches.entries.empty()) {
      return matches;
    }
    part_.reset();
    if (next_bucket_ == Buckets::count) break;
    Joiner::Inputs inputs;
    inputs[streamed_] = spilled_stream_->read(next_bucket_);
    inputs[held_side()] = store_->read(0, next_bucket_++);
    part_ = std::make_unique<Joiner>(task_, sides_, std::move(inputs), level_ + 1);
  }
  return {};
}

Joiner::Joiner(worker::Task& task, const JoinSides& sides, Inputs inputs, unsigned level)
    : streamed_(streamed_side({inputs[0]->bytes(), inputs[1]->bytes()})),
      table_(task, sides, streamed_, *inputs[1 - streamed_], level),
      stream_(std::move(inputs[streamed_])),
      reader_(*stream_, sides[streamed_].layout) {}

Matches Joiner::next() {
  while (stream_) {
    const std::span<const Entry> entries = reader_.next();
    if (entries.empty()) {
      stream_.reset();
    } else if (Matches matches = table_.probe(entries); !matches.entries.empty()) {
      return matches;
    }
  }
  return table_.next_remaining();
}

}  // namespace relight::engine
