#include "runtime/iterators.hpp"

#include <pybind11/pybind11.h>

#include "builtins/table.hpp"
#include "runtime/boxing.hpp"
#include "runtime/calls.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/functions.hpp"
#include "runtime/items.hpp"
#include "runtime/text.hpp"
#include "stream.hpp"

namespace relight::python::runtime {
namespace {

py::object make_in_python(PyTypeObject& type, Value arguments) {
  return own(PyObject_CallObject(reinterpret_cast<PyObject*>(&type), box(arguments).ptr()));
}

/// Python's iterator over a sequence, moved to a place.
py::object placed(py::object iterator, std::int64_t index) {
  if (index == exhausted) return advanced(iterator, index);
  iterator.attr("__setstate__")(index);
  return iterator;
}

py::object box_sequence_iterator(Iterator& self) {
  return placed(py::iter(box(self.source)), self.index);
}

Value finish(Iterator& self) {
  self.index = exhausted;
  return end;
}

bool is_any_sequence(Value value) { return is_sequence(value) || is_python_sequence(value); }

/// `index` counts characters, and `stop` bytes.
constexpr IteratorType string_iterator{
    [](Iterator& self) {
      const std::string_view rest = bytes_of(self.source).substr(self.stop);
      if (rest.empty()) return finish(self);
      const std::size_t size = is_wide(self.source) ? size_of_character(rest[0]) : 1;
      self.stop += static_cast<std::int64_t>(size);
      ++self.index;
      if (self.source.is(Kind::bytes)) return integer(static_cast<std::uint8_t>(rest[0]));
      return substring(self.source, rest.substr(0, size));
    },
    box_sequence_iterator};

/// `index` is the next item's place, plus one.
constexpr IteratorType reversed_iterator{
    [](Iterator& self) {
      const Value size = length_of_container(settled(self.source));
      if (self.index == 0 || self.index > integer_of(size)) return finish(self);
      return get_item(self.source, integer(--self.index));
    },
    [](Iterator& self) {
      return placed(make_in_python(PyReversed_Type, new_tuple({&self.source, 1})),
                    self.index == exhausted ? -1 : self.index - 1);
    }};

std::int64_t size_of_dict(const Dict& dict) {
  return dict.boxed != nullptr ? PyDict_GET_SIZE(dict.boxed) : dict.size;
}

bool has_changed_size(const Iterator& self) {
  return self.stop != size_of_dict(as<Dict>(self.source));
}

/// Goes on by place, as CPython does, which shows if keys have been replaced meanwhile.
Value next_of_boxed_dict(Iterator& self, PyObject* dict) {
  Py_ssize_t place = self.index + integer_of(self.extra);
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  if (PyDict_Next(dict, &place, &key, &value) == 0) return finish(self);
  if (self.index == self.stop) {
    finish(self);
    PyErr_SetString(PyExc_RuntimeError, "dictionary keys changed during iteration");
    return error;
  }
  self.extra = integer(place - ++self.index);
  if (Part(self.step) == Part::items) return pair_of(unbox_shared(key), unbox_shared(value));
  return unbox_shared(Part(self.step) == Part::keys ? key : value);
}

/// `stop` is the size that the dict had at the start, and `step` the Part. `extra` counts the gaps
/// that it has passed in a boxed dict.
constexpr IteratorType dict_iterator{
    [](Iterator& self) {
      if (self.index == exhausted) return end;
      const Dict& dict = as<Dict>(self.source);
      if (has_changed_size(self)) {
        self.stop = -1;
        PyErr_SetString(PyExc_RuntimeError, "dictionary changed size during iteration");
        return error;
      }
      if (dict.boxed != nullptr) return next_of_boxed_dict(self, dict.boxed);
      if (self.index == dict.size) return finish(self);
      const auto [key, value] = dict.items[self.index++];
      return Part(self.step) == Part::keys     ? key
             : Part(self.step) == Part::values ? value
                                               : pair_of(key, value);
    },
    [](Iterator& self) {
      if (self.index == exhausted || !has_changed_size(self))
        return advanced(py::iter(box(view_of_dict(self.source, Part(self.step)))), self.index);
      // Python's iterator raises the error once it has seen a dict change.
      const Value other = new_dict();
      py::object spoiled = py::iter(box(view_of_dict(other, Part(self.step))));
      ok(store_item(other, none, none));
      return spoiled;
    }};

Value iterate_dict(Value dict, Part part) {
  as<Dict>(dict).was_iterated = true;
  return new_iterator(
      {{}, &dict_iterator, dict, none, 0, size_of_dict(as<Dict>(dict)), static_cast<int>(part)});
}

bool is_python_collection(PyObject* held) {
  return PyDict_CheckExact(held) || PyAnySet_CheckExact(held) || PyRange_Check(held) ||
         PyDictViewSet_Check(held) || PyDictValues_Check(held);
}

bool is_collection_iterator(const PyTypeObject* type) {
  return type == &PySetIter_Type || type == &PyDictIterKey_Type || type == &PyDictIterItem_Type ||
         type == &PyDictIterValue_Type || type == &PyListIter_Type || type == &PyTupleIter_Type ||
         type == &PyRangeIter_Type;
}

/// A StopIteration from the function of `map` or `filter` ends whatever reads them.
Value ended_by_stop(Value result) {
  if (!result.is(Kind::error) || PyErr_ExceptionMatches(PyExc_StopIteration) == 0) return result;
  PyErr_Clear();
  return end;
}

/// The next item of each of a tuple of iterators, as a tuple.
Value next_of_each(Value iterators) {
  Value* const items = allocate<Value>(iterators.size());
  for (std::size_t i = 0; i < iterators.size(); ++i) {
    const Value item = next_or_error(items_of(iterators)[i]);
    if (item.kind() >= Kind::end) return item;
    items[i] = item;
  }
  return value_at(Kind::tuple, items, iterators.size());
}

Value iterate_each(Value iterables) {
  const Value iterators = new_tuple(items_of(iterables));
  for (Value& each : items_of(iterators)) each = ok(iterate(each));
  return iterators;
}

constexpr IteratorType zip_iterator{
    [](Iterator& self) { return next_of_each(self.source); },
    [](Iterator& self) { return make_in_python(PyZip_Type, self.source); }};

/// As item_or_end(), but it makes no call, and declines where that would take one.
[[gnu::always_inline]] inline Value item_at_hand(Value sequence, std::int64_t index) {
  if (sequence.is(Kind::object)) {
    PyObject* const held = object_of(sequence);
    return index < Py_SIZE(held) ? unbox_real(PySequence_Fast_GET_ITEM(held, index)) : declined;
  }
  if (sequence.is(Kind::list) && as<List>(sequence).boxed != nullptr) return declined;
  return index < std::ssize(items_of(sequence)) ? items_of(sequence)[index] : declined;
}

[[gnu::noinline]] Value next_pair(Iterator& self) {
  const Value first = item_or_end(self.source, self.index);
  const Value second = item_or_end(self.extra, self.index);
  if (first.is(Kind::end) || second.is(Kind::end)) return finish(self);
  ++self.index;
  return pair_of(first, second);
}

/// `zip` of the two sequences `source` and `extra`, which needs no iterators of theirs.
constexpr IteratorType pairs_iterator{
    [](Iterator& self) {
      const Value first = item_at_hand(self.source, self.index);
      if (first.is(Kind::declined)) return next_pair(self);
      const Value second = item_at_hand(self.extra, self.index);
      if (second.is(Kind::declined) || !heap::has_room_for(2 * sizeof(Value)))
        return next_pair(self);
      ++self.index;
      return pair_of(first, second);
    },
    [](Iterator& self) {
      const auto rest_of = [&](Value each) { return placed(py::iter(box(each)), self.index); };
      return python::call(reinterpret_cast<PyObject*>(&PyZip_Type), rest_of(self.source),
                          rest_of(self.extra));
    }};

Value new_zip(Value* a) {
  const std::span iterables = items_of(a[0]);
  if (iterables.empty() || a[1].bits != 0) return declined;
  if (iterables.size() == 2 && is_any_sequence(iterables[0]) && is_any_sequence(iterables[1]))
    return new_iterator({{}, &pairs_iterator, iterables[0], iterables[1]});
  return new_iterator({{}, &zip_iterator, iterate_each(a[0])});
}

template <std::uint32_t count>
Value map_next_of(const Iterator& self) {
  Value items[count];
  for (std::uint32_t i = 0; i < count; ++i) {
    if ((items[i] = next_or_error(items_of(self.source)[i])).kind() >= Kind::end) return items[i];
  }
  if (self.step == 0) return call_with(self.extra, {items, count});
  const Value result = call_builtin<count>(*reinterpret_cast<const Builtin*>(self.step), items);
  return result.is(Kind::declined) ? call_after_all(self.extra, {items, count}) : result;
}

/// `extra` is the function, and `step` its Builtin if it is one.
constexpr IteratorType map_iterator{
    [](Iterator& self) {
      if (self.source.size() == 1) return ended_by_stop(map_next_of<1>(self));
      if (self.source.size() == 2) return ended_by_stop(map_next_of<2>(self));
      const Value items = next_of_each(self.source);
      if (!items.is(Kind::tuple)) return items;
      return ended_by_stop(call_with(self.extra, {items_of(items).data(), items.size()}));
    },
    [](Iterator& self) {
      const Value arguments = new_list({&self.extra, 1});
      extend_list(arguments, self.source);
      return make_in_python(PyMap_Type, new_tuple(items_of(arguments)));
    }};

constexpr IteratorType filter_iterator{
    [](Iterator& self) {
      for (;;) {
        const Value item = next_item(self.source);
        if (item.is(Kind::end)) return end;
        const Value test =
            self.extra.is(Kind::none) ? item : ended_by_stop(invoke(self.extra, item));
        if (test.kind() >= Kind::end) return test;
        if (is_true(test)) return item;
      }
    },
    [](Iterator& self) { return make_in_python(PyFilter_Type, pair_of(self.extra, self.source)); }};

constexpr IteratorType enumerate_iterator{
    [](Iterator& self) {
      const std::int64_t index = self.index++;  // Its source may box it.
      try {
        const Value item = next_item(self.source);
        if (!item.is(Kind::end)) return pair_of(integer(index), item);
      } catch (...) {
        --self.index;
        throw;
      }
      --self.index;
      return end;
    },
    [](Iterator& self) {
      return make_in_python(PyEnum_Type, pair_of(self.source, integer(self.index)));
    }};

bool is_small(Value number) {
  return -(1LL << 61) < integer_of(number) && integer_of(number) < 1LL << 61;
}

Value new_range(Value* a) {
  const bool has_start = !a[1].is(Kind::absent);
  const Deferred range{
      {},
      [](const Deferred& self) { return make_in_python(PyRange_Type, new_tuple(self.parts)); },
      {has_start ? a[0] : integer(0), a[has_start ? 1 : 0],
       a[2].is(Kind::absent) ? integer(1) : a[2]}};
  if (range.parts[2].bits == 0 || !std::ranges::all_of(range.parts, is_small)) return declined;
  return value_at(Kind::range, &make(range));
}

Value next_or_default(Value* a) {
  if (!a[0].is(Kind::iterator) && !(a[0].is(Kind::object) && stream_of(object_of(a[0])) != nullptr))
    return declined;
  const Value item = next_or_error(a[0]);
  if (!item.is(Kind::end)) return item;
  if (!a[1].is(Kind::absent)) return a[1];
  PyErr_SetNone(PyExc_StopIteration);
  return error;
}

}  // namespace

const IteratorType python_iterator{[](Iterator& self) { return next_of_python(self.boxed); },
                                   nullptr};

const IteratorType sequence_iterator{[](Iterator& self) {
                                       const Value item = item_or_end(self.source, self.index);
                                       return item.is(Kind::end) ? finish(self)
                                                                 : (++self.index, item);
                                     },
                                     box_sequence_iterator};

/// The bounds of a range are small enough for these sums.
const IteratorType range_iterator{
    [](Iterator& self) {
      if (self.step > 0 ? self.index >= self.stop : self.index <= self.stop) return end;
      return integer(std::exchange(self.index, self.index + self.step));
    },
    [](Iterator& self) -> py::object {
      const Value bounds[] = {integer(self.index), integer(self.stop), integer(self.step)};
      return py::iter(make_in_python(PyRange_Type, new_tuple(bounds)));
    }};

Value iterate(Value iterable) {
  static constinit Import in_python("builtins", "iter");
  const auto over = [&](const IteratorType& type) { return new_iterator({{}, &type, iterable}); };
  switch (iterable = settled(iterable); iterable.kind()) {
    case Kind::iterator:
      return iterable;
    case Kind::tuple:
    case Kind::list:
      return over(sequence_iterator);
    case Kind::text:
    case Kind::bytes:
      return over(string_iterator);
    case Kind::dict:
      return iterate_dict(iterable, Part::keys);
    case Kind::view:
      if (const Value* parts = as<Deferred>(iterable).parts;
          settled(parts[0]).is(Kind::dict) || class_index(parts[0]) == 0) {
        return iterate_dict(parts[0], static_cast<Part>(parts[1].bits));
      }
      break;
    case Kind::range: {
      const Value* const bounds = as<Deferred>(iterable).parts;
      return new_iterator({{},
                           &range_iterator,
                           none,
                           none,
                           integer_of(bounds[0]),
                           integer_of(bounds[1]),
                           integer_of(bounds[2])});
    }
    case Kind::instance: {
      if (const Value values = values_of_group(iterable); values.is(Kind::list))
        return iterate(values);
      const Value made = call_special_method(iterable, Special::iter);
      if (made.is(Kind::declined)) break;
      if (ok(made).is(Kind::iterator) || PyIter_Check(box(made).ptr()) != 0) return settled(made);
      PyErr_Format(PyExc_TypeError, "iter() returned non-iterator of type '%.100s'",
                   Py_TYPE(box(made).ptr())->tp_name);
      return error;
    }
    default:
      break;
  }
  if (is_python_sequence(iterable)) return over(sequence_iterator);
  if (is_object_of(iterable, PyDict_Type)) return iterate_dict(as_boxed_dict(iterable), Part::keys);
  if (iterable.is(Kind::object) && stream_of(object_of(iterable)) != nullptr) return iterable;
  if (iterable.is(Kind::set) ||
      (iterable.is(Kind::object) && is_python_collection(object_of(iterable)))) {
    return unbox_result(PyObject_GetIter(box(iterable).ptr()));
  }
  return operate_in_python(in_python, {iterable});
}

bool is_iterable(Value value) {
  if (value.is(Kind::object)) {
    return is_python_sequence(value) || is_python_collection(object_of(value)) ||
           stream_of(object_of(value)) != nullptr;
  }
  return (value.kind() >= Kind::text && value.kind() <= Kind::set) || value.is(Kind::iterator) ||
         value.is(Kind::range) || value.is(Kind::view);
}

Value next_of_python(PyObject* iterator) {
  if (is_collection_iterator(Py_TYPE(iterator))) {
    PyObject* const item = Py_TYPE(iterator)->tp_iternext(iterator);
    return item != nullptr ? unbox(own(item)) : PyErr_Occurred() != nullptr ? error : end;
  }
  Site* const site = fallbacks.site;
  if (Stream* const records = on_task_thread() ? stream_of(iterator) : nullptr) {
    const Pin pin;
    const Value record = records->next_value();
    fallbacks.site = site;
    return record;
  }
  PyObject* const item = PyIter_Next(iterator);
  python_has_run();
  fallbacks.last = fallbacks.site = site;
  ++fallbacks.cost;
  return item != nullptr ? unbox_item(item) : PyErr_Occurred() != nullptr ? error : end;
}

Value take_rest_of_sequence(Value iterator) {
  if (!iterator.is(Kind::iterator)) return declined;
  Iterator& self = as<Iterator>(iterator);
  const bool is_native = self.type == &sequence_iterator && is_sequence(settled(self.source));
  if (!is_native || self.index > std::ssize(items_of(self.source))) return declined;
  return new_list(items_of(self.source).subspan(std::exchange(self.index, exhausted)));
}

py::object advanced(py::handle iterator, std::int64_t taken) {
  static constinit Import advance(fallbacks_module, "advanced");
  return python::call(advance.get(), iterator, py::int_(taken));
}

Rows iterator_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"iter", "iterable", [](Value* a) { return iterate(a[0]); }},
      {"next", "iterator, any?", next_or_default},
      {"range", "count, count?, count?", new_range},
      {"enumerate", "iterable, start=int?",
       [](Value* a) {
         if (!is_small(a[1])) return declined;
         return new_iterator({{}, &enumerate_iterator, ok(iterate(a[0])), none, integer_of(a[1])});
       }},
      {"zip", "iterable..., *, strict=bool?", new_zip},
      {"map", "function, iterable...",
       [](Value* a) {
         if (a[1].size() == 0) return declined;
         const auto builtin = reinterpret_cast<std::intptr_t>(unbound_builtin(a[0]));
         return new_iterator({{}, &map_iterator, iterate_each(a[1]), a[0], 0, 0, builtin});
       }},
      {"filter", "function|None, iterable",
       [](Value* a) { return new_iterator({{}, &filter_iterator, ok(iterate(a[1])), a[0]}); }},
      {"reversed", "list|tuple",
       [](Value* a) {
         return new_iterator(
             {{}, &reversed_iterator, a[0], none, integer_of(length_of_container(a[0]))});
       }},
  };
  return rows;
}

}  // namespace relight::python::runtime
