#pragma once

#include <string_view>

#include "relight/compiler/function.hpp"

namespace relight::python::runtime {

/// What an instruction of relight._compiler.translate does.
struct Operation {
  std::string_view name;
  compiler::Op op;
  /// The first function of its Site. Null if machine code does it all.
  const void* run = nullptr;
  int number = 0;
};
const Operation& operation_named(std::string_view name);

const compiler::Runtime& describe_runtime();

}  // namespace relight::python::runtime
