#include "runtime/operations.hpp"

#include <algorithm>

#include <pybind11/pybind11.h>

#include "builtins/format.hpp"
#include "builtins/table.hpp"
#include "relight/core/error.hpp"
#include "runtime/attributes.hpp"
#include "runtime/border.hpp"
#include "runtime/boxing.hpp"
#include "runtime/call_sites.hpp"
#include "runtime/calls.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/items.hpp"
#include "runtime/iterators.hpp"
#include "runtime/lasting.hpp"
#include "runtime/operators.hpp"
#include "runtime/quick_operations.hpp"
#include "runtime/statements.hpp"

namespace relight::python::runtime {
namespace {

using compiler::Op;

template <auto body>
Value with_array(Site& site, Value* operands) noexcept {
  return at_site(site, [=, &site] { return body(site, {operands, site.operands}); });
}

Value append_item(Value list, Value item) {
  append_to(list, item);
  return none;
}

template <auto body>
Operation operation(std::string_view name, Op op = Op::call) {
  return {name, op, reinterpret_cast<const void*>(&with_operands<body>)};
}

template <auto body>
Operation variadic(std::string_view name, Op op = Op::call_with_array) {
  return {name, op, reinterpret_cast<const void*>(&with_array<body>)};
}

/// For a function that does its own accounts of errors.
template <class Function>
Operation direct(std::string_view name, Function* function, Op op = Op::call) {
  return {name, op, reinterpret_cast<const void*>(function)};
}

template <Operator how>
Value arithmetic(Value a, Value b) {
  return apply(how, a, b);
}
template <Operator how>
Value arithmetic_in_place(Value a, Value b) {
  return apply_in_place(how, a, b);
}
template <Comparison how>
Value comparison(Value a, Value b) {
  return compare(how, a, b);
}

template <Operator how>
void add_operator(std::vector<Operation>& all, std::string_view in_place, Op op = Op::call) {
  all.push_back(operation<arithmetic<how>>(in_place.substr(0, in_place.size() - 1), op));
  all.push_back(operation<arithmetic_in_place<how>>(in_place, op));
}

void add_operators(std::vector<Operation>& all) {
  add_operator<Operator::add>(all, "+=", Op::add);
  add_operator<Operator::subtract>(all, "-=", Op::subtract);
  add_operator<Operator::multiply>(all, "*=", Op::multiply);
  add_operator<Operator::divide>(all, "/=", Op::divide);
  add_operator<Operator::floor_divide>(all, "//=", Op::floor_divide);
  add_operator<Operator::remainder>(all, "%=", Op::remainder);
  add_operator<Operator::bit_and>(all, "&=", Op::bit_and);
  add_operator<Operator::bit_or>(all, "|=", Op::bit_or);
  add_operator<Operator::bit_xor>(all, "^=", Op::bit_xor);
  add_operator<Operator::shift_left>(all, "<<=", Op::shift_left);
  add_operator<Operator::shift_right>(all, ">>=", Op::shift_right);
  add_operator<Operator::power>(all, "**=", Op::power);
  add_operator<Operator::matrix_multiply>(all, "@=");
  all.insert(all.end(),
             {
                 operation<comparison<Comparison::less>>("<", Op::less),
                 operation<comparison<Comparison::less_equal>>("<=", Op::less_equal),
                 direct("==", quick_equality<true>, Op::equal),
                 direct("!=", quick_equality<false>, Op::not_equal),
                 operation<comparison<Comparison::greater>>(">", Op::greater),
                 operation<comparison<Comparison::greater_equal>>(">=", Op::greater_equal),
                 operation<negative>("negative"),
                 operation<positive>("positive"),
                 operation<invert>("invert"),
                 operation<contains>("contains"),
                 operation<[](Value a, Value b) { return boolean(is_identical(a, b)); }>("is"),
                 direct("truth", quick_truth, Op::truth),
             });
}

void add_containers(std::vector<Operation>& all) {
  using Operands = std::span<Value>;
  all.insert(
      all.end(),
      {
          variadic<[](Site&, Operands items) { return new_tuple(items); }>("build_tuple",
                                                                           Op::tuple),
          variadic<[](Site&, Operands items) {
            return items.empty() ? new_list() : new_list(items);
          }>("build_list"),
          variadic<build_set>("build_set"),
          variadic<build_dict>("build_dict"),
          variadic<build_string>("build_string"),
          operation<append_item>("list_append", Op::append),
          operation<add_starred_to_list>("list_extend"),
          operation<[](Value list) { return new_tuple(items_of(gather(list))); }>("list_to_tuple"),
          operation<add_to_set>("set_add"),
          operation<add_starred_to_set>("set_update"),
          operation<add_starred_to_dict>("dict_update"),
          variadic<[](Site&, Operands a) { return store_item(a[0], a[1], a[2]); }>("dict_add"),
          direct("get_item", quick_item, Op::index),
          variadic<[](Site&, Operands a) { return get_slice(a[0], a[1], a[2], a[3]); }>(
              "get_slice"),
          variadic<[](Site&, Operands a) { return store_item(a[1], a[2], a[0]); }>("store_item",
                                                                                   Op::store),
          operation<delete_item>("delete_item"),
          operation<[](Site& site, Value a) { return unpack(a, site.detail_value.bits); }>(
              "unpack", Op::unpack),
          operation<[](Site& site, Value a) {
            return unpack(a, site.detail_value.bits & 0xFF,
                          static_cast<int>(site.detail_value.bits >> 8));
          }>("unpack_starred"),
          direct("iterate", quick_iterate),
          direct("next", quick_next, Op::next),
          operation<format_value>("format"),
          operation<str_of>("convert_s"),
          operation<repr_of>("convert_r"),
          operation<ascii_of>("convert_a"),
      });
}

std::vector<Operation> all_operations() {
  using Operands = std::span<Value>;
  std::vector<Operation> all{
      {"label", Op::label},
      {"jump", Op::jump},
      {"jump_if", Op::jump_if},
      {"jump_unless", Op::jump_unless},
      {"move", Op::move},
      {"negate", Op::negate},
      {"return", Op::return_value},
      {"yield", Op::yield},
      {"is_none", Op::has_kind, nullptr, static_cast<int>(Kind::none)},
      {"item", Op::item},
      operation<[](Value) { return tick(), none; }>("loop", Op::tick),

      operation<fail_as_unbound>("require_bound", Op::require_bound),
      operation<load_global>("load_global", Op::look_up),
      operation<[](Value content) { return value_at(Kind::cell, &make(Cell{{}, content})); }>(
          "make_cell"),
      direct("load_cell", quick_variable<false>, Op::content),
      direct("load_free", quick_variable<true>, Op::content),
      operation<store_cell>("store_cell"),
      direct("load_attribute", quick_attribute, Op::look_up),
      direct("load_method", quick_method, Op::look_up),
      operation<[](Site& site, Value value, Value owner) {
        return store_attribute(site, owner, value);
      }>("store_attribute"),
      variadic<import_module>("import_module"),
      operation<import_name>("import_from"),

      direct("call", call_at, Op::invoke),
      variadic<[](Site&, Operands a) {
        return call_starred(a[0], a[1], a.size() > 2 ? a[2] : absent);
      }>("call_starred"),
      variadic<merge_keywords>("merge_keywords"),
      variadic<[](Site& site, Operands a) { return call_fallback(site.detail, a); }>("fall_back"),
      operation<make_function>("make_function"),
      operation<set_defaults>("set_defaults"),
      operation<set_cells>("set_cells"),

      variadic<raise_exception>("raise"),
      direct("raise_again", raise_again),
      direct("reraise", reraise),
      direct("catch", catch_exception),
      direct("enter_except", enter_except),
      direct("leave_except", leave_except),
      operation<exception_matches>("exception_matches"),
  };
  add_operators(all);
  add_containers(all);
  return all;
}

template <class T, class Member, class Owner>
int offset_in(Member Owner::* member) {
  const T sample{};
  return static_cast<int>(reinterpret_cast<const char*>(&(sample.*member)) -
                          reinterpret_cast<const char*>(&sample));
}

}  // namespace

const Operation& operation_named(std::string_view name) {
  static const std::vector<Operation> operations = all_operations();
  const auto found = std::ranges::find(operations, name, &Operation::name);
  RELIGHT_CHECK(found != operations.end());
  return *found;
}

const compiler::Runtime& describe_runtime() {
  static const compiler::Runtime runtime{
      .heap_next = &heap::hot.next,
      .heap_limit = &heap::hot.limit,
      .holds_values = heap::holds_values,
      .ticks = &heap::hot.ticks,
      .next_poll = &heap::hot.next_poll,
      .list = {offset_in<List>(&List::boxed), offset_in<List>(&List::items),
               offset_in<List>(&List::size), offset_in<List>(&List::capacity)},
      .object = {offsetof(PyObject, ob_type), offsetof(PyListObject, ob_item),
                 offsetof(PyVarObject, ob_size), offsetof(PyFloatObject, ob_fval), &PyList_Type,
                 &PyFloat_Type},
      .cell = {offset_in<Cell>(&Cell::boxed), offset_in<Cell>(&Cell::content)},
      .iterator = {offset_in<Iterator>(&Iterator::type), offset_in<Iterator>(&Iterator::source),
                   offset_in<Iterator>(&Iterator::extra), offset_in<Iterator>(&Iterator::index),
                   offset_in<Iterator>(&Iterator::stop), offset_in<Iterator>(&Iterator::step),
                   offset_in<PairsIterator>(&PairsIterator::pair)},
      .sequence_iterator = &sequence_iterator,
      .exhausted = exhausted,
      .pairs_iterator = &pairs_iterator,
      .range_iterator = &range_iterator,
  };
  return runtime;
}

}  // namespace relight::python::runtime
