#pragma once

#include "frame.hpp"

namespace relight::compiler {

/// Adds the function's machine code, which works at any address, to `code`. It simplifies it first.
void emit(Function& function, const Runtime& runtime, Code& code);

}  // namespace relight::compiler
