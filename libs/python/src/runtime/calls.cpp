#include "runtime/calls.hpp"

#include <algorithm>

#include <boost/unordered/unordered_flat_map.hpp>
#include <pybind11/pybind11.h>

#include "builtins/table.hpp"
#include "runtime/boxing.hpp"
#include "runtime/classes.hpp"
#include "runtime/containers.hpp"
#include "runtime/functions.hpp"
#include "runtime/items.hpp"
#include "runtime/lasting.hpp"

namespace relight::python::runtime {
namespace {

constexpr std::size_t max_callees = 4096;

struct KnownCallee {
  Callee callee;
  /// Keeps the address that it is filed under from being used again.
  py::object holder;
  /// The tuple of an itemgetter's indexes or keys.
  py::object items;
};

auto& callees() {
  static auto& known = *new boost::unordered_flat_map<const void*, KnownCallee>;
  return known;
}

constinit Import partial_type("_functools", "partial");
constinit Import item_getter_type("_operator", "itemgetter");

bool is_instance_of(PyObject* callable, const Import& type) {
  return reinterpret_cast<PyObject*>(Py_TYPE(callable)) == type.get();
}

/// The first fields of a functools.partial.
struct Partial {
  PyObject head;
  PyObject* function;
  PyObject* positional;
  PyObject* keywords;
};

/// As PyCFunction_Check, without a search through the bases of every other type.
bool is_c_function(PyObject* callable) {
  return PyCFunction_CheckExact(callable) || PyCMethod_CheckExact(callable);
}

/// Copies of a function, and methods that are bound to different objects, have the same key.
const void* key_of(PyObject* callable) {
  if (PyFunction_Check(callable)) return PyFunction_GET_CODE(callable);
  if (is_c_function(callable)) return reinterpret_cast<PyCFunctionObject*>(callable)->m_ml;
  return callable;
}

[[gnu::noinline]] const KnownCallee& learn(PyObject* callable) {
  static constinit Import name_it("relight._compiler.stage", "vet");
  KnownCallee known{
      .holder = hold(PyFunction_Check(callable) ? PyFunction_GET_CODE(callable) : callable)};
  const py::tuple answer = python::call(name_it.get(), py::handle(callable));
  known.callee = {builtin_named(answer[0].cast<std::string_view>(), callable), nullptr,
                  answer[1].cast<bool>()};
  if (answer[2].cast<bool>() && (known.callee.code = code_of(known.holder.ptr())) != nullptr) {
    known.callee.code->use_in_task().globals = hold(PyFunction_GET_GLOBALS(callable));
  }
  if (is_instance_of(callable, item_getter_type)) {
    known.items = py::handle(callable).attr("__reduce__")()[py::int_(1)];
  }
  known.callee.is_native =
      known.items ||
      (PyType_Check(callable) &&
       class_of(reinterpret_cast<PyTypeObject*>(callable)).shape >= Shape::named_tuple);
  if (callees().size() == max_callees) forget_callees();
  return callees()[key_of(callable)] = std::move(known);
}

const KnownCallee& look_up(PyObject* callable) {
  const auto found = callees().find(key_of(callable));
  return found != callees().end() ? found->second : learn(callable);
}

/// A small cache before the table.
struct Recent {
  const void* key = nullptr;
  Callee callee;
};
constinit std::array<Recent, 64> recent_callees;

[[gnu::always_inline]] inline const Callee& callee_of(PyObject* callable) {
  const void* const key = key_of(callable);
  Recent& recent = recent_callees[place_by_address(key, 6)];
  if (recent.key != key) [[unlikely]]
    recent = {key, look_up(callable).callee};
  return recent.callee;
}

/// Calls `then` with the arguments after one more.
template <class Then>
Value after(Value first, const Arguments& others, Then then) {
  constexpr std::uint32_t few = 7;
  Value on_stack[few + 1];
  Value* const all = others.count <= few ? on_stack : allocate<Value>(others.count + 1);
  all[0] = first;
  for (std::uint32_t i = 0; i < others.count; ++i) all[i + 1] = others.values[i];
  return then(Arguments{all, others.count + 1, others.keywords, others.names});
}

Value call_with_self(Value function, Value self, const Arguments& others) {
  return after(self, others, [&](const Arguments& all) { return call_with(function, all); });
}

/// Calls with `arguments` and the items of a native dict. Declines keys that are not text.
Value call_with_keywords(Value function, const Arguments& arguments, const Dict& keywords) {
  Value* const all = allocate<Value>(arguments.count + keywords.size);
  Value* const names = allocate<Value>(keywords.size);
  Value* place = std::copy_n(arguments.values, arguments.count, all);
  for (std::uint32_t i = 0; i < keywords.size; ++i) {
    if (!keywords.items[i].key.is(Kind::text)) return declined;
    names[i] = keywords.items[i].key;
    *place++ = keywords.items[i].value;
  }
  return call_with(function, {all, arguments.count + keywords.size, keywords.size, names});
}

Value call_partial(const Partial& partial, const Arguments& arguments) {
  const bool has_keywords = PyDict_GET_SIZE(partial.keywords) > 0;
  if (has_keywords && arguments.keywords > 0) return declined;
  const std::uint32_t count = Py_SIZE(partial.positional);
  Value* const all = allocate<Value>(count + arguments.count);
  for (std::size_t i = 0; i < count; ++i) {
    PyObject* const given = PyTuple_GET_ITEM(partial.positional, i);
#if PY_VERSION_HEX >= 0x030E0000
    static constinit Import placeholder("_functools", "Placeholder");
    if (given == placeholder.get()) return declined;
#endif
    all[i] = unbox(given);
  }
  std::copy_n(arguments.values, arguments.count, all + count);
  const Arguments joined{all, arguments.count + count, arguments.keywords, arguments.names};
  const Value function = kept(object(partial.function));
  if (!has_keywords) return call_with(function, joined);
  const Value keywords = new_dict();
  if (!update_dict(keywords, object(partial.keywords))) return declined;
  return call_with_keywords(function, joined, as<Dict>(keywords));
}

/// What an itemgetter with this tuple of keys gives.
Value get_items(Value container, Value keys) {
  if (items_of(keys).size() == 1) return get_item(container, items_of(keys)[0]);
  const Value items = new_tuple(items_of(keys));
  for (Value& item : items_of(items)) item = ok(get_item(container, item));
  return items;
}

Value make_instance(const Class& type, const Arguments& arguments) {
  PyObject* const initialise = special_method(type.type, Special::init);
  if (initialise == nullptr) return declined;
  const Value instance = new_dict(Kind::instance, type.index);
  return initialised(instance, call_with_self(kept(object(initialise)), instance, arguments));
}

Value call_class(PyTypeObject* type, const Arguments& arguments) {
  if (type == row_type() && arguments.keywords > 0 && arguments.positional() == 0) {
    const ClassIndex fields = row_class({arguments.names, arguments.keywords});
    const Value items = new_tuple({arguments.values, arguments.count});
    return fields != 0 ? value_at(Kind::tuple, &as<Value>(items), arguments.count, fields)
                       : declined;
  }
  const Class& known = class_of(type);
  if (known.shape == Shape::named_tuple) return make_named_tuple(known.index, arguments);
  return known.shape == Shape::attributes ? make_instance(known, arguments) : declined;
}

Value call_with_few(const Builtin& builtin, const Arguments& arguments) {
  if (arguments.keywords == 0 && arguments.count == 1)
    return call_builtin<1>(builtin, arguments.values);
  if (arguments.keywords == 0 && arguments.count == 2)
    return call_builtin<2>(builtin, arguments.values);
  return call_builtin(builtin, arguments);
}

Value call_known(PyObject* callable, Callee callee, const Arguments& arguments) {
  PyObject* const self = callee.code == nullptr ? self_of(callable) : nullptr;
  Value result = declined;
  if (callee.builtin != nullptr && self != nullptr) {
    result = after(unbox(self), arguments, [&](const Arguments& all) {
      const Value made = call_with_few(*callee.builtin, all);
      if (made.is(Kind::declined)) std::copy_n(all.values + 1, arguments.count, arguments.values);
      return made;
    });
  } else if (callee.builtin != nullptr) {
    result = call_with_few(*callee.builtin, arguments);
  } else if (PyType_Check(callable)) {
    result = call_class(reinterpret_cast<PyTypeObject*>(callable), arguments);
  }
  if (result.is(Kind::declined) && callee.code != nullptr)
    result = call_function(*callee.code, callable, arguments);
  if (!result.is(Kind::declined)) return result;
  return call_python(callable, arguments,
                     callee.is_plain && (self == nullptr || is_plain(object(self))));
}

Value call_object(PyObject* callable, const Arguments& arguments) {
  if (is_identifiable(callable)) return call_known(callable, callee_of(callable), arguments);
  Value result = declined;
  if (PyMethod_Check(callable)) {
    result = call_with_self(object(PyMethod_GET_FUNCTION(callable)),
                            unbox(PyMethod_GET_SELF(callable)), arguments);
  } else if (is_instance_of(callable, partial_type)) {
    result = call_partial(*reinterpret_cast<Partial*>(callable), arguments);
  } else if (is_instance_of(callable, item_getter_type)) {
    if (arguments.count == 1 && arguments.keywords == 0)
      result = get_items(arguments.values[0], gather(unbox_shared(look_up(callable).items.ptr())));
  } else if (class_of(Py_TYPE(callable)).shape == Shape::attributes) {
    result = call_special_method(object(callable), Special::call, arguments);
  }
  return result.is(Kind::declined) ? call_python(callable, arguments, false) : result;
}

}  // namespace

Value call_with(Value function, const Arguments& arguments) {
  Value result = declined;
  switch (function = settled(function); function.kind()) {
    case Kind::object:
      result = call_object(object_of(function), arguments);
      keep_alive(function);
      return result;
    case Kind::builtin:
      result = call_with_few(as<Builtin>(function), arguments);
      return result.is(Kind::declined) ? call_after_all(function, arguments) : result;
    case Kind::closure:
      result = call_closure(function, arguments);
      break;
    case Kind::method: {
      const Value* const parts = as<Deferred>(function).parts;
      return call_with_self(parts[0], parts[1], arguments);
    }
    case Kind::getter:
      if (arguments.count != 1 || arguments.keywords != 0) break;
      return get_items(arguments.values[0], as<Deferred>(function).parts[0]);
    default:
      break;
  }
  return result.is(Kind::declined) ? call_python(box(function).ptr(), arguments, false) : result;
}

PyObject* self_of(PyObject* callable) {
  PyObject* const self = is_c_function(callable) ? PyCFunction_GET_SELF(callable) : nullptr;
  return self != nullptr && PyModule_CheckExact(self) ? nullptr : self;
}

Value make_named_tuple(ClassIndex type, const Arguments& arguments) {
  const std::span fields = class_at(type).fields;
  if (arguments.count != fields.size()) return declined;
  Value* const items = allocate<Value>(fields.size());
  for (std::size_t i = 0; i < fields.size(); ++i)
    items[i] = i < arguments.positional() ? arguments.values[i] : absent;
  if (arguments.keywords > 0 && !bind_keywords(arguments, fields, 0, items, absent))
    return declined;
  return value_at(Kind::tuple, items, fields.size(), type);
}

Value initialised(Value instance, Value result) {
  if (result.is(Kind::none)) return instance;
  if (!result.is(Kind::error)) {
    PyErr_Format(PyExc_TypeError, "__init__() should return None, not '%.200s'",
                 Py_TYPE(box(result).ptr())->tp_name);
  }
  return error;
}

Value call_after_all(Value function, const Arguments& arguments) {
  PyObject* const callable =
      function.is(Kind::builtin) ? as<Builtin>(function).descriptor : object_of(function);
  return call_python(callable, arguments, identify(callable).is_plain);
}

Value call_starred(Value function, Value positional, Value keywords) {
  static constinit Import in_python(fallbacks_module, "call_starred");
  keywords = settled(keywords);
  positional = settled(positional);
  if (is_iterable(positional) && (keywords.is(Kind::absent) || keywords.is(Kind::dict))) {
    positional = gather(positional);
    // A built-in may write to its arguments, so they are not a list's own items.
    const std::span copy = items_of(new_tuple(items_of(positional)));
    const Arguments arguments{copy.data(), static_cast<std::uint32_t>(copy.size())};
    if (keywords.is(Kind::absent)) return call_with(function, arguments);
    if (keywords = settled(keywords); keywords.is(Kind::dict)) {
      const Value result = call_with_keywords(function, arguments, as<Dict>(keywords));
      if (!result.is(Kind::declined)) return result;
    }
  }
  return call_fallback(in_python.get(),
                       {function, positional, keywords.is(Kind::absent) ? none : keywords});
}

bool is_identifiable(PyObject* callable) {
  return PyFunction_Check(callable) || PyType_Check(callable) || is_c_function(callable) ||
         Py_IS_TYPE(callable, &PyMethodDescr_Type) || Py_IS_TYPE(callable, &PyWrapperDescr_Type);
}

Callee identify(PyObject* callable) { return callee_of(callable); }

const Builtin* unbound_builtin(Value function) {
  PyObject* const callable = object_of(function);
  const bool may_be =
      function.is(Kind::object) && is_identifiable(callable) && self_of(callable) == nullptr;
  return may_be ? callee_of(callable).builtin : nullptr;
}

PyObject* innermost(PyObject* callable) {
  if (PyMethod_Check(callable)) return innermost(PyMethod_GET_FUNCTION(callable));
  if (is_instance_of(callable, partial_type))
    return innermost(reinterpret_cast<Partial*>(callable)->function);
  PyObject* const method =
      PyType_Check(callable)
          ? special_method(reinterpret_cast<PyTypeObject*>(callable), Special::init)
          : special_method(Py_TYPE(callable), Special::call);
  return method != nullptr ? method : callable;
}

Value bind_method(Value method, Value self) {
  const auto in_python = [](const Deferred& bound) {
    const Value function = bound.parts[0];
    PyObject* const descriptor =
        function.is(Kind::builtin) ? as<Builtin>(function).descriptor : object_of(function);
    const py::object owner = box(bound.parts[1]);
    auto* const type = reinterpret_cast<PyObject*>(Py_TYPE(owner.ptr()));
    return own(Py_TYPE(descriptor)->tp_descr_get(descriptor, owner.ptr(), type));
  };
  return value_at(Kind::method, &make(Deferred{{}, in_python, {method, self}}));
}

void forget_callees() {
  if (callees().empty()) return;
  recent_callees = {};
  std::exchange(callees(), {});
}

}  // namespace relight::python::runtime
