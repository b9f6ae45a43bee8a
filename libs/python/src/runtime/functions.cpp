#include "runtime/functions.hpp"

#include <algorithm>

#include <pybind11/pybind11.h>

#include "runtime/boxing.hpp"
#include "runtime/calls.hpp"
#include "runtime/classes.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/iterators.hpp"
#include "runtime/lasting.hpp"
#include "runtime/python_tables.hpp"
#include "stream.hpp"

namespace relight::python::runtime {
namespace {

[[gnu::always_inline]] inline Value run(const Code& code, Value* inputs, const void* globals,
                                        const Value* cells) {
  Site* const caller = fallbacks.site;
  ++call_depth;
  const Value result = code.entry(inputs, globals, cells);
  --call_depth;
  fallbacks.site = caller;
  return result;
}

// A generator's `source` is its frame, as a tuple. `extra` is its function, which owns the globals
// at `step`; `stop` is its Code, and `index` its state.
enum GeneratorState : std::int64_t { suspended, running, finished };

[[gnu::always_inline]] inline Value resume(const Code& code, Value* frame, const void* globals,
                                           std::int64_t& state) {
  if (state != suspended) [[unlikely]] {
    if (state == finished) return end;
    PyErr_SetString(PyExc_ValueError, "generator already executing");
    return error;
  }
  state = running;
  const Value item = run(code, frame, globals, nullptr);
  state = item.kind() < Kind::end ? suspended : finished;
  if (item.is(Kind::error) && PyErr_ExceptionMatches(PyExc_StopIteration) != 0) {
    py::raise_from(PyExc_RuntimeError, "generator raised StopIteration");
  }
  return item;
}

/// A generator that Python code holds. Between two items, its variables are Python objects.
class BoxedGenerator final : public Stream {
 public:
  explicit BoxedGenerator(const Iterator& generator)
      : code_(*reinterpret_cast<const Code*>(generator.stop)),
        globals_(hold(reinterpret_cast<PyObject*>(generator.step))) {}

  /// One that is running is still changing its variables, and is taken over again when it yields.
  void take_over(const Iterator& generator) {
    state_ = generator.index;
    if (state_ != running) save(items_of(generator.source));
  }

  py::object next() override {
    const Scope scope;
    const std::span frame(allocate<Value>(variables_.size()), variables_.size());
    std::ranges::transform(variables_, frame.begin(),
                           [](const py::object& held) { return held ? unbox(held) : absent; });
    const Value item = ok(resume(code_, frame.data(), globals_.ptr(), state_));
    save(frame);
    return item.is(Kind::end) ? py::object() : box(item);
  }

 private:
  void save(std::span<const Value> frame) {
    variables_.resize(state_ == finished ? 0 : frame.size());
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      variables_[i] = frame[i].kind() > Kind::object ? py::object() : box(frame[i]);
    }
  }

  const Code& code_;
  py::object globals_;
  std::int64_t state_ = running;
  std::vector<py::object> variables_;
};

/// Once a generator is boxed, its `extra` is a pair of its function and its BoxedGenerator.
void hand_over(const Iterator& generator) {
  const py::error_scope pending;
  Stream* const boxed = stream_of(object_of(items_of(generator.extra)[1]));
  static_cast<BoxedGenerator*>(boxed)->take_over(generator);
}

[[gnu::always_inline]] inline Value next_of_generator(Iterator& self, compiler::Outlet* outlet) {
  Value* const frame = &as<Value>(self.source);
  const bool was_suspended = self.index == suspended;
  if (was_suspended) frame[1].bits = reinterpret_cast<std::uintptr_t>(outlet);
  const Value item = resume(*reinterpret_cast<const Code*>(self.stop), frame,
                            reinterpret_cast<const void*>(self.step), self.index);
  if (was_suspended) frame[1].bits = 0;
  if (self.boxed != nullptr) [[unlikely]]
    hand_over(self);
  return item;
}

/// The parts of a Python function.
struct PythonFunction {
  PyObject* function;

  Value itself() const { return kept(object(function)); }
  Value globals() const { return object(PyFunction_GET_GLOBALS(function)); }
  Value cell(std::size_t index) const {
    return object(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(function), index));
  }
  /// Counted from the last positional parameter.
  Value positional_default(std::size_t from_last) const {
    PyObject* const defaults = PyFunction_GET_DEFAULTS(function);
    if (defaults == nullptr || Py_ssize_t(from_last) >= Py_SIZE(defaults)) return absent;
    return unbox_shared(PyTuple_GET_ITEM(defaults, Py_SIZE(defaults) - 1 - from_last));
  }
  Value keyword_default(Value name) const {
    PyObject* const defaults = PyFunction_GET_KW_DEFAULTS(function);
    return defaults == nullptr ? absent : find_in_python_dict(defaults, name);
  }
};

/// The same of a function that compiled code has made.
struct NativeFunction {
  Value closure;

  Value itself() const { return closure; }
  Value globals() const { return as<Closure>(closure).globals; }
  Value cell(std::size_t index) const { return items_of(as<Closure>(closure).cells)[index]; }
  Value positional_default(std::size_t from_last) const {
    const Value defaults = as<Closure>(closure).defaults;
    if (!defaults.is(Kind::tuple) || from_last >= defaults.size()) return absent;
    return items_of(defaults)[defaults.size() - 1 - from_last];
  }
  Value keyword_default(Value) const { return absent; }
};

template <class Function>
bool bind(const Code& code, const Function& function, const Arguments& arguments, Value* inputs) {
  const std::size_t named = code.parameters.size();
  const std::size_t given = std::min(arguments.positional(), code.positional);
  if (given < arguments.positional() && !code.has_rest) return false;
  for (std::size_t i = 0; i < named; ++i) inputs[i] = i < given ? arguments.values[i] : absent;
  Value* place = inputs + named;
  if (code.has_rest)
    *place++ = new_tuple({arguments.values + given, arguments.positional() - given});
  const Value rest = code.has_other_keywords ? * place = new_dict() : absent;
  if (arguments.keywords > 0 &&
      !bind_keywords(arguments, code.parameters, code.positional_only, inputs, rest)) {
    return false;
  }
  for (std::size_t i = given; i < named; ++i) {
    if (!inputs[i].is(Kind::absent)) continue;
    inputs[i] = i < code.positional ? function.positional_default(code.positional - 1 - i)
                                    : function.keyword_default(code.parameters[i]);
    if (inputs[i].is(Kind::absent)) return false;
  }
  return true;
}

template <class Function>
Value new_generator(const Code& code, const Function& function, const Arguments& arguments) {
  const std::size_t size = compiler::generator_header + code.variables;
  Value* const frame = allocate<Value>(size);
  Value* const variables = std::fill_n(frame, compiler::generator_header, integer(0));
  std::fill_n(variables, code.variables, absent);
  if (code.all_parameters() == 1 && code.positional == 1 && arguments.count == 1 &&
      arguments.keywords == 0) {
    variables[0] = arguments.values[0];  // As for every generator expression.
  } else if (!bind(code, function, arguments, variables)) {
    return declined;
  }
  for (std::size_t i = 0; i < code.cells; ++i)
    variables[code.locals - code.cells + i] = function.cell(i);
  return new_iterator({{},
                       &generator_iterator,
                       value_at(Kind::tuple, frame, size),
                       function.itself(),
                       suspended,
                       reinterpret_cast<std::intptr_t>(&code),
                       static_cast<std::int64_t>(function.globals().bits)});
}

template <class Function>
Value enter(const Code& code, const Function& function, const Arguments& arguments) {
  if (call_depth >= max_call_depth) return declined;
  tick();
  if (code.is_generator) return new_generator(code, function, arguments);
  constexpr std::size_t few = 16;
  Value on_stack[few];
  const std::size_t parameters = code.all_parameters();
  const std::size_t size = parameters + code.cells;
  Value* const room = size <= few ? on_stack : allocate<Value>(size);
  const bool fits = code.is_simple && arguments.count == parameters && arguments.keywords == 0;
  if (!fits && !bind(code, function, arguments, room)) return declined;
  for (std::size_t i = 0; i < code.cells; ++i) room[parameters + i] = function.cell(i);
  return run(code, fits ? arguments.values : room, object_of(function.globals()),
             room + parameters);
}

}  // namespace

const IteratorType generator_iterator{
    [](Iterator& self) { return next_of_generator(self, nullptr); },
    [](Iterator& self) {
      static constinit Import generator(fallbacks_module, "generator");
      const py::object items = make_iterator<BoxedGenerator>(self);
      const py::object made =
          python::call(generator.get(), items, reinterpret_cast<const Code*>(self.stop)->object);
      self.extra = pair_of(self.extra, unbox(items));
      self.boxed = object_of(unbox(made));  // Its variables may lead back to it.
      hand_over(self);
      return made;
    }};

Value* run_ahead(Value generator, std::span<Value> room, Kinds kinds) {
  tick();
  compiler::Outlet outlet{room.data(), &room.back(), kinds};
  Iterator& self = as<Iterator>(generator);
  // The tick may have run Python code that has got hold of it.
  const Value item =
      self.boxed == nullptr ? next_of_generator(self, &outlet) : next_item(generator);
  *outlet.next = ok(item);
  add_ticks(outlet.next - room.data());
  return outlet.next + 1;
}

bool bind_keywords(const Arguments& arguments, std::span<const Value> names, std::size_t first,
                   Value* places, Value rest) {
  for (std::uint32_t i = 0; i < arguments.keywords; ++i) {
    const Value name = arguments.names[i];
    const Value value = arguments.values[arguments.positional() + i];
    // They mostly come in the order of the parameters.
    std::size_t place = std::max<std::size_t>(first, arguments.positional() + i);
    if (place >= names.size() || !is_same_key(names[place], name)) {
      for (place = first; place < names.size() && !is_same_key(names[place], name);) ++place;
    }
    if (place < names.size() && places[place].is(Kind::absent)) {
      places[place] = value;
    } else if (place == names.size() && !rest.is(Kind::absent)) {
      put(as<Dict>(rest), name, value);
    } else {
      return false;
    }
  }
  return true;
}

Value call_function(Code& code, PyObject* function, const Arguments& arguments) {
  if (code.entry == nullptr && !compile(code)) [[unlikely]]
    return declined;
  return enter(code, PythonFunction{function}, arguments);
}

Value call_closure(Value closure, const Arguments& arguments) {
  const Code& code = *as<Closure>(closure).code;
  return code.entry == nullptr ? declined : enter(code, NativeFunction{closure}, arguments);
}

PyObject* special_method(PyTypeObject* type, Special which) {
  static PyObject* const names[] = {
      PyUnicode_InternFromString("__init__"), PyUnicode_InternFromString("__call__"),
      PyUnicode_InternFromString("__iter__"), PyUnicode_InternFromString("__len__")};
  PyObject* const method = _PyType_Lookup(type, names[static_cast<int>(which)]);
  return method != nullptr && PyFunction_Check(method) ? method : nullptr;
}

Value call_special_method(Value self, Special which, const Arguments& arguments) {
  PyObject* const method = special_method(type_of(self), which);
  if (method == nullptr) return declined;
  const Value function = kept(object(method));
  return arguments.count == 0 ? invoke(function, self)
                              : call_with(bind_method(function, self), arguments);
}

}  // namespace relight::python::runtime
