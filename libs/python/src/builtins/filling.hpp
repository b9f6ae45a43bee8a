#pragma once

#include "runtime/compare.hpp"
#include "runtime/fallback.hpp"
#include "runtime/iterators.hpp"
#include "stream.hpp"

/// Fills a set or a Counter from an iterable.
namespace relight::python::runtime {

/// For a loop that has met `item`, which only CPython can hash: has `container.update()` go on.
inline Value update_in_python(Value container, Value item, Value iterator) {
  static constinit Import update(fallbacks_module, "update");
  ok(call_fallback(update.get(), {container, chain_of(new_tuple({&item, 1}), iterator)}));
  return container;
}

/// Calls `add` with each item, until one is no key.
template <class Add>
Value fill(Value container, Value iterable, Add add) {
  if (iterable.is(Kind::absent)) return container;
  const Value iterator = ok(iterate(iterable));
  for (Value item; !(item = next_item(iterator)).is(Kind::end);) {
    if (!is_key(item)) return update_in_python(container, item, iterator);
    add(item);
  }
  return container;
}

/// CPython sizes a set ahead for a set or a dict, which changes its order.
inline bool is_read_item_by_item(Value iterable) {
  if (iterable.is(Kind::object))
    return is_python_sequence(iterable) || PyGen_CheckExact(object_of(iterable)) ||
           stream_of(object_of(iterable)) != nullptr;
  return !iterable.is(Kind::set) && !iterable.is(Kind::dict) && !iterable.is(Kind::translation);
}

}  // namespace relight::python::runtime
