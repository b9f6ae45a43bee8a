#include "relight/engine/sorter.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>
#include <ranges>

#include "relight/engine/chunk_writer.hpp"
#include "relight/engine/spill.hpp"

namespace relight::engine {
namespace {

bool precedes(const KeyOrder& order, std::uint64_t a_prefix, std::string_view a,
              std::uint64_t b_prefix, std::string_view b) {
  return a_prefix != b_prefix ? a_prefix < b_prefix : order.less(a, b);
}

/// Sorts entries where they lie, by moving only their prefixes and addresses.
class RunSorter final : public SortedEntries {
 public:
  RunSorter(Layout layout, const KeyOrder& order) : layout_(layout), order_(order) {}

  /// `chunk` must stay valid until clear().
  [[gnu::flatten]] void add(std::string_view chunk) {
    for (Reader reader(chunk); !reader.empty();) {
      const char* start = reader.rest().data();
      *items_.extend_array<Item>(1) = {order_.prefix(reader.sorted_entry(layout_).key), start};
    }
    chunk_bytes_ += chunk.size();
  }

  /// The chunks count too: they are read at random, so they must fit the page cache.
  std::size_t bytes() const { return chunk_bytes_ + 2 * items_.size(); }

  [[gnu::flatten]] std::span<const Entry> next() override {
    const std::span items = items_.array<Item>();
    if (read_ == 0) sort(items, Buffer().extend_array<Item>(items.size()), 0);
    // Entries lie all over their chunks, so the lines that one of the mean size spans are fetched
    // a batch ahead.
    const std::size_t last = std::min<std::size_t>(chunk_bytes_ / (items.size() + 1), 256);
    for (; fetched_ < std::min(items.size(), read_ + 2 * batch_entries); ++fetched_) {
      for (std::size_t at = 0; at < last; at += 64) prefetch(items[fetched_].entry + at);
      prefetch(items[fetched_].entry + last);
    }
    std::size_t i = read_;
    for (bool room = true; room && i < items.size(); ++i) room = batch_.add(entry_of(items[i]));
    read_ = i;
    return batch_.take();
  }

  void clear() {
    items_.clear();
    chunk_bytes_ = fetched_ = read_ = 0;
  }

 private:
  /// So many are sorted by insertion.
  static constexpr std::size_t few = 24;

  struct Item {
    std::uint64_t prefix;
    const char* entry;
  };

  /// Needs no real end for the Reader, since add() has checked the entry's bounds.
  Entry entry_of(const Item& item) const {
    return Reader({item.entry, std::size_t{1} << 40}).sorted_entry(layout_);
  }

  /// A stable radix sort from the highest bit in which the prefixes differ.
  [[gnu::noinline]] void sort(std::span<Item> items, Item* scratch, unsigned level) const {
    if (items.size() <= few) return sort_few(items);
    std::uint64_t differing = 0;
    for (const Item& item : items) differing |= item.prefix ^ items[0].prefix;
    if (differing == 0) return sort_ties(items, scratch, level);

    const int width = static_cast<int>(std::bit_width(differing));
    const int bits = std::min({width, static_cast<int>(std::bit_width(items.size())) + 1, 11});
    const auto digit = [&](const Item& item) {
      return item.prefix >> (width - bits) & ((1U << bits) - 1);
    };
    std::vector<std::uint32_t> ends(std::size_t{1} << bits);
    for (const Item& item : items) ++ends[digit(item)];
    std::uint32_t begin = 0;
    std::uint32_t largest = 0;
    for (std::uint32_t& end : ends) {
      largest = std::max(largest, end);
      end = std::exchange(begin, begin + end);
    }
    for (const Item& item : items) scratch[ends[digit(item)]++] = item;
    std::copy_n(scratch, items.size(), items.begin());
    // No item is then far from its place, and one pass over all mispredicts fewer branches.
    if (largest <= few) return sort_few(items);

    begin = 0;
    for (const std::uint32_t end : ends) {
      if (end - begin > 1) sort(items.subspan(begin, end - begin), scratch, level);
      begin = end;
    }
  }

  bool tie_less(const Item& a, const Item& b) const {
    return order_.less(entry_of(a).key, entry_of(b).key);
  }

  void sort_few(std::span<Item> items) const {
    for (std::size_t i = 1; i < items.size(); ++i) {
      const Item item = items[i];
      std::size_t at = i;
      for (; at > 0; --at) {
        const Item& left = items[at - 1];
        if (item.prefix != left.prefix ? item.prefix > left.prefix : !tie_less(item, left)) break;
        items[at] = left;
      }
      items[at] = item;
    }
  }

  /// Sorts items whose prefixes are equal up to `level`.
  void sort_ties(std::span<Item> items, Item* scratch, unsigned level) const {
    constexpr unsigned max_levels = 32;
    const auto less = [&](const Item& a, const Item& b) { return tie_less(a, b); };
    if (std::is_sorted(items.begin(), items.end(), less)) return;
    const auto has_further_prefix = [&](const Item& item) {
      return order_.levels(entry_of(item).key) > level + 1;
    };
    if (level == max_levels || std::none_of(items.begin(), items.end(), has_further_prefix)) {
      return std::stable_sort(items.begin(), items.end(), less);
    }
    for (Item& item : items) item.prefix = order_.further_prefix(entry_of(item).key, level + 1);
    sort(items, scratch, level + 1);
  }

  Layout layout_;
  const KeyOrder& order_;
  Buffer items_;
  std::size_t chunk_bytes_ = 0;
  std::size_t fetched_ = 0;
  std::size_t read_ = 0;
  EntryBatch batch_;
};

/// The next entry of a sorted run.
struct RunCursor {
  std::unique_ptr<worker::Input> input;
  Reader reader;
  Entry entry;
  std::uint64_t prefix = 0;

  bool advance(Layout layout, const KeyOrder& order) {
    if (reader.empty()) reader = Reader(input->next());
    if (reader.empty()) return false;
    entry = reader.sorted_entry(layout);
    prefix = order.prefix(entry.key);
    return true;
  }
};

/// Keeps sorted runs on disk, and merges them.
class RunMerger final : public SortedEntries {
 public:
  RunMerger(worker::Task& task, Layout layout, const KeyOrder& order)
      : layout_(layout), order_(order), file_(task) {}

  void add(SortedEntries& run) {
    ChunkWriter chunks([&](std::string_view chunk) { file_.write(runs_, chunk); });
    for (auto batch = run.next(); !batch.empty(); batch = run.next()) {
      for (const Entry& entry : batch) append_entry(chunks.buffer(), entry, layout_);
      chunks.flush_if_full();
    }
    chunks.flush();
    ++runs_;
  }

  std::span<const Entry> next() override {
    // Of equivalent keys, that of the earlier run comes first.
    const auto later = [&](const RunCursor* a, const RunCursor* b) {
      return a > b ? !precedes(order_, a->prefix, a->entry.key, b->prefix, b->entry.key)
                   : precedes(order_, b->prefix, b->entry.key, a->prefix, a->entry.key);
    };
    if (cursors_.empty()) {
      open_runs();
      std::make_heap(heap_.begin(), heap_.end(), later);
    }
    for (bool room = true; room && !heap_.empty();) {
      std::pop_heap(heap_.begin(), heap_.end(), later);
      room = batch_.add(heap_.back()->entry);
      if (heap_.back()->advance(layout_, order_)) {
        std::push_heap(heap_.begin(), heap_.end(), later);
      } else {
        heap_.pop_back();
      }
    }
    return batch_.take();
  }

 private:
  void open_runs() {
    cursors_.resize(runs_);
    for (Partition run = 0; run < runs_; ++run) {
      cursors_[run].input = file_.read(run);
      if (cursors_[run].advance(layout_, order_)) heap_.push_back(&cursors_[run]);
    }
  }

  Layout layout_;
  const KeyOrder& order_;
  SpillFile file_;
  Partition runs_ = 0;
  std::vector<RunCursor> cursors_;
  std::vector<RunCursor*> heap_;
  EntryBatch batch_;
};

}  // namespace

std::unique_ptr<SortedEntries> sort_entries(worker::Task& task, worker::Input& input, Layout layout,
                                            const KeyOrder& order) {
  const std::size_t limit = memory_share(task);
  auto sorter = std::make_unique<RunSorter>(layout, order);
  std::unique_ptr<RunMerger> merger;
  for (std::string_view chunk = input.next(); !chunk.empty(); chunk = input.next()) {
    if (sorter->bytes() > limit) {
      if (!merger) merger = std::make_unique<RunMerger>(task, layout, order);
      merger->add(*sorter);
      sorter->clear();
    }
    sorter->add(chunk);
  }
  if (!merger) return sorter;
  merger->add(*sorter);
  return merger;
}

void sort_entries(worker::Task& task, worker::Input& input, Layout layout, const KeyOrder& order,
                  EntrySink sink) {
  const auto sorted = sort_entries(task, input, layout, order);
  for (auto batch = sorted->next(); !batch.empty(); batch = sorted->next()) sink(batch);
}

std::vector<std::size_t> bound_positions(std::span<const double> weights, Partition partitions) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<std::size_t> positions;
  double seen = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    seen += weights[i];
    while (positions.size() + 1 < partitions &&
           seen * partitions >= total * static_cast<double>(positions.size() + 1)) {
      positions.push_back(i);
    }
  }
  return positions;
}

std::vector<std::string> choose_bounds(std::vector<WeightedKey> sample, Partition partitions,
                                       const KeyOrder& order) {
  const auto less = [&](std::string_view a, std::string_view b) {
    return precedes(order, order.prefix(a), a, order.prefix(b), b);
  };
  std::stable_sort(sample.begin(), sample.end(),
                   [&](const WeightedKey& a, const WeightedKey& b) { return less(a.key, b.key); });
  std::vector<double> weights(sample.size());
  std::ranges::transform(sample, weights.begin(), &WeightedKey::weight);

  std::vector<std::string> bounds;
  std::size_t next = 0;
  for (const std::size_t position : bound_positions(weights, partitions)) {
    // A repeated bound would leave a partition empty, so the next greater key is taken instead.
    next = std::max(next, position);
    while (next < sample.size() && !bounds.empty() && !less(bounds.back(), sample[next].key))
      ++next;
    if (next == sample.size()) break;
    bounds.push_back(std::move(sample[next++].key));
  }
  return bounds;
}

// As 64-bit words: the number of bounds, their prefixes, and where in the table each bound starts
// and the last one ends. The bounds follow.
std::string RangeRouter::make_table(std::span<const std::string> bounds, const KeyOrder& order) {
  std::vector<std::uint64_t> words{bounds.size()};
  for (const std::string& bound : bounds) words.push_back(order.prefix(bound));
  const std::size_t words_bytes = 2 * words.size() * sizeof(std::uint64_t);
  words.push_back(words_bytes);
  for (const std::string& bound : bounds) words.push_back(words.back() + bound.size());
  std::string table(reinterpret_cast<const char*>(words.data()), words_bytes);
  for (const std::string& bound : bounds) table += bound;
  return table;
}

RangeRouter::RangeRouter(std::string_view table, const KeyOrder& order)
    : order_(order), table_(table), bounds_(word(0)) {}

std::uint64_t RangeRouter::word(std::size_t index) const {
  std::uint64_t value = 0;
  std::memcpy(&value, table_.data() + index * sizeof value, sizeof value);
  return value;
}

std::string_view RangeRouter::bound_at(std::size_t bound) const {
  const std::uint64_t begin = word(1 + bounds_ + bound);
  return table_.substr(begin, word(2 + bounds_ + bound) - begin);
}

Partition RangeRouter::segment(std::string_view key) const {
  if (bounds_ == 0) return 0;
  const std::uint64_t prefix = order_.prefix(key);
  // A binary search without branches, which random keys would mispredict half the time.
  std::size_t first = 0;
  for (std::size_t count = bounds_; count > 1; count -= count / 2) {
    first += count / 2 & -std::size_t{prefix_at(first + count / 2 - 1) < prefix};
  }
  first += prefix_at(first) < prefix ? 1 : 0;
  if (first == bounds_ || prefix_at(first) != prefix) return static_cast<Partition>(first);

  const auto rest =
      std::views::iota(static_cast<Partition>(first), static_cast<Partition>(bounds_));
  const auto past = std::ranges::partition_point(rest, [&](Partition bound) {
    return prefix_at(bound) == prefix && order_.less(bound_at(bound), key);
  });
  return static_cast<Partition>(first + (past - rest.begin()));
}

}  // namespace relight::engine
