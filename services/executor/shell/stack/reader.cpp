#include "reader.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "relight/core/error.hpp"

namespace relight::executor::stack {
namespace {

constexpr std::size_t max_shown_frames = 32;
constexpr std::size_t max_function_bytes = 160;
constexpr std::size_t max_place_bytes = 512;

void shorten(wire::StackTakenT& stack) {
  auto& frames = stack.frames;
  if (frames.size() > max_shown_frames) {
    const auto gap = frames.erase(frames.begin() + (max_shown_frames / 2),
                                  frames.end() - (max_shown_frames / 2));
    frames.insert(gap, {.function = "..."});
  }
  for (wire::StackFrameT& frame : frames) {
    if (frame.function.size() > max_function_bytes)
      frame.function.replace(max_function_bytes, frame.function.size(), "...");
    frame.place.erase(0, frame.place.size() - std::min(frame.place.size(), max_place_bytes));
  }
}

}  // namespace

Memory::Memory(pid_t pid)
    : file_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_) throw_errno("the executor may not read its worker's memory");
}

std::string Memory::bytes_at(std::uint64_t address, std::size_t size) const {
  std::string bytes(size, '\0');
  const ssize_t count = pread(file_.get(), bytes.data(), size, static_cast<off_t>(address));
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

void Memory::read_all(std::uint64_t address, std::span<char> buffer) const {
  if (pread(file_.get(), buffer.data(), buffer.size(), static_cast<off_t>(address)) !=
      std::ssize(buffer)) {
    throw Error("its stack changed while it was read");
  }
}

int run_reader(const char* pid, const char* python_layout) {
  wire::StackTakenT stack;
  try {
    const pid_t worker = std::stoi(pid);
    const std::uint64_t layout = std::stoull(python_layout);
    const Memory memory{worker};
    stack = layout != 0 ? read_python_stack(memory, layout) : read_native_stack(memory, worker);
  } catch (const std::exception& error) {
    stack.problem = error.what();
  }
  shorten(stack);
  write_all(STDOUT_FILENO, wire::encode_table(stack), "the stack");
  return 0;
}

}  // namespace relight::executor::stack
