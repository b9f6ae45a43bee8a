#include <algorithm>
#include <numeric>

#include <boost/sort/pdqsort/pdqsort.hpp>
#include <pybind11/pybind11.h>

#include "builtins/table.hpp"
#include "relight/engine/order.hpp"
#include "runtime/boxing.hpp"
#include "runtime/calls.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/items.hpp"
#include "runtime/iterators.hpp"

namespace relight::python::runtime {
namespace {

/// What orders most keys without a look at them, and the place of a key.
struct Ranked {
  std::uint64_t prefix;
  std::uint64_t place;

  bool operator<(const Ranked& other) const {
    return (static_cast<int>(prefix < other.prefix) | (static_cast<int>(prefix == other.prefix) &
                                                       static_cast<int>(place < other.place))) != 0;
  }
};

/// The first number or string of a key, and how deep in tuples it is.
std::pair<Value, int> lead_of(Value key) {
  int depth = 0;
  for (; key.is(Kind::tuple) && key.size() > 0 && depth < max_leaf_depth; ++depth)
    key = items_of(key)[0];
  return {key, depth};
}

/// Gives each key its place, and a prefix if their leads compare. Returns whether keys with equal
/// prefixes are equal.
bool find_prefixes(std::span<const Value> keys, std::span<Ranked> ranked, bool descending) {
  const auto [first, first_depth] = lead_of(keys[0]);
  bool is_whole = is_number(first) && first_depth == 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto [lead, depth] = lead_of(keys[i]);
    engine::Prefix prefix(0);
    if (depth == first_depth && is_number(lead) && is_number(first)) {
      prefix.add(real_of(lead));
      is_whole &= std::abs(real_of(lead)) < 0x1p53;
    } else if (depth == first_depth && is_string(lead) && lead.kind() == first.kind()) {
      prefix.add(bytes_of(lead));
    } else {
      for (std::size_t place = 0; place < keys.size(); ++place) ranked[place] = {0, place};
      return false;
    }
    ranked[i] = {descending ? ~prefix.bits() : prefix.bits(), i};
  }
  return is_whole;
}

/// The keys in stable order, or nothing if two of them can be compared only by CPython. If none of
/// the comparisons here is such, none of CPython's would be, since all neighbours have been
/// compared.
std::optional<std::span<Ranked>> rank(std::span<const Value> keys, bool descending) {
  struct Unordered {};
  const std::span ranked(allocate<Ranked>(keys.size()), keys.size());
  if (keys.empty()) return ranked;
  const bool is_whole = find_prefixes(keys, ranked, descending);
  boost::sort::pdqsort_branchless(ranked.begin(), ranked.end());
  const auto is_before = [&](const Ranked& a, const Ranked& b) {
    const std::partial_ordering order = order_of(keys[a.place], keys[b.place]);
    if (order == std::partial_ordering::unordered) throw Unordered{};
    return order == 0 ? a.place < b.place : (order < 0) != descending;
  };
  try {
    for (auto run = ranked.begin(); !is_whole && run != ranked.end();) {
      const auto differs = [&](const Ranked& each) { return each.prefix != run->prefix; };
      const auto rest = std::find_if(run + 1, ranked.end(), differs);
      if (rest - run > 1) std::sort(run, rest, is_before);
      run = rest;
    }
  } catch (const Unordered&) {
    return {};
  }
  return ranked;
}

Value keys_of(Value items, Value key) {
  if (is_unset(key)) return items;
  const Value keys = new_list(items_of(items).size());
  for (const Value item : items_of(items)) append(as<List>(keys), ok(invoke(key, item)));
  return keys;
}

/// A new list's items in the order of their keys, which are a native list too.
Value arrange(Value items, Value keys, bool descending) {
  static constinit Import in_python(fallbacks_module, "order_of");
  const std::span unsorted = items_of(items);
  const Value sorted = new_list(unsorted.size());
  if (const auto ranked = rank(items_of(keys), descending)) {
    for (const Ranked& each : *ranked) append(as<List>(sorted), unsorted[each.place]);
    return sorted;
  }
  for_each(ok(call_fallback(in_python.get(), {new_tuple(items_of(keys)), boolean(descending)})),
           [&](Value place) { append(as<List>(sorted), unsorted[place.bits]); });
  return sorted;
}

Value sorted_list(Value* a) {
  if (a[0].is(Kind::set) && is_unset(a[1])) {  // Its own order cannot show.
    const Value members = new_list(as<Dict>(a[0]).size);
    for (const Item& item : std::span(as<Dict>(a[0]).items, as<Dict>(a[0]).size))
      append(as<List>(members), item.key);
    if (rank(items_of(members), false)) return arrange(members, members, a[2].bits != 0);
  }
  const Value items = gather_list(a[0]);
  return arrange(items, keys_of(items, a[1]), a[2].bits != 0);
}

/// CPython empties a list while it sorts, and leaves it partly sorted after an error.
Value sort_in_place(Value* a) {
  static constinit Import in_python(fallbacks_module, "sort_with_keys");
  if (!a[0].is(Kind::list)) return declined;
  List& list = as<List>(a[0]);
  const Value items = new_list(items_of(a[0]));
  const auto put_back = [&](Value from) {
    if (list.boxed != nullptr)
      return checked(PyList_SetSlice(list.boxed, 0, PY_SSIZE_T_MAX, box(from).ptr())), void();
    list.size = 0;
    extend_list(a[0], from);
  };
  list.size = 0;
  try {
    const Value keys = keys_of(items, a[1]);
    const bool was_changed = length_of_container(settled(a[0])).bits != 0;
    if (const auto ranked = was_changed ? std::nullopt : rank(items_of(keys), a[2].bits != 0)) {
      const Value sorted = new_list(ranked->size());
      for (const Ranked& each : *ranked) append(as<List>(sorted), items_of(items)[each.place]);
      return put_back(sorted), none;
    }
    const Value all_keys = new_tuple(items_of(keys));
    put_back(items);
    return call_fallback(in_python.get(),
                         {a[0], all_keys, boolean(a[2].bits != 0), boolean(was_changed)});
  } catch (const Raised&) {
    const py::object exception = take_exception();
    put_back(items);
    return restore_exception(exception);
  }
}

Value most_common(Value* a) {
  if (!a[0].is(Kind::dict) || as<Dict>(a[0]).missing != Dict::Missing::is_zero ||
      integer_of(a[1]) < 0) {
    return declined;
  }
  const Value items = gather_list(view_of_dict(a[0], Part::items));
  const Value counts = gather_list(view_of_dict(a[0], Part::values));
  if (!std::ranges::all_of(items_of(counts), is_number)) return declined;
  return get_slice(arrange(items, counts, true), none, is_unset(a[1]) ? none : a[1], none);
}

template <bool to_right>
Value bisect(Value* a) {
  std::int64_t low = 0;
  for (std::int64_t high = integer_of(length_of_container(a[0])); low < high;) {
    const std::int64_t middle = (low + high) / 2;
    const Value item = ok(get_item(a[0], integer(middle)));
    const Value is_less =
        to_right ? compare(Comparison::less, a[1], item) : compare(Comparison::less, item, a[1]);
    if (is_true(ok(is_less)) == to_right) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return integer(low);
}

}  // namespace

Rows sorting_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"sorted", "iterable, *, key=function|None?, reverse=bool?", sorted_list},
      {"list.sort", "list, *, key=function|None?, reverse=bool?", sort_in_place},
      {"collections.Counter.most_common", "Counter, n=count|None?", most_common},
      {"bisect.bisect_left", "list|tuple, any", bisect<false>},
      {"bisect.bisect_right", "list|tuple, any", bisect<true>},
  };
  return rows;
}

}  // namespace relight::python::runtime
