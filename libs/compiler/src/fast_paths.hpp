#pragma once

#include "frame.hpp"

namespace relight::compiler {

/// Emits the common cases of the instructions that have some.
class FastPaths {
 public:
  FastPaths(Code& code, Frame& frame, const Runtime& runtime)
      : code_(code), frame_(frame), runtime_(runtime) {}

  bool exist_for(const Instruction& now) const;
  /// The code goes to `slow` for any other case, before it has changed anything.
  void emit(const Instruction& now, Place& slow);

 private:
  void tick(Place& slow);
  void truth(const Instruction& now, Place& slow);
  void look_up(const Instruction& now, Place& slow);

  /// Takes a tuple or a list in rax and rdx, and leaves its size and its items there.
  void open_sequence(Place& slow);
  void index(const Instruction& now, Place& slow);
  void unpack(const Instruction& now, Place& slow);
  void next(const Instruction& now, Place& slow);
  void append(const Instruction& now, Place& slow);
  void tuple(const Instruction& now, Place& slow);

  void on_numbers(const Instruction& now, Place& slow);
  void on_integers(const Instruction& now, Place& slow);
  void on_reals(const Instruction& now, Place& slow);
  /// Also takes an integer that is surely exact as a float.
  void load_real(const Xbyak::Xmm& target, Register source, Place& slow);

  Code& code_;
  Frame& frame_;
  const Runtime& runtime_;
};

}  // namespace relight::compiler
