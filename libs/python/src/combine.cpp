#include <array>
#include <optional>

#include "keys.hpp"
#include "pairs.hpp"
#include "record_loops.hpp"
#include "running_values.hpp"
#include "runtime/boxing.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "wide_stream.hpp"

namespace relight::python {
namespace {

using runtime::Value;

struct CombiningTable {
  CombiningTable(worker::Task& task, py::handle create, StepFunction& merge,
                 const engine::KeyRules* rules)
      : values(create, merge), combiner(task, entry_layout, values, rules) {}

  PythonValues values;
  engine::Combiner combiner;
};

constexpr std::size_t max_waiting_items = 8;

bool is_number_or_none(py::handle value) {
  return PyLong_CheckExact(value.ptr()) || PyFloat_CheckExact(value.ptr()) || value.is_none();
}

bool is_number_or_none(Value value) {
  if (value.is(runtime::Kind::object)) return is_number_or_none(runtime::object_of(value));
  return runtime::is_scalar(value) && !value.is(runtime::Kind::boolean);
}

/// Whether it is a number, or a plain tuple of a few.
bool is_small_and_fixed(py::handle value) {
  if (!PyTuple_CheckExact(value.ptr())) return is_number_or_none(value);
  const std::span items(PySequence_Fast_ITEMS(value.ptr()), Py_SIZE(value.ptr()));
  return items.size() <= max_waiting_items &&
         std::ranges::all_of(items, [](py::handle item) { return is_number_or_none(item); });
}

bool is_small_and_fixed(Value value) {
  if (value.is(runtime::Kind::object)) return is_small_and_fixed(runtime::object_of(value));
  if (!value.is(runtime::Kind::tuple)) return is_number_or_none(value);
  return runtime::class_index(value) == 0 && value.size() <= max_waiting_items &&
         std::ranges::all_of(runtime::items_of(value),
                             [](Value item) { return is_number_or_none(item); });
}

/// Pairs that wait to be looked up together, which lets the table fetch their slots ahead. The
/// batches decide when it overflows, so they are the same whichever form the values have.
class PendingPairs {
 public:
  engine::Buffer keys;

  /// Adds the value of the key that was just appended to `keys`. Returns whether the pairs must be
  /// folded before the next is read: all but a few numbers may be large, or be changed by then.
  bool add(py::handle value) {
    values_[count_] = runtime::absent;
    objects_[count_] = hold(value.ptr());
    return count() || !is_small_and_fixed(value);
  }
  bool add(Value value) {
    const bool can_wait = is_small_and_fixed(value);
    if (can_wait && !runtime::is_scalar(value)) {
      if (!runtime::all_leaves(value, runtime::is_scalar)) return add(runtime::box(value));
      std::ranges::copy(runtime::items_of(value), items_[count_].begin());
      value.bits = reinterpret_cast<std::uintptr_t>(items_[count_].data());
    }
    values_[count_] = value;
    return count() || !can_wait;
  }

  /// Outside a Scope, any Values that are waiting are small and fixed, and are boxed.
  void fold_into(CombiningTable& table, bool in_scope) {
    for (std::size_t i = 0; i < count_; ++i) {
      entries_[i].key = {keys.data() + ends_[i], ends_[i + 1] - ends_[i]};
    }
    const engine::KeyId* ids = table.combiner.locate({entries_.data(), count_});
    if (count_ > 1) table.values.fetch_ahead({ids, count_});
    for (std::size_t i = 0; i < count_; ++i) {
      const bool is_object = values_[i].is(runtime::Kind::absent);
      if (in_scope && !is_object) {
        // The user's function may keep its argument.
        const bool is_held_here = values_[i].is(runtime::Kind::tuple) &&
                                  runtime::items_of(values_[i]).data() == items_[i].data();
        table.values.fold(
            ids[i], is_held_here ? runtime::new_tuple(runtime::items_of(values_[i])) : values_[i]);
      } else {
        table.values.fold(ids[i], is_object ? std::move(objects_[i]) : runtime::box(values_[i]));
        runtime::python_has_run();
      }
    }
    count_ = 0;
    keys.clear();
  }

 private:
  static constexpr std::size_t capacity = 64;

  /// Returns whether the batch is full.
  bool count() {
    ends_[++count_] = keys.size();
    return count_ == capacity;
  }

  std::size_t count_ = 0;
  std::array<std::size_t, capacity + 1> ends_{};
  /// Each value is in one of these.
  std::array<Value, capacity> values_;
  std::array<py::object, capacity> objects_;
  /// Of the tuples among `values_` that outlast their record.
  std::array<std::array<Value, max_waiting_items>, capacity> items_;
  std::array<engine::Entry, capacity> entries_;
};

class MergedPairs final : public Stream {
 public:
  MergedPairs(worker::Task& task, ChunkList chunks, py::handle merge)
      : merge_("merge", merge),
        table_(task, Py_None, merge_, chunks.all_keys(&is_exact) ? nullptr : &rules_) {
    engine::read_entries(chunks, entry_layout, [&](std::span<const engine::Entry> batch) {
      table_.combiner.merge(batch);
    });
  }

  py::object next() override {
    if (!advance()) return {};
    py::object key = decoder_.decode(keys_->key(next_id_));
    return new_pair(std::move(key), table_.values.take(next_id_++));
  }

  Value next_value() override {
    runtime::start_record();
    if (!advance()) return runtime::end;
    const Value key = decoder_.decode_value(keys_->key(next_id_));
    return runtime::pair_of(key, table_.values.take_value(next_id_++));
  }

 private:
  bool advance() {
    while (keys_ == nullptr || next_id_ == keys_->size()) {
      keys_ = table_.combiner.next_table();
      runtime::python_has_run();
      next_id_ = 0;
      if (keys_ == nullptr) return false;
    }
    return true;
  }

  StepFunction merge_;
  PythonKeyRules rules_;
  CombiningTable table_;
  const engine::KeyTable* keys_ = nullptr;
  engine::KeyId next_id_ = 0;
  Decoder decoder_;
};

}  // namespace

void PairSink::add_combined(py::handle pairs, py::handle create, py::handle merge_value) {
  const auto emit = [this](std::span<const engine::Entry> entries) { add_encoded(entries); };
  StepFunction merge("combine", merge_value);
  const auto new_table = [&](const engine::KeyRules* rules) {
    auto table = std::make_unique<CombiningTable>(task_->get(), create, merge, rules);
    table->combiner.overflow_into(emit);
    return table;
  };

  KeyEncoder encoder(task_->new_seed());
  std::optional<PythonKeyRules> rules;
  std::unique_ptr<CombiningTable> table = new_table(nullptr);
  PendingPairs pending;
  const auto add_pair = [&](auto key, auto value) {
    if (!encoder.encode(key, pending.keys) && !rules) {
      const auto exact = std::exchange(table, new_table(&rules.emplace()));
      exact->combiner.finish(
          [&](std::span<const engine::Entry> entries) { table->combiner.merge(entries); });
    }
    if (pending.add(value)) pending.fold_into(*table, std::same_as<decltype(value), Value>);
  };
  for_each_pair(Records(pairs), add_pair, &merge);
  pending.fold_into(*table, false);
  table->combiner.finish(emit);
}

py::object merge_entries(const TaskPtr& task, py::handle entries, py::handle merge_combiners) {
  return iterate_wide(task, [input = entries_of(entries), merge = hold(merge_combiners.ptr())](
                                worker::Task& running, bool) {
    return std::make_unique<MergedPairs>(running, ChunkList(input), merge);
  });
}

}  // namespace relight::python
