#pragma once

#include "relight/compiler/value.hpp"

/// All that machine code knows of the runtime that it calls.
namespace relight::compiler {

/// What an instruction has of its own. The runtime may change it at any time.
struct Site {
  /// A function that returns a Value and throws nothing.
  const void* run = nullptr;
  /// For Op::look_up: `answer` holds for an operand with this key, while the two counters of
  /// changes add up to `version`. No operand has the key zero.
  std::uint64_t key = 0;
  const std::uint64_t* counters[2] = {};
  std::uint64_t version = 0;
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

  /// Offsets in a list. Its size and capacity have 32 bits, and hold only while `boxed` is null.
  struct {
    int boxed, items, size, capacity;
  } list;
  /// An object can be a list of objects too, and those can be floats. These are the offsets of an
  /// object's type, of such a list's items and size, and of such a float's number.
  struct {
    int type, items, size, number;
    const void* list_type;
    const void* float_type;
  } object;
  /// Offsets in a cell, whose content holds only while `boxed` is null.
  struct {
    int boxed, content;
  } cell;
  /// Offsets in an iterator.
  struct {
    int type, source, other_source, index, stop, step, pair;
  } iterator;
  /// The type of an iterator that is at `index` of the sequence `source`, and its index at the end.
  const void* sequence_iterator;
  std::int64_t exhausted;
  /// The type of one that is at `index` of two sequences, and has room for a `pair` of their items.
  /// An integer as its `source` stands for the sequence that counts on from there.
  const void* pairs_iterator;
  /// The type of one that counts from `index` to `stop`, by a `step` that cannot overflow.
  const void* range_iterator;
};

}  // namespace relight::compiler
