#pragma once

#include <algorithm>
#include <iterator>

#include "relight/api/dataset.hpp"
#include "relight/api/job.hpp"
#include "relight/core/error.hpp"

namespace relight::detail {

std::vector<int> partition_range(Partition begin, Partition end);
/// Throws an Error that names the operation if `count` is negative.
std::size_t checked_count(std::int64_t count, Call call);
[[noreturn]] void throw_empty(Call call);
/// How many more partitions take() should try, having found `found` records in the first `tried`.
Partition partitions_to_try(Partition tried, std::size_t found, std::size_t wanted);
/// If so, an action must be one job: each would run all the tasks anew, as another gang.
bool ends_barrier_stage(const Lineage& dataset);

template <class T>
Action count_partitions(const Lineage& dataset, Call call) {
  return detail::action<std::int64_t>(
      dataset, call, [](Step& step, const Sink<std::int64_t>& sink) {
        std::int64_t count = 0;
        step.read<T>([&](std::span<T> records) { count += std::ssize(records); });
        detail::send_one(sink, count);
      });
}

template <class T>
std::vector<Owned<T>> take(const Lineage& dataset, Call call, std::size_t wanted) {
  const auto body = [](Step& step, const Sink<T>& sink, std::size_t left) {
    try {
      step.read<T>([&](std::span<T> records) {
        const std::size_t count = std::min(left, records.size());
        sink(records.first(count));
        if ((left -= count) == 0) throw StopReading{};
      });
    } catch (const StopReading&) {
      return;
    }
  };
  std::vector<Owned<T>> taken;
  for (Partition tried = 0; taken.size() < wanted && tried < dataset.partitions();) {
    const Partition more = tried == 0 && ends_barrier_stage(dataset)
                               ? dataset.partitions()
                               : std::min(partitions_to_try(tried, taken.size(), wanted),
                                          dataset.partitions() - tried);
    Action job = detail::partial_action<T>(dataset, call, body, wanted - taken.size());
    job.options.partitions = partition_range(tried, tried + more);
    for (auto&& record : run<T>(job)) {
      if (taken.size() < wanted) taken.push_back(std::move(record));
    }
    tried += more;
  }
  return taken;
}

/// Keeps the `count` smallest of the records that it is offered; with `reversed`, the largest.
template <class T, class Less>
class BoundedPriorityQueue {
 public:
  BoundedPriorityQueue(std::size_t count, Less& less, bool reversed)
      : count_(count), less_(less), reversed_(reversed) {}

  void offer(T& record) {
    if (heap_.size() < count_ || (count_ > 0 && precedes(record, heap_.front().get())))
        [[unlikely]] {
      keep(record);
    }
  }

  std::vector<engine::Held<T>>& sorted() {
    if (heap_.size() < count_) make_heap();
    for (std::size_t size = heap_.size(); size > 1; --size) {
      std::swap(heap_.front(), heap_[size - 1]);
      sift_down(0, size - 1);
    }
    return heap_;
  }

 private:
  bool precedes(const T& a, const T& b) { return reversed_ ? less_(b, a) : less_(a, b); }

  [[gnu::noinline]] void keep(T& record) {
    engine::Held<T> held(std::in_place, std::move(record));
    if (heap_.size() == count_) {
      heap_.front() = std::move(held);
      return sift_down(0, count_);
    }
    heap_.push_back(std::move(held));
    if (heap_.size() == count_) make_heap();
  }

  void make_heap() {
    for (std::size_t i = heap_.size() / 2; i > 0; --i) sift_down(i - 1, heap_.size());
  }

  /// The one step of a heap that this needs; <algorithm>'s take far longer to compile.
  [[gnu::noinline]] void sift_down(std::size_t place, std::size_t size) {
    for (std::size_t child = 2 * place + 1; child < size; child = 2 * place + 1) {
      if (child + 1 < size && precedes(heap_[child].get(), heap_[child + 1].get())) ++child;
      if (!precedes(heap_[place].get(), heap_[child].get())) return;
      std::swap(heap_[std::exchange(place, child)], heap_[child]);
    }
  }

  std::size_t count_;
  Less& less_;
  bool reversed_;
  /// Once it has `count_` records, a heap whose top is the last of them.
  std::vector<engine::Held<T>> heap_;
};

template <class T, class Less>
std::vector<Owned<T>> take_ordered(const Lineage& dataset, Call call, std::int64_t wanted,
                                   Less less, bool reversed) {
  require_function<Less>();
  const auto body = [](Step& step, const Sink<T>& sink, std::size_t count, Less& less,
                       bool reversed) {
    BoundedPriorityQueue<T, Less> queue(count, less, reversed);
    step.read_each<T>([&](T& record) { queue.offer(record); });
    for (engine::Held<T>& record : queue.sorted()) sink({&record.get(), 1});
  };
  const std::size_t count = checked_count(wanted, call);
  BoundedPriorityQueue<T, Less> queue(count, less, reversed);
  run_each<T>(detail::action<T>(dataset, call, body, count, less, reversed),
              [&](T& record) { queue.offer(record); });
  std::vector<Owned<T>> taken;
  for (engine::Held<T>& record : queue.sorted()) {
    taken.push_back(engine::to_owned(std::move(record.get())));
  }
  return taken;
}

template <class T>
T only_record(std::vector<T> records, Call call) {
  if (records.empty()) throw_empty(call);
  return std::move(records.front());
}

}  // namespace relight::detail

namespace relight {

/// What collect_owned() returns: a dataset's records, in order, together with the bytes that their
/// views point to. The views are valid until it is destroyed; moving it does not disturb them.
template <class T>
class Collected {
 public:
  using value_type = Owned<T>;

  explicit Collected(std::vector<std::string> partitions) : partitions_(std::move(partitions)) {
    for (const std::string& partition : partitions_) {
      for (engine::Reader reader(partition); !reader.empty();) {
        records_.push_back(engine::next_record<value_type>(reader));
      }
    }
    if constexpr (!engine::facts<value_type>.has_views) partitions_.clear();
  }
  Collected(Collected&&) noexcept = default;
  Collected& operator=(Collected&&) noexcept = default;
  ~Collected() = default;

  std::size_t size() const { return records_.size(); }
  bool empty() const { return records_.empty(); }
  decltype(auto) operator[](std::size_t index) { return records_[index]; }
  decltype(auto) operator[](std::size_t index) const { return records_[index]; }
  auto begin() { return records_.begin(); }
  auto end() { return records_.end(); }
  auto begin() const { return records_.begin(); }
  auto end() const { return records_.end(); }

 private:
  std::vector<std::string> partitions_;
  std::vector<value_type> records_;
};

/// A dataset's records as a range that can be read once. It runs a job for each partition as it
/// gets there, so the driver holds one at a time.
template <class T>
class LocalRecords {
 public:
  class iterator {
   public:
    using value_type = Owned<T>;
    using difference_type = std::ptrdiff_t;
    using iterator_category = std::input_iterator_tag;
    using reference = Owned<T>&;

    iterator() = default;
    explicit iterator(LocalRecords* records) : records_(records) {}

    Owned<T>& operator*() const { return *records_->current_; }
    Owned<T>* operator->() const { return &**this; }
    iterator& operator++() {
      records_->advance();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(const iterator& other) const { return at_end() == other.at_end(); }

   private:
    bool at_end() const { return records_ == nullptr || !records_->current_; }

    LocalRecords* records_ = nullptr;
  };

  LocalRecords(detail::LineagePtr dataset, detail::Call call)
      : dataset_(std::move(dataset)), call_(call) {}

  iterator begin() {
    if (next_partition_ == 0) advance();
    return iterator(this);
  }
  iterator end() { return {}; }

 private:
  void advance() {
    current_.reset();
    while (reader_.empty() && next_partition_ < dataset_->partitions()) {
      if (next_encoded_ == encoded_.size()) run_next_job();
      reader_ = engine::Reader(engine::bytes_to_own<T>(encoded_[next_encoded_++]));
      ++next_partition_;
    }
    if (!reader_.empty()) current_.emplace(engine::next_record<Owned<T>>(reader_));
  }

  void run_next_job() {
    const bool all = next_partition_ == 0 && detail::ends_barrier_stage(*dataset_);
    detail::Action job = detail::action<T>(*dataset_, call_, detail::AllRecords{});
    job.options.partitions = detail::partition_range(
        next_partition_, all ? dataset_->partitions() : next_partition_ + 1);
    encoded_.clear();
    next_encoded_ = 0;
    encoded_ = detail::run_encoded(job);
  }

  detail::LineagePtr dataset_;
  detail::Call call_;
  Partition next_partition_ = 0;
  /// The partitions of the latest job, and the first of them that has not been read.
  std::vector<std::string> encoded_;
  std::size_t next_encoded_ = 0;
  engine::Reader reader_;
  std::optional<Owned<T>> current_;
};

template <class T>
std::vector<Owned<T>> Dataset<T>::collect(Site site) const {
  return detail::run<T>(detail::action<T>(*lineage_, {"collect", site}, detail::AllRecords{}));
}

template <class T>
Collected<T> Dataset<T>::collect_owned(Site site) const {
  return Collected<T>(detail::run_encoded(
      detail::action<T>(*lineage_, {"collect_owned", site}, detail::AllRecords{})));
}

template <class T>
LocalRecords<T> Dataset<T>::to_local_iterator(Site site) const {
  return {lineage_, {"to_local_iterator", site}};
}

template <class T>
std::int64_t Dataset<T>::count(Site site) const {
  std::int64_t total = 0;
  detail::run_each<std::int64_t>(detail::count_partitions<T>(*lineage_, {"count", site}),
                                 [&](std::int64_t count) { total += count; });
  return total;
}

template <class T>
std::vector<Owned<T>> Dataset<T>::take(std::int64_t count, Site site) const {
  const detail::Call call{"take", site};
  return detail::take<T>(*lineage_, call, detail::checked_count(count, call));
}

template <class T>
Owned<T> Dataset<T>::first(Site site) const {
  const detail::Call call{"first", site};
  return detail::only_record(detail::take<T>(*lineage_, call, 1), call);
}

template <class T>
bool Dataset<T>::is_empty(Site site) const {
  return detail::take<T>(*lineage_, {"is_empty", site}, 1).empty();
}

template <class T>
template <class Less>
std::vector<Owned<T>> Dataset<T>::take_ordered(std::int64_t count, Less less, Site site) const {
  return detail::take_ordered<T>(*lineage_, {"take_ordered", site}, count, less, false);
}

template <class T>
template <class Less>
std::vector<Owned<T>> Dataset<T>::top(std::int64_t count, Less less, Site site) const {
  return detail::take_ordered<T>(*lineage_, {"top", site}, count, less, true);
}

template <class T>
template <class Less>
Owned<T> Dataset<T>::min(Less less, Site site) const {
  const detail::Call call{"min", site};
  return detail::only_record(detail::take_ordered<T>(*lineage_, call, 1, less, false), call);
}

template <class T>
template <class Less>
Owned<T> Dataset<T>::max(Less less, Site site) const {
  const detail::Call call{"max", site};
  return detail::only_record(detail::take_ordered<T>(*lineage_, call, 1, less, true), call);
}

}  // namespace relight
