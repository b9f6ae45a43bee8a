#pragma once

#include "runtime/boxing.hpp"

/// Makes and fills tuples, lists, dicts and sets.
namespace relight::python::runtime {

inline Value new_tuple(std::span<const Value> items) {
  Value* const copy = allocate<Value>(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) copy[i] = items[i];
  return value_at(Kind::tuple, copy, items.size());
}

[[gnu::always_inline]] inline Value pair_of(Value first, Value second) {
  Value* const items = allocate<Value>(2);
  items[0] = first;
  items[1] = second;
  return value_at(Kind::tuple, items, 2);
}

inline Value new_list(std::size_t capacity = 12) {
  // One allocation, with the first items after the struct.
  auto* const list =
      new (heap::allocate(sizeof(List) + capacity * sizeof(Value), heap::holds_values)) List;
  list->items = reinterpret_cast<Value*>(list + 1);
  list->capacity = capacity;
  return value_at(Kind::list, list);
}

Value new_list(std::span<const Value> items);
void reserve(List& list, std::size_t size);

inline void append(List& list, Value item) {
  if (list.size == list.capacity) [[unlikely]]
    reserve(list, list.size + std::size_t{1});
  list.items[list.size++] = item;
}

/// These take a native list or an exact Python one.
void append_to(Value list, Value item);
void extend_list(Value list, Value iterable);

/// The items of an iterable, as a native tuple or list. That is the iterable itself if it is one.
Value gather(Value iterable);
/// The same, as a new list.
Value gather_list(Value iterable);

inline Value new_dict(Kind kind = Kind::dict, ClassIndex type = 0) {
  return value_at(kind, &make(Dict{}), 0, type);
}
void reserve(Dict& dict, std::size_t size);

PyTypeObject* counter_type();
PyTypeObject* default_dict_type();
/// These decline if the worker has met too many classes.
Value new_counter();
Value new_default_dict(Value factory);

/// Whether it is Python's own dict, defaultdict or Counter, which act alike for a key that is
/// there.
inline bool is_plain_python_dict(Value value) {
  if (!value.is(Kind::object) || !PyDict_Check(object_of(value))) return false;
  const PyTypeObject* const type = Py_TYPE(object_of(value));
  return type == &PyDict_Type || type == default_dict_type() || type == counter_type();
}

/// For these, the key must satisfy is_key().
Item* find(const Dict& dict, Value key);
/// The key's item. A new one has an absent value, which the caller must replace.
Item& find_or_add(Dict& dict, Value key);
inline void put(Dict& dict, Value key, Value value) { find_or_add(dict, key).value = value; }
/// Up to this size, searching a dict from its start is quicker than hashing.
inline constexpr std::uint32_t max_unindexed = 16;
/// For a dict that is smaller than that, has room, and surely lacks the key.
inline void add_new_key(Dict& dict, Item item) {
  dict.key_marks = ~std::uint64_t{0};
  dict.items[dict.size++] = item;
}
/// Removes the item, unless that is better left to CPython.
bool remove(Dict& dict, const Item& item);

/// Adds the items of a plain dict, native or Python's, to a native one. Returns false, having done
/// nothing, for any other case.
bool update_dict(Value dict, Value other);

/// `set.add(member)` on a native set or an exact Python one.
Value add_to_set(Value set, Value member);

/// A ResultIterable, which is what groupByKey gives for a key.
Value new_group(Value values);
/// The list in a settled ResultIterable, or else `declined`.
Value values_of_group(Value group);

/// An exact Python dict, as a native one that has been boxed.
inline Value as_boxed_dict(Value dict) {
  const Value native = new_dict();
  as<Dict>(native).boxed = object_of(kept(dict));
  return native;
}

enum class Part : std::uint8_t { keys, values, items };
/// `dict.keys()` and the like, of a native dict.
Value view_of_dict(Value dict, Part part);

}  // namespace relight::python::runtime
