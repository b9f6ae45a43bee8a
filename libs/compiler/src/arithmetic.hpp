#pragma once

#include "frame.hpp"

namespace relight::compiler {

/// Emits the operators, from Op::power on, for integers and floats.
class Arithmetic {
 public:
  Arithmetic(Code& code, Frame& frame) : code_(code), frame_(frame) {}

  bool applies_to(const Instruction& now) const;
  /// As FastPaths::emit().
  void emit(const Instruction& now, Place& slow);

 private:
  void on_integers(const Instruction& now, Place& slow);
  /// Shifts rax by rcx.
  void shift(Op op, Place& slow);
  void on_reals(const Instruction& now, Place& slow);
  /// Squares xmm0.
  void square(Place& slow);
  /// Also takes an integer that is surely exact as a float.
  void load_real(const Xbyak::Xmm& target, Register source, Place& slow);

  Code& code_;
  Frame& frame_;
};

}  // namespace relight::compiler
