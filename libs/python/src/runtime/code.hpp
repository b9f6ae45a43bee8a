#pragma once

#include <array>
#include <deque>
#include <string>
#include <vector>

#include "relight/compiler/function.hpp"
#include "runtime/fallback.hpp"

/// The machine code of Python's code objects. It depends on no global, closure or default, so one
/// compilation serves every task, iteration and stage that has the same function.
namespace relight::python::runtime {

struct Builtin;

/// What an instruction has last read from a Python object, which holds until Python code runs.
class Cache {
 public:
  bool holds(const void* owner) const { return epoch_ == fallbacks.epoch && owner_.ptr() == owner; }
  bool was_for(const void* owner) const { return owner_.ptr() == owner; }
  /// Whether get() always gives the same Value, which lies outside the heap.
  bool is_lasting() const { return !needs_unboxing_; }
  bool has_lasting(const void* found) const { return found_.ptr() == found && is_lasting(); }
  Value get() const { return needs_unboxing_ ? unbox_found() : value_; }
  /// Returns the Value of `found`.
  Value set(PyObject* owner, PyObject* found);
  /// The same for a method that needs_self.
  Value set_method(PyObject* owner, PyObject* descriptor, Value method);
  /// Has it hold for the present epoch too.
  void renew() { epoch_ = fallbacks.epoch; }

 private:
  Value unbox_found() const;

  std::uint64_t epoch_ = 0;
  py::object owner_;
  py::object found_;
  Value value_{};
  /// For a value that lies in the heap, and so is made again each time.
  bool needs_unboxing_ = false;
};

/// A compiled Python function that a call has nothing to prepare for but its positional arguments.
struct DirectCall {
  /// Returns whether it is such a one. The caller keeps the function alive.
  bool aim_at(const Code& compiled, PyObject* python_function);
  /// A function can be given other code.
  bool holds() const { return PyFunction_GET_CODE(function) == code_object.ptr(); }
  Value operator()(Value* arguments) const {
    return entry(arguments, PyFunction_GET_GLOBALS(function), cells.data());
  }

  compiler::Entry entry = nullptr;
  PyObject* function = nullptr;
  py::object code_object;
  std::vector<Value> cells;
};

/// Makes the call of an instruction: see call_at().
using Run = Value (*)(Site& site, Value callee, Value* given) noexcept;

/// What a site has called first in this task. It mostly calls the same again.
struct KnownCall {
  bool is_for(Value other) const { return other.bits == callee.bits && other.head == callee.head; }

  /// As the site gets it. `held` keeps it alive.
  Value callee = absent;
  py::object held;
  /// Of a bound method.
  Value self = absent;
  /// Whether the arguments start with a method's object, and their count with that.
  bool has_self = false;
  std::uint32_t count = 0;
  bool is_plain = false;

  /// What runs it: a built-in, or a Python function and its code.
  const Builtin* builtin = nullptr;
  /// For the arguments that a built-in's quick call does not take.
  Run otherwise = nullptr;
  py::object function;
  Code* code = nullptr;
  DirectCall direct;
  /// The function's defaults, and the Values of those that the site leaves to them.
  py::object defaults;
  std::vector<Value> filled_in;
  /// Of a class: its index, and the version for which `function` is its `__init__`.
  ClassIndex type = 0;
  unsigned version = 0;
};

/// An instruction, as the runtime sees it.
struct Site : compiler::Site {
  /// What is forgotten when a task ends, so that its objects can go.
  struct InTask {
    /// By the object that it was read from, and by itself.
    Cache value;
    Cache content;
    /// If `value` is from the variables of a module: those, and their version with the built-ins'.
    PyObject* variables = nullptr;
    std::uint64_t variables_version = 0;
    /// The last object whose own attributes it has read, and how many it has come to watch.
    const PyObject* last_owner = nullptr;
    int owners_watched = 0;
    KnownCall call;
    /// From fallbacks.caller(), by arity.
    std::array<py::object, 5> callers;
    bool is_used = false;
  };
  InTask& use_in_task();

  /// Has machine code take `value` for this operand without a call, until a counter rises.
  Value answer_with(Value operand, Value value, const std::uint64_t& counter,
                    const std::uint64_t& other = never_rises) {
    key = compiler::site_key_of(operand);
    counters[0] = &counter;
    counters[1] = &other;
    version = counter + other;
    return answer = value;
  }
  void forget_answer() { key = 0; }
  static constexpr std::uint64_t never_rises = 0;

  Code* code = nullptr;
  int offset = 0;
  int line = 0;
  std::uint32_t operands = 0;
  /// Instruction.detail, in both forms.
  PyObject* detail = nullptr;
  Value detail_value = none;
  /// Instruction.silent_clause.
  Value silent_clause = none;

  /// The method that was last found, if it is of a type that cannot change.
  const PyTypeObject* method_type = nullptr;
  Value method = none;
  /// What the type of this version has under the site's name, if anything; and that again if it is
  /// a getter that runs no code of the user's.
  struct {
    unsigned version = 0;
    PyObject* found = nullptr;
    const PyGetSetDef* getter = nullptr;
  } in_type;
  /// The head and the class of the last tuple or instance that had the attribute as a plain item.
  struct {
    std::uint64_t head = absent.head;
    const PyTypeObject* type = nullptr;
    unsigned version = 0;
    std::size_t place = 0;

    bool holds_for(Value owner) const {
      return owner.head == head && type->tp_version_tag == version;
    }
  } item;
  /// Whether compiled code is known to assign to an attribute of the site's name.
  bool is_assigned = false;
  /// The function that the site makes.
  Code* inner = nullptr;

  InTask task;
};

struct Code {
  struct InTask {
    /// Those of a function that has this code, and a frame with them, for tracebacks and warnings.
    py::object globals;
    py::object frame;
    bool is_used = false;
  };
  InTask& use_in_task();

  /// The first of the equal code objects that share this.
  py::object object;
  /// The names of the parameters, without starred ones.
  std::span<const Value> parameters;
  std::uint32_t positional = 0;
  std::uint32_t positional_only = 0;
  std::uint32_t cells = 0;
  std::uint32_t locals = 0;
  std::uint32_t variables = 0;
  bool has_rest = false;
  bool has_other_keywords = false;
  bool is_generator = false;
  /// Whether a call with just its positional arguments has nothing to prepare.
  bool is_simple = false;

  /// With the starred ones.
  std::uint32_t all_parameters() const { return parameters.size() + has_rest + has_other_keywords; }

  /// Null unless it has been compiled.
  compiler::Entry entry = nullptr;
  /// Why it is never compiled, with the place. Empty until compile() has failed.
  std::string refusal;
  std::deque<Site> sites;

  InTask task;
};

/// Null if the worker has met too many functions.
Code* code_of(PyObject* code_object);

/// Compiles it, with the functions inside it, unless that has been tried. Returns whether it has an
/// entry now.
bool compile(Code& code);

/// Whether anything has been compiled, after which more costs little.
bool is_compiler_loaded();

/// Whether any compiled code assigns to an attribute of this name, which is interned.
bool is_assigned(PyObject* name);

void forget_task_objects();

}  // namespace relight::python::runtime
