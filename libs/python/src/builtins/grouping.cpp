#include "builtins/table.hpp"
#include "runtime/calls.hpp"
#include "runtime/compare.hpp"
#include "runtime/iterators.hpp"

/// `itertools.groupby`.
namespace relight::python::runtime {
namespace {

/// `source` is the iterator and `extra` the key's function. `index` counts the groups.
struct GroupBy : Iterator {
  Value group_key = absent;
  /// The item that has been read and not yet given, and its key.
  Value item = absent;
  Value key = absent;
  /// Once it is boxed: Python's iterator over the present group, and a list of the keys and items
  /// that Python takes before the rest of `source`.
  Value boxed_group = none;
  Value handed_over = none;
};

/// Returns false at the end.
bool read_ahead(GroupBy& self) {
  const Value item = next_item(self.source);
  if (item.is(Kind::end)) return false;
  const Value key = self.extra.is(Kind::none) ? item : invoke(self.extra, item);
  if (key.is(Kind::error) && PyErr_ExceptionMatches(PyExc_StopIteration) != 0)
    return PyErr_Clear(), false;
  self.key = ok(key);
  self.item = item;
  // The source or the key's function may just have boxed it.
  if (self.boxed != nullptr) append_to(self.handed_over, pair_of(key, item));
  return true;
}

bool is_in_group(const GroupBy& self) { return are_equal_items(self.group_key, self.key); }

/// `source` is the GroupBy, and `index` the number of this group. A later group ends it.
constexpr IteratorType group_iterator{
    [](Iterator& self) {
      auto& all = as<GroupBy>(self.source);
      if (self.index != all.index) return end;
      if (all.boxed == nullptr && all.item.is(Kind::absent) && !read_ahead(all)) return end;
      if (all.boxed != nullptr) return next_of_python(object_of(all.boxed_group));
      return is_in_group(all) ? std::exchange(all.item, absent) : end;
    },
    [](Iterator& self) {
      static constinit Import ended(fallbacks_module, "ended_group");
      const auto& all = as<GroupBy>(self.source);
      if (self.index != all.index) return python::call(ended.get());
      box(self.source);
      return box(all.boxed_group);
    }};

constexpr IteratorType group_by_iterator{
    [](Iterator& iterator) {
      auto& self = static_cast<GroupBy&>(iterator);
      ++self.index;
      while (self.item.is(Kind::absent) ||
             (!self.group_key.is(Kind::absent) && is_in_group(self))) {
        self.item = absent;
        if (!read_ahead(self)) return end;
        if (self.boxed != nullptr) return next_of_python(self.boxed);
      }
      self.group_key = self.key;
      const Value all = value_at(Kind::iterator, &self);
      return pair_of(self.key, new_iterator({{}, &group_iterator, all, none, self.index}));
    },
    [](Iterator& iterator) {
      static constinit Import resumed(fallbacks_module, "resumed_groups");
      auto& self = static_cast<GroupBy&>(iterator);
      const py::object rest = box(self.source);
      const py::object key = box(self.extra);
      if (self.boxed != nullptr) return hold(self.boxed);  // Those have led back to it.
      const Value read = self.handed_over = new_list();
      if (!self.group_key.is(Kind::absent)) append_to(read, pair_of(self.group_key, none));
      if (!self.item.is(Kind::absent)) append_to(read, pair_of(self.key, self.item));
      const py::object both = python::call(resumed.get(), rest, key, box(read),
                                           box(boolean(!self.group_key.is(Kind::absent))));
      self.boxed_group = unbox(PyTuple_GET_ITEM(both.ptr(), 1));
      return hold(PyTuple_GET_ITEM(both.ptr(), 0));
    }};

}  // namespace

Rows grouping_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"itertools.groupby", "iterable, key=function|None?",
       [](Value* a) {
         const Iterator start{
             {}, &group_by_iterator, ok(iterate(a[0])), is_unset(a[1]) ? none : a[1]};
         return value_at(Kind::iterator, &make(GroupBy{start}));
       }},
  };
  return rows;
}

}  // namespace relight::python::runtime
