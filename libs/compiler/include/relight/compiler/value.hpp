#pragma once

#include <cstdint>

/// A Python value as compiled code holds it: in two registers, with no reference count.
namespace relight::compiler {

enum class Kind : std::uint8_t {
  // These lie in the value itself, and their head is only the kind.
  none,
  boolean,
  integer,
  real,  ///< Never NaN, which stays an object because containers compare it by identity.

  // These point to their bytes or items, and have their size in the head.
  text,
  bytes,
  tuple,

  // These point to a struct of the runtime, which can be replaced by a Python object.
  list,
  dict,
  set,
  instance,
  iterator,
  closure,
  cell,
  range,
  view,
  match,
  getter,
  method,
  translation,

  object,   ///< Any Python object but None, True and False.
  builtin,  ///< A method of the table of built-ins, between its lookup and its call.

  // These are no values, but say why there is none.
  absent,    ///< An unbound variable, or an argument that was left out.
  end,       ///< An iterator has no more items.
  declined,  ///< The runtime leaves this case to CPython.
  error,     ///< A Python exception is pending.
};

/// A bit for each Kind.
using Kinds = std::uint32_t;

struct Value {
  static constexpr int size_shift = 32;

  /// The kind in the lowest byte, and a size in the upper half. The rest is the runtime's.
  std::uint64_t head;
  /// A number, or an address.
  std::uint64_t bits;

  constexpr Kind kind() const { return static_cast<Kind>(head & 0xFF); }
  constexpr bool is(Kind other) const { return kind() == other; }
  constexpr std::uint32_t size() const { return head >> size_shift; }
};

}  // namespace relight::compiler
