#include "runtime/quick_operations.hpp"

#include "runtime/attributes.hpp"
#include "runtime/border.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/items.hpp"
#include "runtime/iterators.hpp"
#include "runtime/statements.hpp"

namespace relight::python::runtime {
namespace {

[[gnu::noinline]] Value item_by_text(Site& site, Value container, Value key) noexcept {
  // Records mostly have their keys in the same order.
  const Dict& dict = as<Dict>(container);
  if (site.item.place < dict.size && is_same_string(dict.items[site.item.place].key, key))
    return dict.items[site.item.place].value;
  const Item* const found = find(dict, key);
  if (found == nullptr) return with_operands<get_item>(site, container, key);
  site.item.place = found - dict.items;
  return found->value;
}

Value next_of_any(Value iterator) { return next_or_error(iterator); }

Value truth(Value value) { return boolean(is_true(value)); }

template <bool wants_equal>
Value equality(Value a, Value b) {
  return compare(wants_equal ? Comparison::equal : Comparison::not_equal, a, b);
}

}  // namespace

Value quick_item(Site& site, Value container, Value key) noexcept {
  if (key.is(Kind::integer)) {
    if (is_indexed_in_place(container)) {
      const Value item = item_at_hand(container, key.bits);
      if (item.kind() < Kind::absent) return item;
    }
  } else if (container.is(Kind::dict) && key.is(Kind::text) && !is_boxed(container)) {
    return item_by_text(site, container, key);
  }
  return with_operands<get_item>(site, container, key);
}

Value quick_attribute(Site& site, Value owner) noexcept {
  if (site.item.holds_for(owner)) {
    const std::size_t place = site.item.place;
    if (owner.is(Kind::tuple)) return (&as<Value>(owner))[place];
    const Dict& attributes = as<Dict>(owner);
    if (attributes.boxed == nullptr && place < attributes.size &&
        is_same_string(attributes.items[place].key, site.detail_value)) {
      return attributes.items[place].value;
    }
  }
  return with_operands<load_attribute>(site, owner, none);
}

Value quick_method(Site& site, Value owner) noexcept {
  if (owner.is(Kind::object) && Py_TYPE(object_of(owner)) == site.method_type) return site.method;
  return with_operands<load_method>(site, owner, none);
}

template <bool is_free>
Value quick_variable(Site& site, Value cell) noexcept {
  PyObject* const content = cell.is(Kind::object) ? PyCell_GET(object_of(cell)) : nullptr;
  if (content != nullptr && site.task.content.has_lasting(content)) return site.task.content.get();
  const Value number = content != nullptr ? unbox_number(content) : absent;
  return is_scalar(number) ? number : with_operands<load_variable<is_free>>(site, cell, none);
}
template Value quick_variable<false>(Site&, Value) noexcept;
template Value quick_variable<true>(Site&, Value) noexcept;

[[gnu::flatten]] Value quick_iterate(Site& site, Value iterable) noexcept {
  if (!is_boxed(iterable) && heap::has_room_for(sizeof(Iterator))) {
    if (iterable.is(Kind::iterator)) return iterable;
    if (iterable.is(Kind::range)) return iterate_range(iterable);
    if (is_indexed_in_place(iterable)) return new_iterator({{}, &sequence_iterator, iterable});
  }
  return with_operands<iterate>(site, iterable, none);
}

Value quick_next(Site& site, Value iterator) noexcept {
  if (is_iterator_of(iterator, sequence_iterator) && heap::hot.ticks < heap::hot.next_poll) {
    const Value item = next_at_hand(as<Iterator>(iterator));
    if (!item.is(Kind::declined)) return ++heap::hot.ticks, item;
  }
  return with_operands<next_of_any>(site, iterator, none);
}

Value quick_truth(Site& site, Value value) noexcept {
  if (is_string(value) || value.is(Kind::tuple)) return boolean(value.size() != 0);
  if (value.is(Kind::list) && !is_boxed(value)) return boolean(as<List>(value).size != 0);
  return with_operands<truth>(site, value, none);
}

template <bool wants_equal>
Value quick_equality(Site& site, Value a, Value b) noexcept {
  if (is_string(a) && is_string(b)) return boolean(is_same_string(a, b) == wants_equal);
  return with_operands<equality<wants_equal>>(site, a, b);
}
template Value quick_equality<false>(Site&, Value, Value) noexcept;
template Value quick_equality<true>(Site&, Value, Value) noexcept;

}  // namespace relight::python::runtime
