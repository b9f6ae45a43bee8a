#pragma once

#include "runtime/lasting.hpp"

/// Iteration. An iterator is a Value of that kind, or else a Python iterator as an object.
namespace relight::python::runtime {

/// The type of an Iterator that has been boxed.
extern const IteratorType python_iterator;
/// Those over a tuple or a list, and over a range. Machine code steps them itself, unless the tuple
/// or the list is Python's.
extern const IteratorType sequence_iterator;
extern const IteratorType range_iterator;

[[gnu::always_inline]] inline Value new_iterator(const Iterator& initial) {
  return value_at(Kind::iterator, &make(initial));
}

/// `iter(iterable)`.
Value iterate(Value iterable);
/// Whether iterate() is sure not to raise a TypeError for a settled value.
bool is_iterable(Value value);

Value next_of_python(PyObject* iterator);

/// Of a tuple or a list, native or Python's. Past the last it gives `end`.
[[gnu::always_inline]] inline Value item_or_end(Value sequence, std::int64_t index) {
  if (sequence.is(Kind::tuple)) return index < sequence.size() ? items_of(sequence)[index] : end;
  PyObject* const held = sequence.is(Kind::list) ? as<List>(sequence).boxed : object_of(sequence);
  if (held == nullptr) return index < as<List>(sequence).size ? items_of(sequence)[index] : end;
  return index < Py_SIZE(held) ? unbox_shared(PySequence_Fast_GET_ITEM(held, index)) : end;
}

/// The next item, if the iterator is within a native tuple or list. Otherwise it declines.
inline Value next_of_sequence(Iterator& self) {
  if (self.type != &sequence_iterator) return declined;
  const bool is_native = self.source.is(Kind::tuple) ||
                         (self.source.is(Kind::list) && as<List>(self.source).boxed == nullptr);
  if (!is_native || self.index >= std::ssize(items_of(self.source))) return declined;
  return items_of(self.source)[self.index++];
}

/// An item, `end` or `error`.
inline Value next_or_error(Value iterator) {
  tick();
  if (!iterator.is(Kind::iterator)) [[unlikely]]
    return next_of_python(object_of(iterator));
  Iterator& self = as<Iterator>(iterator);
  const Value item = next_of_sequence(self);
  return item.is(Kind::declined) ? self.type->next(self) : item;
}
inline Value next_item(Value iterator) { return ok(next_or_error(iterator)); }

template <class Visit>
void for_each(Value iterable, Visit visit) {
  const Value iterator = ok(iterate(iterable));
  for (Value item; !(item = next_item(iterator)).is(Kind::end);) visit(item);
}

/// Uses up an iterator over a native tuple or list, and gives what was left as a new list. Declines
/// any other.
Value take_rest_of_sequence(Value iterator);

/// An iterator over the items of `first`, and then over what is left of the iterator `rest`.
Value chain_of(Value first, Value rest);

/// A Python iterator of which `taken` items have been taken.
py::object advanced(py::handle iterator, std::int64_t taken);

/// An `index` that marks the end for good.
inline constexpr std::int64_t exhausted = std::numeric_limits<std::int64_t>::max();

}  // namespace relight::python::runtime
