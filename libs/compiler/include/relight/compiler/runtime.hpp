#pragma once

#include "relight/compiler/value.hpp"

/// All that machine code knows of the runtime that it calls.
namespace relight::compiler {

/// What an instruction has of its own. The runtime may change it at any time.
struct Site {
  /// A function that returns a Value and throws nothing.
  const void* run = nullptr;
  /// For Op::look_up: `answer` holds for an operand with this key, while it is this epoch.
  std::uint64_t key = 0;
  std::uint64_t epoch = 0;
  Value answer{};
};

/// The bits of a head that tell a value's type.
inline constexpr std::uint32_t type_bits = 0xFFFF00FF;

/// An object's address. Any other value has an odd number, which stands for its type.
constexpr std::uint64_t site_key_of(Value value) {
  return value.is(Kind::object) ? value.bits : 2 * (value.head & type_bits) + 1;
}

struct Runtime {
  /// The heap's free stretch. An allocation follows a word that has their joint size and this flag.
  char** heap_next;
  char** heap_limit;
  std::uint64_t holds_values;
  /// Each turn of a loop adds a tick. The one that reaches `next_poll` is left to the runtime.
  std::uint64_t* ticks;
  std::uint64_t* next_poll;
  const std::uint64_t* epoch;

  /// Offsets in a list. Its size and capacity have 32 bits, and hold only while `boxed` is null.
  struct {
    int boxed, items, size, capacity;
  } list;
  /// Offsets in an iterator.
  struct {
    int type, source, index, stop, step;
  } iterator;
  /// The type of an iterator that is at `index` of the sequence `source`, and its index at the end.
  const void* sequence_iterator;
  std::int64_t exhausted;
  /// The type of one that counts from `index` to `stop`, by a `step` that cannot overflow.
  const void* range_iterator;
};

}  // namespace relight::compiler
