#include "runtime/call_sites.hpp"

#include "builtins/numbers.hpp"
#include "runtime/border.hpp"
#include "runtime/calls.hpp"
#include "runtime/classes.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/lasting.hpp"
#include "runtime/quick_calls.hpp"

namespace relight::python::runtime {
namespace {

Arguments arguments_at(const Site& site, Value* given, bool has_self) {
  return {given + !has_self, site.operands - 1 - !has_self, site.detail_value.size(),
          &as<Value>(site.detail_value)};
}

Arguments arguments_for(Value callee, const Site& site, Value* given) {
  return arguments_at(site, given, (callee.head & needs_self) != 0);
}

Value without_flag(Value callee) { return {callee.head & ~needs_self, callee.bits}; }

/// For a call that the site's own way has declined.
[[gnu::noinline]] Value call_otherwise(const Site& site, Value* given) {
  const KnownCall& known = site.task.call;
  if (known.builtin != nullptr && known.code != nullptr) {
    const Value result =
        call_function(*known.code, known.function.ptr(), arguments_at(site, given, known.has_self));
    if (!result.is(Kind::declined)) return result;
  }
  PyObject* const callable =
      known.callee.is(Kind::builtin) ? known.builtin->descriptor : object_of(known.callee);
  return call_python(callable, arguments_for(known.callee, site, given), known.is_plain);
}

/// `body` takes the site and its arguments with any object in front, and may decline.
template <auto body>
Value if_known(Site& site, Value callee, Value* given) noexcept {
  const KnownCall& known = site.task.call;
  if (!known.is_for(callee)) [[unlikely]]
    return call_at(site, callee, given);
  if (!known.self.is(Kind::absent)) given[0] = known.self;
  return at_site(site, [&] {
    const Value result = body(site, given + !known.has_self);
    return result.is(Kind::declined) ? call_otherwise(site, given) : result;
  });
}

Arguments all_from(Value* values, const Site& site) {
  return {values, site.task.call.count, site.detail_value.size(), &as<Value>(site.detail_value)};
}

template <std::uint32_t count>
Value builtin_with(const Site& site, Value* values) {
  return call_builtin<count>(*site.task.call.builtin, values);
}

Value builtin_with_any(const Site& site, Value* values) {
  return call_builtin(*site.task.call.builtin, all_from(values, site));
}

[[gnu::always_inline]] inline Value direct_function(const Site& site, Value* values) {
  const DirectCall& direct = site.task.call.direct;
  return direct.holds() ? nested([&] { return direct(values); }) : declined;
}

Value with_defaults(const Site& site, Value* values) {
  const KnownCall& known = site.task.call;
  if (PyFunction_GET_DEFAULTS(known.function.ptr()) != known.defaults.ptr()) return declined;
  for (Value* place = values + known.count; const Value& each : known.filled_in) *place++ = each;
  return direct_function(site, values);
}

Value any_function(const Site& site, Value* values) {
  const KnownCall& known = site.task.call;
  if (PyFunction_GET_CODE(known.function.ptr()) != known.direct.code_object.ptr()) return declined;
  return call_function(*known.code, known.function.ptr(), all_from(values, site));
}

bool is_class_unchanged(const KnownCall& known) {
  return as<PyTypeObject>(known.callee).tp_version_tag == known.version;
}

Value named_tuple(const Site& site, Value* values) {
  const KnownCall& known = site.task.call;
  return is_class_unchanged(known) ? make_named_tuple(known.type, all_from(values, site))
                                   : declined;
}

template <auto initialise>
Value instance(const Site& site, Value* values) {
  if (!is_class_unchanged(site.task.call)) return declined;
  const Value made = values[0] = new_dict(Kind::instance, site.task.call.type);
  const Value result = initialise(site, values);
  return result.is(Kind::declined) ? declined : initialised(made, result);
}

Value foreign(const Site&, Value*) { return declined; }

/// Whether the site's silent clause would catch a ValueError.
bool hides_value_error(const Site& site) {
  const py::object& globals = site.code->task.globals;
  bool is_caught = site.silent_clause.size() == 0;
  for (const Value name : items_of(site.silent_clause)) {
    const py::object key = box(name);
    if (!globals || PyDict_Contains(globals.ptr(), key.ptr()) != 0) return false;
    PyObject* const type = PyDict_GetItem(python_builtins.get(), key.ptr());
    if (type == nullptr || !PyExceptionClass_Check(type)) return false;
    is_caught |= PyErr_GivenExceptionMatches(PyExc_ValueError, type) != 0;
  }
  return is_caught;
}

bool is_conversion(Value callee) {
  return callee.is(Kind::object) &&
         (&as<PyTypeObject>(callee) == &PyLong_Type || &as<PyTypeObject>(callee) == &PyFloat_Type);
}

/// `int(text)` or `float(text)` before a silent clause. An exception that nobody sees needs no
/// message and no traceback, which take ten times as long as the conversion.
Value conversion(Site& site, Value callee, Value* given) noexcept {
  static PyObject* const unseen = PyObject_CallNoArgs(PyExc_ValueError);
  if (!is_conversion(callee) || !given[1].is(Kind::text)) return call_at(site, callee, given);
  const bool to_integer = &as<PyTypeObject>(callee) == &PyLong_Type;
  const Value number = to_integer ? integer_from(given[1]) : real_from(given[1]);
  if (!number.is(Kind::declined)) return number;
  if (!is_surely_no_number(given[1], to_integer) || unseen == nullptr || !hides_value_error(site))
    return call_at(site, callee, given);
  add_ticks(10);
  return restore_exception(unseen);
}

/// The quickest way to a built-in, for a call whose arguments lie where it takes them, followed by
/// room for those that are `missing`.
template <std::uint32_t count, std::uint32_t missing>
Value builtin_in_place(Site& site, Value callee, Value* given) noexcept {
  const KnownCall& known = site.task.call;
  if (!known.is_for(callee)) [[unlikely]]
    return call_at(site, callee, given);
  const Builtin& builtin = *known.builtin;
  Value* const values = given + !known.has_self;
  for (std::uint32_t i = 0; i < count; ++i) {
    const bool fits = (builtin.types[i] >> static_cast<int>(values[i].kind()) & 1) != 0;
    if (!fits || is_boxed(values[i])) [[unlikely]]
      return if_known<builtin_with<count>>(site, callee, given);
  }
  for (std::uint32_t i = 0; i < missing; ++i) values[count + i] = absent;
  ++heap::hot.ticks;
  return at_site(site, [&] {
    const Value result = builtin.row->run(values);
    return result.is(Kind::declined) ? call_otherwise(site, given) : result;
  });
}

template <std::uint32_t count>
Run run_for_positional(const KnownCall& known) {
  const Builtin& builtin = *known.builtin;
  const bool is_in_place = known.self.is(Kind::absent) && builtin.rest == Builtin::max_parameters &&
                           (builtin.plain_counts >> count & 1) != 0;
  constexpr Run by_missing[] = {builtin_in_place<count, 0>, builtin_in_place<count, 1>,
                                builtin_in_place<count, 2>};
  static_assert(std::size(by_missing) <= max_filled_in);
  const std::uint32_t missing = builtin.count - count;
  return is_in_place && missing < std::size(by_missing) ? by_missing[missing]
                                                        : if_known<builtin_with<count>>;
}

Run run_for_builtin(const Site& site, KnownCall& known) {
  if (site.detail_value.size() > 0) return if_known<builtin_with_any>;
  known.otherwise = known.count == 1   ? run_for_positional<1>(known)
                    : known.count == 2 ? run_for_positional<2>(known)
                    : known.count == 3 ? run_for_positional<3>(known)
                                       : if_known<builtin_with_any>;
  const Run quick = quick_call_for(known);
  return quick != nullptr ? quick : known.otherwise;
}

/// Returns whether the site's arguments are the first of the function's parameters, in their order,
/// and the rest have defaults that it has now filled in.
bool line_up(const Site& site, KnownCall& known) {
  const Code& code = *known.code;
  const std::span names = items_of(site.detail_value);
  const std::size_t missing = code.positional - std::size_t{known.count};
  if (missing > max_filled_in || (!names.empty() && code.positional_only > 0) ||
      !std::ranges::equal(names, code.parameters.first(known.count).last(names.size()),
                          is_same_key)) {
    return false;
  }
  known.defaults = hold(PyFunction_GET_DEFAULTS(known.function.ptr()));
  const std::size_t defaults = known.defaults ? Py_SIZE(known.defaults.ptr()) : 0;
  if (missing > defaults) return false;
  for (std::size_t i = defaults - missing; i < defaults; ++i)
    known.filled_in.push_back(unbox_outside_heap(PyTuple_GET_ITEM(known.defaults.ptr(), i)));
  return std::ranges::none_of(known.filled_in, [](Value each) { return each.is(Kind::absent); });
}

/// `of_class` says that the function is the `__init__` of the callee.
template <bool of_class>
Run run_for_function(const Site& site, KnownCall& known, PyObject* function, Code& code) {
  known.function = hold(function);
  known.code = &code;
  known.direct.code_object = hold(PyFunction_GET_CODE(function));
  if (!compile(code) || !line_up(site, known) || !known.direct.aim_at(code, function))
    return of_class ? if_known<instance<any_function>> : if_known<any_function>;
  if (known.filled_in.empty())
    return of_class ? if_known<instance<direct_function>> : if_known<direct_function>;
  return of_class ? if_known<instance<with_defaults>> : if_known<with_defaults>;
}

Run run_for_class(const Site& site, KnownCall& known, PyTypeObject* type) {
  const Class& described = class_of(type);
  PyObject* const initialise = special_method(type, Special::init);
  known.type = described.index;
  known.version = type->tp_version_tag;
  if (known.version == 0 || known.has_self) return call_at;
  if (described.shape == Shape::named_tuple) return if_known<named_tuple>;
  Code* const code = initialise != nullptr ? identify(initialise).code : nullptr;
  if (described.shape != Shape::attributes || code == nullptr) return call_at;
  known.has_self = true;
  ++known.count;
  return run_for_function<true>(site, known, initialise, *code);
}

/// Fills in the KnownCall of a callee that is an object.
Run run_for_object(const Site& site, KnownCall& known) {
  PyObject* callable = known.held.ptr();
  const bool is_method = PyMethod_Check(callable);
  PyObject* const self = is_method ? PyMethod_GET_SELF(callable) : self_of(callable);
  if (is_method) callable = PyMethod_GET_FUNCTION(callable);
  if (!is_identifiable(callable) || (is_method && !PyFunction_Check(callable))) return call_at;
  const Callee callee = identify(callable);
  if (self != nullptr) {
    known.self = unbox_outside_heap(self);
    if (known.has_self || known.self.is(Kind::absent)) return call_at;
    known.has_self = true;
    ++known.count;
  }
  known.is_plain = callee.is_plain && (self == nullptr || is_plain(known.self));
  if ((known.builtin = callee.builtin) != nullptr) {
    known.function = hold(callable);
    known.code = callee.code;
    return run_for_builtin(site, known);
  }
  if (callee.code != nullptr) return run_for_function<false>(site, known, callable, *callee.code);
  if (!PyType_Check(callable) || callee.is_plain) return if_known<foreign>;
  return run_for_class(site, known, reinterpret_cast<PyTypeObject*>(callable));
}

void learn(Site& site, Value callee) {
  KnownCall& known = site.use_in_task().call;
  site.run = reinterpret_cast<const void*>(call_at);
  known.callee = callee;
  known.has_self = (callee.head & needs_self) != 0;
  known.count = site.operands - 1 - !known.has_self;
  if (is_conversion(callee) && site.silent_clause.is(Kind::tuple) && site.operands == 3 &&
      site.detail_value.size() == 0) {
    site.run = reinterpret_cast<const void*>(conversion);
  } else if (callee.is(Kind::builtin)) {
    known.builtin = &as<Builtin>(callee);
    known.is_plain = identify(known.builtin->descriptor).is_plain;
    site.run = reinterpret_cast<const void*>(run_for_builtin(site, known));
  } else {
    known.held = hold(object_of(callee));
    site.run = reinterpret_cast<const void*>(run_for_object(site, known));
  }
}

}  // namespace

Value call_at(Site& site, Value callee, Value* given) noexcept {
  return at_site(site, [&] {
    if (callee.kind() >= Kind::object && site.task.call.callee.is(Kind::absent)) [[unlikely]]
      learn(site, callee);
    return call_with(without_flag(callee), arguments_for(callee, site, given));
  });
}

}  // namespace relight::python::runtime
