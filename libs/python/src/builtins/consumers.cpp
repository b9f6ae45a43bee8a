#include "builtins/consumers.hpp"

#include <algorithm>

#include "builtins/table.hpp"
#include "runtime/boxing.hpp"
#include "runtime/calls.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/iterators.hpp"
#include "runtime/operators.hpp"

namespace relight::python::runtime {
namespace {

constexpr bool compensates_floats = PY_VERSION_HEX >= 0x030C0000;
constexpr bool compensates_integers = PY_VERSION_HEX >= 0x030E0000;

/// Neumaier's summation, which `sum` uses from Python 3.12 on.
class FloatSum {
 public:
  explicit FloatSum(double start) : sum_(start) {}

  /// Returns false for an item that CPython would add as an object.
  [[gnu::always_inline]] bool add(Value item) {
    if (!item.is(Kind::real)) return add_other(item);
    add(real_of(item), compensates_floats);
    return true;
  }

  Value total() const {
    const double sum = lost_ != 0 && std::isfinite(lost_) ? sum_ + lost_ : sum_;
    return std::isnan(sum) ? unbox_result(PyFloat_FromDouble(sum)) : real(sum);
  }

 private:
  bool add_other(Value item) {
    if (is_number(item)) {
      add(real_of(item), compensates_integers);
      return true;
    }
    if (!item.is(Kind::object) || !PyLong_Check(object_of(item))) return false;
    int overflow = 0;
    PyLong_AsLongLongAndOverflow(object_of(item), &overflow);
    if (overflow != 0 && !compensates_integers) return false;
    const double number = PyLong_AsDouble(object_of(item));
    if (PyErr_Occurred() != nullptr) throw Raised{};
    add(number, compensates_integers);
    return true;
  }

  void add(double number, bool compensates) {
    const double sum = sum_ + number;
    if (compensates)
      lost_ += std::abs(sum_) >= std::abs(number) ? (sum_ - sum) + number : (number - sum) + sum_;
    sum_ = sum;
  }

  double sum_;
  double lost_ = 0;
};

template <Comparison better>
Value extreme(Value* a) {
  const Value key = a[2];
  const Value fallback = a[3];
  if (a[1].size() > 0 && !fallback.is(Kind::absent)) return declined;
  const auto is_better = [](Value challenger, Value holder) {
    if (challenger.is(Kind::real) && holder.is(Kind::real)) {
      return better == Comparison::less ? real_of(challenger) < real_of(holder)
                                        : real_of(challenger) > real_of(holder);
    }
    if (challenger.is(Kind::integer) && holder.is(Kind::integer)) {
      return better == Comparison::less ? integer_of(challenger) < integer_of(holder)
                                        : integer_of(challenger) > integer_of(holder);
    }
    return is_true(ok(compare(better, challenger, holder)));
  };
  if (a[1].size() == 1 && is_unset(key))
    return is_better(items_of(a[1])[0], a[0]) ? items_of(a[1])[0] : a[0];
  Value best = absent;
  Value best_key = absent;
  const auto is_real = [](Value item) { return item.is(Kind::real); };
  if (a[1].size() == 0 && is_unset(key) && is_sequence(a[0]) && !items_of(a[0]).empty() &&
      std::ranges::all_of(items_of(a[0]), is_real)) {
    double found = real_of(items_of(a[0])[0]);
    for (const Value item : items_of(a[0])) {
      const auto number = std::bit_cast<double>(item.bits);
      found = better == Comparison::less ? std::min(found, number) : std::max(found, number);
    }
    return real(found);
  }
  const auto consider = [&](Value item) {
    const Value item_key = is_unset(key) ? item : ok(invoke(key, item));
    if (best.is(Kind::absent) || is_better(item_key, best_key)) {
      best = item;
      best_key = item_key;
    }
  };
  if (a[1].size() == 0) {
    ReadAhead items(ok(iterate(a[0])));
    const auto unnoticed = [&] { return is_unset(key) && is_number(best) ? number_kinds : 0; };
    for (Value item; !(item = items.next(unnoticed())).is(Kind::end);) consider(item);
  } else {
    consider(a[0]);
    for (const Value item : items_of(a[1])) consider(item);
  }
  if (!best.is(Kind::absent)) return best;
  a[0] = new_tuple({});
  return fallback.is(Kind::absent) ? declined : fallback;
}

/// `any` looks for a true item, and `all` for a false one.
template <bool wanted>
Value has_item(Value* a) {
  const Value iterator = ok(iterate(a[0]));
  for (Value item; !(item = next_item(iterator)).is(Kind::end);) {
    if (is_true(item) == wanted) return boolean(wanted);
  }
  return boolean(!wanted);
}

Value reduce(Value* a) {
  if (!is_iterable(a[1])) return declined;
  Value total = a[2];
  for_each(a[1], [&](Value item) {
    total = total.is(Kind::absent) ? item : ok(invoke(a[0], total, item));
  });
  if (!total.is(Kind::absent)) return total;
  a[1] = new_tuple({});
  return declined;
}

}  // namespace

Value sum_of(Value iterable, Value start) {
  static constinit Import in_python("builtins", "sum");
  const Value iterator = ok(iterate(iterable));
  Value total = start;
  Value item = none;
  ReadAhead items(iterator);
  const auto more = [&] {
    return !(item = items.next(is_number(total) ? number_kinds : 0)).is(Kind::end);
  };
  // As in CPython, each way of adding is left for good at the first item that it cannot take.
  if (total.is(Kind::integer)) {
    std::int64_t sum = 0;
    while (more() && (item.is(Kind::integer) || item.is(Kind::boolean)) &&
           !__builtin_add_overflow(integer_of(total), integer_of(item), &sum)) {
      total = integer(sum);
    }
    if (item.is(Kind::end)) return total;
    total = item.is(Kind::real) ? real(real_of(total) + real_of(item))
                                : ok(apply(Operator::add, total, item));
  }
  if (total.is(Kind::real)) {
    FloatSum sum(real_of(total));
    while (!(item = items.next(number_kinds)).is(Kind::end) && sum.add(item)) continue;
    if (item.is(Kind::end)) return sum.total();
    total = ok(apply(Operator::add, ok(sum.total()), item));
  }
  if (is_object_of(total, PyComplex_Type)) return operate_in_python(in_python, {iterator, total});
  while (more()) total = ok(apply(Operator::add, total, item));
  return total;
}

Rows consumer_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"sum", "numbers, start=number|list|tuple?",
       [](Value* a) { return sum_of(a[0], a[1].is(Kind::absent) ? integer(0) : a[1]); }},
      {"min", "iterable, any..., *, key=function|None?, default=any?", extreme<Comparison::less>},
      {"max", "iterable, any..., *, key=function|None?, default=any?",
       extreme<Comparison::greater>},
      {"any", "iterable", has_item<true>},
      {"all", "iterable", has_item<false>},
      {"functools.reduce", "operator, iterable, any?", reduce},
  };
  return rows;
}

}  // namespace relight::python::runtime
