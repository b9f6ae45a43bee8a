#include "runtime/code.hpp"

#include <unordered_map>

#include <boost/unordered/unordered_flat_set.hpp>
#include <dlfcn.h>
#include <marshal.h>
#include <pybind11/pybind11.h>

#include "runtime/boxing.hpp"
#include "runtime/dict_changes.hpp"
#include "runtime/lasting.hpp"
#include "runtime/operations.hpp"
#include "runtime/python_tables.hpp"

namespace relight::python::runtime {
namespace {

constexpr std::size_t max_codes = 4096;

struct Codes {
  /// By the marshalled code object, which has its file and lines too.
  std::unordered_map<std::string, Code> by_content;
  std::vector<Site*> sites_in_task;
  std::vector<Code*> codes_in_task;
  boost::unordered_flat_set<PyObject*> assigned_names;
  compiler::Generate generate = nullptr;
  /// Why the library could not be loaded.
  std::string missing;
};

Codes& codes() {
  static Codes& all = *new Codes;
  return all;
}

void read_signature(Code& code) {
  const auto& fields = *reinterpret_cast<PyCodeObject*>(code.object.ptr());
  const py::object names = code.object.attr("co_varnames");
  code.parameters =
      items_of(permanent(names.ptr())).first(fields.co_argcount + fields.co_kwonlyargcount);
  code.positional = fields.co_argcount;
  code.positional_only = fields.co_posonlyargcount;
  code.cells = fields.co_nfreevars;
  code.has_rest = (fields.co_flags & CO_VARARGS) != 0;
  code.has_other_keywords = (fields.co_flags & CO_VARKEYWORDS) != 0;
  code.is_generator = (fields.co_flags & CO_GENERATOR) != 0;
  code.is_simple = code.all_parameters() == code.positional && !code.is_generator;
}

/// The library lies beside the extension.
void load_compiler() {
  const py::object path = import_from("relight._program", "COMPILER");
  void* const library =
      dlopen(py::bytes(own(PyUnicode_EncodeFSDefault(path.ptr()))).cast<std::string>().c_str(),
             RTLD_NOW | RTLD_LOCAL);
  void* const symbol = library != nullptr ? dlsym(library, compiler::generate_symbol) : nullptr;
  codes().generate = reinterpret_cast<compiler::Generate>(symbol);
  if (symbol == nullptr) {
    codes().missing = std::string("this executor cannot load the compiler: ") + dlerror();
    PySys_FormatStderr("Python functions are interpreted, since %s\n", codes().missing.c_str());
  }
}

compiler::Instruction read_instruction(py::handle form, Code& code) {
  const auto field = [&](int index) { return py::handle(PyTuple_GET_ITEM(form.ptr(), index)); };
  const Operation& operation = operation_named(field(0).cast<std::string_view>());
  compiler::Instruction instruction{.op = operation.op, .number = operation.number};
  instruction.result = field(1).cast<int>();
  for (const py::handle operand : field(2)) instruction.operands.push_back(operand.cast<int>());
  if (PyLong_Check(field(3).ptr())) instruction.number = field(3).cast<int>();
  instruction.target = field(4).cast<int>();
  instruction.handler = field(5).cast<int>();
  if (operation.run == nullptr) return instruction;
  Site& site = code.sites.emplace_back();
  site.run = operation.run;
  site.code = &code;
  site.offset = field(6).cast<int>();
  site.line = field(7).cast<int>();
  site.operands = instruction.operands.size();
  site.detail = field(3).inc_ref().ptr();
  site.detail_value = permanent(site.detail);
  site.silent_clause = permanent(field(8).ptr());
  if (operation.name == "store_attribute") codes().assigned_names.insert(site.detail);
  instruction.site = &site;
  return instruction;
}

/// The functions that go to the compiler together, and so lie together in memory.
struct Batch {
  std::vector<Code*> codes;
  std::vector<compiler::Function> functions;

  void add(Code& code) {
    static constinit Import translate("relight._compiler.translate", "translate");
    static constinit Import unbound(fallbacks_module, "ABSENT");
    if (code.entry != nullptr || !code.refusal.empty() || std::ranges::count(codes, &code) > 0)
      return;
    const py::object form = python::call(translate.get(), code.object);
    if (PyUnicode_Check(form.ptr())) {
      code.refusal = form.attr("encode")("utf-8", "replace").cast<std::string>();
      return;
    }
    compiler::Function function{.variables = form.attr("variables").cast<int>(),
                                .locals = form.attr("locals").cast<int>(),
                                .parameters = static_cast<int>(code.all_parameters()),
                                .cells = static_cast<int>(code.cells),
                                .globals = form.attr("globals").cast<int>(),
                                .is_generator = code.is_generator};
    code.variables = function.variables;
    code.locals = function.locals;
    for (const py::handle each : form.attr("instructions")) {
      function.instructions.push_back(read_instruction(each, code));
    }
    for (const py::handle constant : form.attr("constants")) {
      function.constants.push_back(constant.ptr() == unbound.get() ? absent
                                                                   : permanent(constant.ptr()));
      if (Code* inner = PyCode_Check(constant.ptr()) ? code_of(constant.ptr()) : nullptr)
        add(*inner);
    }
    codes.push_back(&code);
    functions.push_back(std::move(function));
  }
};

/// Compiled code may still hold the object that a Cache lets go of.
void replace(py::object& held, PyObject* other) {
  if (held.ptr() == other) return;
  if (held) keep(held.release().ptr());
  held = hold(other);
}

}  // namespace

Value Cache::set(PyObject* owner, PyObject* found) {
  epoch_ = fallbacks.epoch;
  replace(owner_, owner);
  if (found_.ptr() == found && (value_.head & needs_self) == 0) return get();
  replace(found_, found);
  value_ = unbox_outside_heap(found);
  needs_unboxing_ = value_.is(Kind::absent);
  return get();
}

Value Cache::set_method(PyObject* owner, PyObject* descriptor, Value method) {
  set(owner, descriptor);
  return value_ = method;
}

Value Cache::unbox_found() const { return unbox(found_); }

bool DirectCall::aim_at(const Code& compiled, PyObject* python_function) {
  if (compiled.entry == nullptr || !compiled.is_simple) return false;
  *this = {compiled.entry, python_function, hold(PyFunction_GET_CODE(python_function))};
  for (std::uint32_t i = 0; i < compiled.cells; ++i)
    cells.push_back(object(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(function), i)));
  return true;
}

Site::InTask& Site::use_in_task() {
  if (!std::exchange(task.is_used, true)) codes().sites_in_task.push_back(this);
  return task;
}

Code::InTask& Code::use_in_task() {
  if (!std::exchange(task.is_used, true)) codes().codes_in_task.push_back(this);
  return task;
}

Code* code_of(PyObject* code_object) {
  // Later versions of the format write equal objects differently, by their reference counts.
  constexpr int without_references = 2;
  PyObject* marshalled = PyMarshal_WriteObjectToString(code_object, without_references);
  if (marshalled == nullptr) {
    static constinit Import without_slices(fallbacks_module, "without_slices");
    PyErr_Clear();
    marshalled = PyMarshal_WriteObjectToString(
        python::call(without_slices.get(), py::handle(code_object)).ptr(), without_references);
  }
  if (marshalled == nullptr) {
    PyErr_Clear();  // Someone has put a live object among its constants.
    return nullptr;
  }
  std::string content(view_of_bytes(own(marshalled)));
  auto& known = codes().by_content;
  if (const auto found = known.find(content); found != known.end()) return &found->second;
  if (known.size() == max_codes) return nullptr;
  Code& code = known[std::move(content)];
  code.object = hold(code_object);
  read_signature(code);
  return &code;
}

bool compile(Code& code) {
  if (code.entry != nullptr || !code.refusal.empty()) return code.entry != nullptr;
  Batch batch;
  batch.add(code);
  python_has_run();
  if (!code.refusal.empty()) return false;
  if (codes().generate == nullptr && codes().missing.empty()) load_compiler();
  std::string failure = codes().missing;
  if (failure.empty()) codes().generate(batch.functions, describe_runtime(), failure);
  for (std::size_t i = 0; i < batch.codes.size(); ++i) {
    batch.codes[i]->entry = failure.empty() ? batch.functions[i].entry : nullptr;
    batch.codes[i]->refusal = failure;
  }
  return failure.empty();
}

bool is_compiler_loaded() { return codes().generate != nullptr; }

bool is_assigned(PyObject* name) { return codes().assigned_names.contains(name); }

void forget_task_objects() {
  // A Root that has outlived the task may still lead to what a Cache holds.
  if (heap::hot.pins > 0 || heap::hot.scopes > 0) return;
  python_has_run();
  forget_watched_dicts();
  for (Site* site : std::exchange(codes().sites_in_task, {})) {
    site->forget_answer();
    std::exchange(site->task, {});
  }
  for (Code* code : std::exchange(codes().codes_in_task, {})) std::exchange(code->task, {});
  forget_python_tables();
  forget_lasting_values();
  if (!heap::hot.kept.empty()) heap::drop_all();
}

}  // namespace relight::python::runtime
