#include "builtins/counters.hpp"

#include "builtins/filling.hpp"
#include "builtins/table.hpp"
#include "runtime/classes.hpp"
#include "runtime/items.hpp"
#include "runtime/operators.hpp"

namespace relight::python::runtime {
namespace {

bool is_counter(Value value) {
  return value.is(Kind::dict) ? as<Dict>(value).missing == Dict::Missing::is_zero
                              : is_object_of(value, *counter_type());
}

/// Whether a Counter takes it for a series of keys, and not for a mapping.
bool has_only_keys(Value iterable) {
  if (iterable.is(Kind::instance)) return type_of(iterable)->tp_as_mapping->mp_subscript == nullptr;
  return !iterable.is(Kind::none) && is_read_item_by_item(iterable);
}

/// A native dict, or a copy of Python's. Null unless its values are small integers.
const Dict* counts_in(Value dict) {
  const Value native = dict.is(Kind::dict) ? dict : new_dict();
  if (!dict.is(Kind::dict) && !update_dict(native, dict)) return nullptr;
  const Dict& counts = as<Dict>(native);
  const auto is_count = [](const Item& item) {
    return item.value.is(Kind::integer) && is_small(item.value);
  };
  return std::ranges::all_of(std::span(counts.items, counts.size), is_count) ? &counts : nullptr;
}

/// The counter may be Python's, or become that at any item.
void add_count(Value counter, Value key, Value more) {
  if (counter = settled(counter); counter.is(Kind::dict)) {
    Value& count = find_or_add(as<Dict>(counter), key).value;
    if (count.is(Kind::absent)) count = integer(0);
    if (const Value sum = quick_sum(count, more); is_scalar(sum)) return void(count = sum);
  }
  ok(store_item(counter, key, ok(apply(Operator::add, ok(get_item(counter, key)), more))));
}

Value count_keys(Value counter, Value keys) {
  return fill(counter, keys, [&](Value key) { add_count(counter, key, integer(1)); });
}

Value counter_of(Value* a) {
  const Value counter = has_only_keys(a[0]) ? new_counter() : declined;
  return counter.is(Kind::declined) ? declined : count_keys(counter, a[0]);
}

Value update_counter(Value* a) {
  if (!is_counter(a[0])) return declined;
  if (has_only_keys(a[1])) return count_keys(a[0], a[1]), none;
  const Dict* const more = counts_in(a[1]);
  if (more == nullptr) return declined;
  const std::span items(more->items, more->size);
  // The sums below have their operands in another order than CPython's, which only a number hides.
  const auto meets_number = [&](const Item& item) {
    return is_number(ok(get_item(a[0], item.key)));
  };
  if (!std::ranges::all_of(items, meets_number)) return declined;
  for (const Item& item : items) add_count(a[0], item.key, item.value);
  return none;
}

}  // namespace

Value add_counters(Value a, Value b) {
  if (!is_counter(a) || !is_counter(b)) return declined;
  const Dict* const left = counts_in(a);
  const Dict* const right = left != nullptr ? counts_in(b) : nullptr;
  const Value sum = right != nullptr ? new_counter() : declined;
  if (sum.is(Kind::declined)) return declined;
  reserve(as<Dict>(sum), left->size + right->size);
  for (const auto& [key, count] : std::span(left->items, left->size)) {
    const Item* const other = find(*right, key);
    const std::int64_t total =
        integer_of(count) + (other != nullptr ? integer_of(other->value) : 0);
    if (total > 0) put(as<Dict>(sum), key, integer(total));
  }
  for (const auto& [key, count] : std::span(right->items, right->size)) {
    if (integer_of(count) > 0 && find(*left, key) == nullptr) put(as<Dict>(sum), key, count);
  }
  add_ticks(left->size + right->size);
  return sum;
}

Rows counter_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"collections.Counter", "iterable?", counter_of},
      {"collections.Counter.update", "Counter, iterable|Counter", update_counter},
  };
  return rows;
}

}  // namespace relight::python::runtime
