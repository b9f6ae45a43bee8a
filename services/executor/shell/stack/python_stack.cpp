// Follows CPython's chain of frames in a worker that goes on running. Any pointer may be stale by
// the time that it is followed, so all is checked, and a reading that makes no sense is repeated.

#include <algorithm>
#include <cstring>
#include <vector>

#include <fmt/core.h>

#include "reader.hpp"
#include "relight/core/error.hpp"
#include "relight/core/text.hpp"
#include "relight/core/units.hpp"
#include "relight/worker/python_layout.hpp"

namespace relight::executor::stack {
namespace {

constexpr int max_readings = 50;
constexpr std::size_t max_python_frames = 10'000;
constexpr std::uint64_t max_text_length = 1024;
/// In every object: its type; and in one of variable size, that size.
constexpr std::uint64_t type_offset = 8;
constexpr std::uint64_t size_offset = 16;
/// Frames with an owner from this one on are the interpreter's own, and have no code to show.
constexpr char first_internal_owner = 3;

/// The signed number at the start of `bytes`: six bits to a byte, with the sign in the lowest bit.
int signed_varint(std::string_view bytes) {
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(bytes.size(), 5); ++i) {
    value |= (bytes[i] & 0x3fU) << (6 * i);
    if ((bytes[i] & 0x40U) == 0) break;
  }
  const auto size = static_cast<int>(value >> 1);
  return (value & 1U) != 0 ? -size : size;
}

/// How far below a function's first line an instruction is, by its `co_linetable`. An entry starts
/// with the only one of its bytes that has the top bit, then four bits for its form, and then three
/// for how many instructions it covers.
std::int64_t lines_before(std::string_view table, std::int64_t instruction) {
  std::int64_t lines = 0;
  for (std::size_t i = 0; i < table.size() && instruction >= 0; ++i) {
    const auto head = static_cast<unsigned char>(table[i]);
    if (head < 0x80) continue;
    const int form = (head >> 3) & 15;
    if (form == 11 || form == 12) lines += form - 10;
    if (form == 13 || form == 14) lines += signed_varint(table.substr(i + 1));
    instruction -= (head & 7) + 1;
  }
  return lines;
}

class Interpreter {
 public:
  Interpreter(const Memory& memory, std::uint64_t layout)
      : memory_(memory), layout_(memory.at<worker::PythonLayout>(layout)) {}

  /// The frames of the task that are not Relight's, innermost first.
  std::vector<wire::StackFrameT> read_frames() const {
    const std::uint64_t compiled = memory_.at(layout_.compiled_code);
    std::vector<wire::StackFrameT> frames;
    // How many of them the compiled step has called.
    std::size_t called = 0;
    for (const auto& [code, instruction] : read_chain()) {
      frames.push_back(describe(code, instruction));
      if (compiled != 0 && is_stand_in(frames.back(), code)) called = frames.size();
    }
    // Relight's outermost frame was called by whatever started the worker.
    const auto is_relights = [this](const auto& frame) { return is_in_package(frame); };
    const auto outermost = std::find_if(frames.rbegin(), frames.rend(), is_relights);
    if (outermost == frames.rend()) throw Error("its stack changed while it was read");
    frames.erase(outermost.base(), frames.end());
    if (compiled != 0) add_compiled(frames, describe(compiled, 0), called);
    std::erase_if(frames, is_relights);
    return frames;
  }

 private:
  struct Link {
    std::uint64_t code;
    std::uint64_t instruction;
  };

  /// Compiled code calls into CPython through a stand-in frame. That has the name of the calling
  /// function, and is made to begin at the line of the call.
  bool is_stand_in(const wire::StackFrameT& frame, std::uint64_t code) const {
    return !frame.function.ends_with('>') && !is_in_package(frame) &&
           frame.place == describe(code, 0).place;
  }

  static void add_compiled(std::vector<wire::StackFrameT>& frames, wire::StackFrameT step,
                           std::size_t called) {
    // Its own stand-in has the exact line.
    if (std::ranges::count(frames, step.function, &wire::StackFrameT::function) > 0) return;
    step.compiled = true;
    frames.insert(frames.begin() + std::min(called, frames.size()), std::move(step));
  }

  bool is_in_package(const wire::StackFrameT& frame) const {
    const auto& package = layout_.package;
    return frame.place.starts_with(
        std::string_view{package.data(), strnlen(package.data(), package.size())});
  }

  std::vector<Link> read_chain() const {
    std::uint64_t frame = memory_.at(layout_.current_frame);
    if (layout_.in_c_frame >= 0) frame = memory_.at(frame + layout_.in_c_frame);
    std::vector<Link> chain;
    for (std::size_t depth = 0; frame != 0; ++depth) {
      if (depth == max_python_frames) throw Error("its stack is too deep");
      // From Python 3.14 on, the low bits of a reference are flags.
      const std::uint64_t code = memory_.at(frame + layout_.frame.code) & ~std::uint64_t{7};
      if (memory_.at<char>(frame + layout_.frame.owner) < first_internal_owner) {
        chain.push_back({code, memory_.at(frame + layout_.frame.instruction)});
      }
      frame = memory_.at(frame + layout_.frame.previous);
    }
    return chain;
  }

  /// With an `instruction` of zero, the place is where the function is defined.
  wire::StackFrameT describe(std::uint64_t code, std::uint64_t instruction) const {
    const auto offset =
        static_cast<std::int64_t>(instruction - code - layout_.code.instructions) / 2;
    if (memory_.at(code + type_offset) != layout_.code_type ||
        (instruction != 0 &&
         (offset < -1 || offset > memory_.at<std::int64_t>(code + size_offset)))) {
      throw Error("its stack changed while it was read");
    }
    std::int64_t line = memory_.at<int>(code + layout_.code.first_line);
    if (instruction != 0) {
      const std::uint64_t table = memory_.at(code + layout_.code.line_table);
      const std::uint64_t size = std::min(memory_.at(table + size_offset), 16 * MiB);
      line += lines_before(memory_.bytes_at(table + layout_.bytes_data, size), offset);
    }
    return {.function = text_at(memory_.at(code + layout_.code.name)),
            .place = fmt::format("{}:{}", text_at(memory_.at(code + layout_.code.file)), line)};
  }

  std::string text_at(std::uint64_t text) const {
    // Its state has two bits for interning, three for the size of a character, and then two flags.
    const auto state = memory_.at<std::uint8_t>(text + layout_.text.state);
    const std::size_t width = (state >> 2) & 7U;
    const bool compact = (state & 0x20U) != 0;
    const bool ascii = (state & 0x40U) != 0;
    if (!compact || width == 0 || width > sizeof(std::uint32_t)) return "?";
    const std::string stored =
        memory_.bytes_at(text + (ascii ? layout_.text.ascii_data : layout_.text.other_data),
                         width * std::min(memory_.at(text + size_offset), max_text_length));
    std::string utf8;
    for (std::size_t i = 0; i + width <= stored.size(); i += width) {
      std::uint32_t point = 0;
      std::memcpy(&point, &stored[i], width);
      append_utf8(utf8, point);
    }
    return utf8;
  }

  const Memory& memory_;
  worker::PythonLayout layout_;
};

}  // namespace

wire::StackTakenT read_python_stack(const Memory& memory, std::uint64_t layout) {
  const Interpreter interpreter{memory, layout};
  wire::StackTakenT stack;
  // Between two calls of a short function, there is no frame of the user's either.
  for (int reading = 0; reading < max_readings; ++reading) {
    try {
      stack.frames = interpreter.read_frames();
      if (!stack.frames.empty()) return {.frames = std::move(stack.frames)};
      stack.problem = "it is in Relight's own code, and not in a function of yours";
    } catch (const Error& error) {
      if (stack.problem.empty()) stack.problem = error.what();
    }
  }
  return stack;
}

}  // namespace relight::executor::stack
