#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <sys/types.h>

#include "relight/core/file.hpp"
#include "relight/wire/executor.hpp"

/// Reads a worker's stack from outside. The worker gets no signal and runs no code for it, so its
/// sleeps and system calls go on as if nobody had looked.
namespace relight::executor::stack {

/// `relight-executor --read-stack PID PYTHON_LAYOUT` writes an encoded StackTaken to its output.
inline constexpr const char* reader_flag = "--read-stack";
int run_reader(const char* pid, const char* python_layout);

/// The memory of another process.
class Memory {
 public:
  /// Throws if the system does not allow it.
  explicit Memory(pid_t pid);

  /// Fewer than `size` if its mapping ends before that.
  std::string bytes_at(std::uint64_t address, std::size_t size) const;
  /// Throws if nothing is mapped there.
  template <class Value = std::uint64_t>
  Value at(std::uint64_t address) const {
    Value value{};
    read_all(address, {reinterpret_cast<char*>(&value), sizeof value});
    return value;
  }

 private:
  void read_all(std::uint64_t address, std::span<char> buffer) const;

  Fd file_;
};

/// `layout` is the address of the worker's PythonLayout. The worker is not stopped.
wire::StackTakenT read_python_stack(const Memory& memory, std::uint64_t layout);
/// A thread that is computing is stopped, while its registers and the top of its stack are copied.
wire::StackTakenT read_native_stack(const Memory& memory, pid_t pid);

}  // namespace relight::executor::stack
