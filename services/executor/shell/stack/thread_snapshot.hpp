#pragma once

#include <array>
#include <optional>
#include <string>

#include "reader.hpp"

namespace relight::executor::stack {

/// A thread at one moment: all that is needed to unwind its stack later.
struct ThreadSnapshot {
  /// DWARF's numbers of some registers of x86-64.
  static constexpr std::size_t frame_pointer = 6;
  static constexpr std::size_t stack_pointer = 7;
  static constexpr std::size_t program_counter = 16;

  /// At least the last two of those are known.
  std::array<std::optional<std::uint64_t>, 17> registers;
  /// The innermost part of the stack. The rest changes seldom, and can be read later.
  std::string stack_top;
};

/// Of the process's first thread. Throws if the system does not allow it.
ThreadSnapshot take_snapshot(const Memory& memory, pid_t pid);

}  // namespace relight::executor::stack
