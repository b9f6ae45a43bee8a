#include "stack_layout.hpp"

#include <cstddef>

// CPython has no API that reads frames without the GIL, which a stuck task may never let go of.
#define Py_BUILD_CORE
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif

namespace relight::python {

worker::PythonLayout stack_layout(std::string_view package) {
  const auto address = [](const void* object) { return reinterpret_cast<std::uintptr_t>(object); };
  using Frame = _PyInterpreterFrame;
  worker::PythonLayout layout;
#if PY_VERSION_HEX >= 0x030D0000
  layout.current_frame = address(&PyThreadState_Get()->current_frame);
  layout.frame.code = offsetof(Frame, f_executable);
  layout.frame.instruction = offsetof(Frame, instr_ptr);
#else
  layout.current_frame = address(&PyThreadState_Get()->cframe);
  layout.in_c_frame = offsetof(_PyCFrame, current_frame);
  layout.frame.code = offsetof(Frame, f_code);
  layout.frame.instruction = offsetof(Frame, prev_instr);
#endif
  layout.frame.previous = offsetof(Frame, previous);
  layout.frame.owner = offsetof(Frame, owner);
  layout.compiled_code = address(&running_compiled);
  layout.code_type = address(&PyCode_Type);
  layout.code = {.file = offsetof(PyCodeObject, co_filename),
                 .name = offsetof(PyCodeObject, co_qualname),
                 .first_line = offsetof(PyCodeObject, co_firstlineno),
                 .line_table = offsetof(PyCodeObject, co_linetable),
                 .instructions = offsetof(PyCodeObject, co_code_adaptive)};
  layout.text = {.state = offsetof(PyASCIIObject, state),
                 .ascii_data = sizeof(PyASCIIObject),
                 .other_data = sizeof(PyCompactUnicodeObject)};
  layout.bytes_data = offsetof(PyBytesObject, ob_sval);
  package.copy(layout.package.data(), layout.package.size() - 1);
  return layout;
}

}  // namespace relight::python
