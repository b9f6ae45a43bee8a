#pragma once

#include "arithmetic.hpp"

namespace relight::compiler {

/// Emits the common cases of the instructions that have some.
class FastPaths {
 public:
  FastPaths(Code& code, Frame& frame, const Runtime& runtime)
      : code_(code), frame_(frame), runtime_(runtime), arithmetic_(code, frame) {}

  bool exist_for(const Instruction& now) const;
  /// The code goes to `slow` for any other case, before it has changed anything.
  void emit(const Instruction& now, Place& slow);

 private:
  void tick(Place& slow);
  void truth(const Instruction& now, Place& slow);
  void look_up(const Instruction& now, Place& slow);
  void content(const Instruction& now, Place& slow);

  /// Takes a tuple or a list in rax and rdx, and leaves its size and its items there.
  void open_sequence(Place& other);
  /// Takes a sequence in rax and rdx and an index in rcx, and leaves the item in r8 and r9.
  void load_item(Place& beyond, Place& slow);
  /// The same for a list of objects, if the item is a float.
  void load_float_object(Place& beyond, Place& slow);
  void index(const Instruction& now, Place& slow);
  void store(const Instruction& now, Place& slow);
  void unpack(const Instruction& now, Place& slow);
  void next(const Instruction& now, Place& slow);
  // These take the iterator in rsi, and its index in rcx.
  void next_of_range(const Instruction& now, Place& slow);
  void next_of_sequence(const Instruction& now, Place& slow);
  void next_of_pairs(const Instruction& now, Place& slow);
  void advance(Place& slow);
  /// Leaves a native list in rsi.
  void open_list(Register list, Place& slow);
  void append(const Instruction& now, Place& slow);
  void tuple(const Instruction& now, Place& slow);

  Code& code_;
  Frame& frame_;
  const Runtime& runtime_;
  Arithmetic arithmetic_;
};

}  // namespace relight::compiler
