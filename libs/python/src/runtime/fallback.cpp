#include "runtime/fallback.hpp"

#include <algorithm>

#include <boost/container/small_vector.hpp>
#include <frameobject.h>

#include "runtime/boxing.hpp"
#include "runtime/classes.hpp"
#include "runtime/code.hpp"
#include "runtime/compare.hpp"

namespace relight::python::runtime {
namespace {

constexpr std::uint64_t plain_call_cost = 1;
constexpr std::uint64_t other_call_cost = 4;

/// Boxed arguments, after a free place for a function.
class BoxedArguments {
 public:
  explicit BoxedArguments(std::span<const Value> values) : objects_(1 + values.size()) {
    for (std::size_t i = 0; i < values.size(); ++i) objects_[1 + i] = box_argument(values[i]);
  }

  /// Passes `first` before the others, if there is one.
  PyObject* call(PyObject* function, py::handle first, std::size_t keywords, py::handle names) {
    objects_[0] = hold(first.ptr());
    const std::size_t skipped = first ? 0 : 1;
    return PyObject_Vectorcall(function, &objects_[0].ptr() + skipped,
                               objects_.size() - skipped - keywords, names.ptr());
  }

 private:
  static_assert(sizeof(py::object) == sizeof(PyObject*));
  boost::container::small_vector<py::object, 8> objects_;
};

/// A new reference, or null. Python 3.11 would give None for an exception that has none.
PyObject* traceback_of(py::handle exception) {
  PyObject* const traceback = PyException_GetTraceback(exception.ptr());
  if (traceback != Py_None) return traceback;
  Py_DECREF(traceback);
  return nullptr;
}

void remove_from_traceback(PyObject* function) {
  if (!PyFunction_Check(function)) return;
  const py::object exception = take_exception();
  const auto top = py::reinterpret_steal<py::object>(traceback_of(exception));
  if (top) {
    const auto& entry = *reinterpret_cast<PyTracebackObject*>(top.ptr());
    const py::object code = own(reinterpret_cast<PyObject*>(PyFrame_GetCode(entry.tb_frame)));
    if (code.ptr() == PyFunction_GET_CODE(function)) {
      auto* const rest = reinterpret_cast<PyObject*>(entry.tb_next);
      PyException_SetTraceback(exception.ptr(), rest != nullptr ? rest : Py_None);
    }
  }
  restore_exception(exception);
}

py::object globals_of(const Code& code) {
  return code.task.globals ? code.task.globals : own(PyDict_New());
}

py::object caller_at(Site& site, const Arguments& arguments) {
  static constinit Import caller(fallbacks_module, "caller");
  const std::size_t any_arity = site.task.callers.size() - 1;
  const std::size_t arity =
      arguments.keywords == 0 ? std::min<std::size_t>(arguments.count, any_arity) : any_arity;
  if (!site.task.callers[arity]) {
    site.use_in_task().callers[arity] =
        python::call(caller.get(), site.code->object, globals_of(*site.code), py::int_(site.line),
                     py::int_(arity));
  }
  return site.task.callers[arity];
}

/// Whether a plain function that is given this neither warns nor looks at its caller's frame. It
/// may still run the user's code, for what a container holds.
bool is_unaware_of_frames(Value value) {
  if (!value.is(Kind::object)) return !value.is(Kind::instance);
  PyTypeObject* const type = Py_TYPE(object_of(value));
  return type == &PyList_Type || type == &PyDict_Type || type == &PySet_Type || is_plain(value) ||
         class_of(type).shape == Shape::container;
}

/// Does the accounts of a call that has returned `result`.
Value after_call(PyObject* result, Site* site, bool was_plain) {
  fallbacks.cost += was_plain ? plain_call_cost : other_call_cost;
  fallbacks.last = fallbacks.site = site;
  if (!was_plain) python_has_run();
  return unbox_result(result);
}

}  // namespace

bool is_plain_otherwise(Value value, int depth) {
  if (value.is(Kind::tuple)) {
    const auto is_plain_item = [&](Value item) {
      return item.kind() < Kind::tuple || is_plain_otherwise(item, depth + 1);
    };
    return class_index(value) == 0 && depth < max_leaf_depth &&
           std::ranges::all_of(items_of(value), is_plain_item);
  }
  if (!value.is(Kind::object)) return false;
  PyObject* const held = object_of(value);
  auto* const type =
      PyType_CheckExact(held) ? reinterpret_cast<PyTypeObject*>(held) : Py_TYPE(held);
  if (class_of(type).shape != Shape::plain) return false;
  if (PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) != 0) known_plain_type(type) = type;
  return true;
}

Value call_python(PyObject* function, const Arguments& arguments, bool is_plain_function) {
  const std::span values(arguments.values, arguments.count);
  const bool plain =
      is_plain_function && std::ranges::all_of(values, [](Value each) { return is_plain(each); });
  Site* const site = fallbacks.site;
  PyObject* result = nullptr;
  if (plain && arguments.keywords == 0 && arguments.count - 1 < 2) {
    const py::object first = box_argument(values[0]);
    const py::object second = values.size() == 2 ? box_argument(values[1]) : py::object();
    PyObject* const both[] = {first.ptr(), second.ptr()};
    result = PyObject_Vectorcall(function, both, values.size(), nullptr);
  } else {
    BoxedArguments boxed(values);
    py::object names;
    if (arguments.keywords > 0)
      names = box(value_at(Kind::tuple, arguments.names, arguments.keywords));
    if (plain || site == nullptr ||
        (is_plain_function && std::ranges::all_of(values, is_unaware_of_frames))) {
      result = boxed.call(function, {}, arguments.keywords, names);
    } else {
      const py::object caller = caller_at(*site, arguments);
      result = boxed.call(caller.ptr(), function, arguments.keywords, names);
      if (result == nullptr) remove_from_traceback(caller.ptr());
    }
  }
  return after_call(result, site, plain);
}

Value operate_in_python(const Import& function, std::initializer_list<Value> operands) {
  const auto count = static_cast<std::uint32_t>(operands.size());
  return call_python(function.get(), {const_cast<Value*>(operands.begin()), count}, true);
}

Value call_fallback(PyObject* function, std::span<const Value> operands) {
  Site* const site = fallbacks.site;
  PyObject* const result = BoxedArguments(operands).call(function, {}, 0, {});
  if (result == nullptr) remove_from_traceback(function);
  return after_call(result, site, false);
}

py::object take_exception() {
  py::object type;
  py::object exception;
  py::object traceback;
  PyErr_Fetch(&type.ptr(), &exception.ptr(), &traceback.ptr());
  PyErr_NormalizeException(&type.ptr(), &exception.ptr(), &traceback.ptr());
  PyException_SetTraceback(exception.ptr(), traceback ? traceback.ptr() : Py_None);
  return exception;
}

Value restore_exception(py::handle exception) {
  PyErr_Restore(Py_NewRef(Py_TYPE(exception.ptr())), Py_NewRef(exception.ptr()),
                traceback_of(exception));
  return error;
}

void add_to_traceback(const Site& site) noexcept {
  static constinit Import without_cells(fallbacks_module, "without_cells");
  const py::object exception = take_exception();
  try {
    Code& code = *site.code;
    if (!code.task.frame) {
      const py::object shell = python::call(without_cells.get(), code.object);
      code.use_in_task().frame = own(reinterpret_cast<PyObject*>(
          PyFrame_New(PyThreadState_Get(), reinterpret_cast<PyCodeObject*>(shell.ptr()),
                      globals_of(code).ptr(), nullptr)));
    }
    const py::object held =
        own(reinterpret_cast<PyObject*>(PyObject_GC_New(PyTracebackObject, &PyTraceBack_Type)));
    auto& entry = *reinterpret_cast<PyTracebackObject*>(held.ptr());
    entry.tb_next = reinterpret_cast<PyTracebackObject*>(traceback_of(exception));
    entry.tb_frame = reinterpret_cast<PyFrameObject*>(code.task.frame.inc_ref().ptr());
    entry.tb_lasti = site.offset;
    entry.tb_lineno = site.line;
    PyObject_GC_Track(held.ptr());
    PyException_SetTraceback(exception.ptr(), held.ptr());
  } catch (...) {
    PyErr_Clear();  // The user's exception matters more than this line of its traceback.
  }
  restore_exception(exception);
}

}  // namespace relight::python::runtime
