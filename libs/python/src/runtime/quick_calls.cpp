#include "runtime/quick_calls.hpp"

#include "builtins/numbers.hpp"
#include "builtins/table.hpp"
#include "runtime/call_sites.hpp"
#include "runtime/iterators.hpp"

namespace relight::python::runtime {
namespace {

// These take the arguments as the site has them, unsettled, and neither throw nor allocate blocks.

Value quick_length(const Value* a) {
  if (a[0].is(Kind::list) && !is_boxed(a[0])) return integer(as<List>(a[0]).size);
  if (is_python_sequence(a[0])) return integer(Py_SIZE(object_of(a[0])));
  const bool has_size = a[0].is(Kind::tuple) || (is_string(a[0]) && !is_wide(a[0]));
  return has_size && class_index(a[0]) == 0 ? integer(a[0].size()) : declined;
}

/// `min` or `max` of numbers of one kind.
template <int count, class IsBetter>
Value quick_extreme(const Value* a) {
  Value best = a[0];
  for (int i = 1; i < count; ++i) {
    if (a[i].head != best.head || !is_number(best)) return declined;
    const bool is_better = best.is(Kind::real) ? IsBetter()(real_of(a[i]), real_of(best))
                                               : IsBetter()(integer_of(a[i]), integer_of(best));
    best.bits = is_better ? a[i].bits : best.bits;
  }
  return best;
}

Value quick_magnitude(const Value* a) {
  if (a[0].is(Kind::real)) return real(std::abs(real_of(a[0])));
  const bool fits = a[0].is(Kind::integer) && a[0].bits != std::uint64_t{1} << 63;
  return fits ? integer(std::abs(integer_of(a[0]))) : declined;
}

template <double (*function)(double)>
Value quick_libm(const Value* a) {
  return a[0].is(Kind::real) ? finite(function(real_of(a[0]))) : declined;
}

template <Value (*parse)(Value)>
Value quick_number(const Value* a) {
  return a[0].is(Kind::text) ? parse(a[0]) : declined;
}

Value quick_append(const Value* a) {
  if (!a[0].is(Kind::list)) return declined;
  List& list = as<List>(a[0]);
  if (list.boxed != nullptr || list.size == list.capacity) return declined;
  list.items[list.size++] = a[1];
  return none;
}

template <int count>
Value quick_range(const Value* a) {
  const Value start = count == 1 ? integer(0) : a[0];
  if (!start.is(Kind::integer) || !a[count - 1].is(Kind::integer) ||
      !heap::has_room_for(sizeof(Deferred))) {
    return declined;
  }
  return new_range(start, a[count - 1], integer(1));
}

template <Value (*body)(const Value*)>
[[gnu::flatten]] Value quickly(Site& site, Value callee, Value* given) noexcept {
  const KnownCall& known = site.task.call;
  if (!known.is_for(callee)) [[unlikely]]
    return call_at(site, callee, given);
  const Value result = body(given + !known.has_self);
  if (result.is(Kind::declined)) [[unlikely]]
    return known.otherwise(site, known.callee, given);
  ++heap::hot.ticks;
  return result;
}

struct QuickCall {
  std::string_view name;
  std::uint32_t count;
  Run run;
};

constexpr QuickCall quick_calls[] = {
    {"len", 1, quickly<quick_length>},
    {"min", 2, quickly<quick_extreme<2, std::less<>>>},
    {"min", 3, quickly<quick_extreme<3, std::less<>>>},
    {"max", 2, quickly<quick_extreme<2, std::greater<>>>},
    {"max", 3, quickly<quick_extreme<3, std::greater<>>>},
    {"abs", 1, quickly<quick_magnitude>},
    {"int", 1, quickly<quick_number<integer_from>>},
    {"float", 1, quickly<quick_number<real_from>>},
    {"range", 1, quickly<quick_range<1>>},
    {"range", 2, quickly<quick_range<2>>},
    {"list.append", 2, quickly<quick_append>},
    {"math.sqrt", 1, quickly<quick_libm<std::sqrt>>},
    {"math.exp", 1, quickly<quick_libm<std::exp>>},
    {"math.log", 1, quickly<quick_libm<std::log>>},
    {"math.sin", 1, quickly<quick_libm<std::sin>>},
    {"math.cos", 1, quickly<quick_libm<std::cos>>},
    {"math.dist", 2,
     quickly<[](const Value* a) { return distance_between(settled(a[0]), settled(a[1])); }>},
};

}  // namespace

Run quick_call_for(const KnownCall& known) {
  if (!known.self.is(Kind::absent)) return nullptr;
  for (const QuickCall& call : quick_calls) {
    if (call.name == known.builtin->row->name && call.count == known.count) return call.run;
  }
  return nullptr;
}

}  // namespace relight::python::runtime
