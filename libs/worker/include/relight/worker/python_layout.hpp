#pragma once

#include <array>
#include <cstdint>

namespace relight::worker {

/// Where a Python worker's interpreter keeps its stack. With this, another process can read the
/// stack while the task runs on, whatever the version of Python. All numbers are addresses in the
/// worker, or offsets in CPython's structs.
struct PythonLayout {
  /// Holds the address of the innermost frame. Before Python 3.13, it holds that of a struct which
  /// has this address at `in_c_frame`.
  std::uint64_t current_frame = 0;
  std::int64_t in_c_frame = -1;
  /// Holds the address of the code object of the step that runs as native code, or zero.
  std::uint64_t compiled_code = 0;
  std::uint64_t code_type = 0;

  struct {
    std::uint32_t previous, code, instruction, owner;
  } frame{};
  struct {
    std::uint32_t file, name, first_line, line_table, instructions;
  } code{};
  struct {
    std::uint32_t state, ascii_data, other_data;
  } text{};
  std::uint32_t bytes_data = 0;

  /// How the file names of Relight's own frames start.
  std::array<char, 1024> package{};
};

}  // namespace relight::worker
