#include "builtins/table.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/items.hpp"

/// `heapq` on native lists. It compares the same items in the same order as CPython, so a heap has
/// the same layout.
namespace relight::python::runtime {
namespace {

/// A comparison may run the user's code, which may box the list or change it.
class Heap {
 public:
  explicit Heap(Value list) : list_(list), size_(as<List>(list).size) {}

  /// Moves the item at `place` towards `top`, until its parent is not greater.
  void raise(std::int64_t place, std::int64_t top = 0) const {
    for (std::int64_t parent = 0; place > top; place = parent) {
      if (parent = (place - 1) / 2; !is_less(place, parent)) return;
      swap(place, parent);
    }
  }

  /// Moves the item at `top` down to a leaf, past the lesser children, and then back up.
  void sink(std::int64_t top) const {
    std::int64_t place = top;
    for (std::int64_t child = 0; (child = 2 * place + 1) < size_; place = child) {
      if (child + 1 < size_ && !is_less(child, child + 1)) ++child;
      swap(place, child);
    }
    raise(place, top);
  }

 private:
  Value at(std::int64_t place) const {
    return is_boxed(list_) ? ok(get_item(list_, integer(place))) : items_of(list_)[place];
  }

  bool is_less(std::int64_t a, std::int64_t b) const {
    if (const auto order = order_of(at(a), at(b)); order != std::partial_ordering::unordered)
      return order < 0;
    const bool answer = is_true(ok(compare(Comparison::less, at(a), at(b))));
    if (integer_of(length_of_container(settled(list_))) == size_) return answer;
    PyErr_SetString(PyExc_RuntimeError, "list changed size during iteration");
    throw Raised{};
  }

  void swap(std::int64_t a, std::int64_t b) const {
    if (!is_boxed(list_)) return std::swap(items_of(list_)[a], items_of(list_)[b]);
    PyObject** const items = PySequence_Fast_ITEMS(as<List>(list_).boxed);
    std::swap(items[a], items[b]);
  }

  Value list_;
  std::int64_t size_;
};

Value push(Value* a) {
  append(as<List>(a[0]), a[1]);
  Heap(a[0]).raise(as<List>(a[0]).size - 1);
  return none;
}

Value replace_least(Value* a) {
  if (items_of(a[0]).empty()) return declined;
  const Value least = std::exchange(items_of(a[0])[0], a[1]);
  Heap(a[0]).sink(0);
  return least;
}

Value pop_least(Value* a) {
  List& list = as<List>(a[0]);
  if (list.size == 0) return declined;
  Value arguments[] = {a[0], list.items[--list.size]};
  return list.size == 0 ? arguments[1] : replace_least(arguments);
}

Value push_and_pop(Value* a) {
  if (items_of(a[0]).empty()) return a[1];
  const std::partial_ordering order = order_of(items_of(a[0])[0], a[1]);
  return order == std::partial_ordering::unordered ? declined : order < 0 ? replace_least(a) : a[1];
}

Value heapify(Value* a) {
  // CPython goes through a larger list in another order.
  constexpr std::uint32_t max_size_in_order = 2500;
  const Heap heap(a[0]);
  if (as<List>(a[0]).size > max_size_in_order) return declined;
  for (std::int64_t place = as<List>(a[0]).size / 2; place-- > 0;) heap.sink(place);
  return none;
}

}  // namespace

Rows heap_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"heapq.heappush", "heap, any", push},
      {"heapq.heappop", "heap", pop_least},
      {"heapq.heapreplace", "heap, any", replace_least},
      {"heapq.heappushpop", "heap, any", push_and_pop},
      {"heapq.heapify", "heap", heapify},
  };
  return rows;
}

}  // namespace relight::python::runtime
