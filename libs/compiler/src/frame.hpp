#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include <xbyak/xbyak.h>

#include "relight/compiler/function.hpp"

namespace relight::compiler {

using Code = Xbyak::CodeGenerator;
using Place = Xbyak::Label;

/// The instructions that test the processor's flags for one condition.
struct Condition {
  void (Code::*set)(const Xbyak::Operand&);
  void (Code::*jump_if)(const Place&, Code::LabelType);
  void (Code::*jump_unless)(const Place&, Code::LabelType);
};
inline constexpr Condition is_equal{&Code::sete, &Code::je, &Code::jne};
inline constexpr Condition is_not_equal{&Code::setne, &Code::jne, &Code::je};

/// Emits the x86-64 instructions that move one function's Values about. Each variable lies in
/// memory, and no register holds anything from one Instruction to the next.
class Frame {
 public:
  /// The variables start at `base + offset`.
  Frame(Code& code, const Function& function, Xbyak::Reg64 base, int offset)
      : code_(code), function_(function), base_(base), offset_(offset) {}

  static constexpr std::uint64_t head_for(Kind kind) { return static_cast<std::uint64_t>(kind); }
  static std::uint64_t word_for(const void* address) {
    return reinterpret_cast<std::uintptr_t>(address);
  }

  Xbyak::RegExp address_of(Register variable) const {
    return base_ + (offset_ + sizeof(Value) * variable);
  }
  Xbyak::Address head_of(Register variable) const { return code_.qword[address_of(variable)]; }
  Xbyak::Address bits_of(Register variable) const { return code_.qword[address_of(variable) + 8]; }

  bool is_globals(Register source) const { return source == function_.globals; }
  std::optional<Value> constant(Register source) const {
    return source < 0 ? std::optional(function_.constants[-1 - source]) : std::nullopt;
  }
  bool may_be(Register source, Kind kind) const {
    const auto known = constant(source);
    return !known || known->is(kind);
  }

  void load_bits(const Xbyak::Reg64& bits, Register source) const {
    const auto known = constant(source);
    known ? code_.mov(bits, known->bits) : code_.mov(bits, bits_of(source));
  }
  void load(const Xbyak::Reg64& head, const Xbyak::Reg64& bits, Register source) const {
    const auto known = constant(source);
    known ? code_.mov(head, known->head) : code_.mov(head, head_of(source));
    load_bits(bits, source);
  }

  void store(Register variable, const Xbyak::Reg64& head, const Xbyak::Reg64& bits) const {
    code_.mov(head_of(variable), head);
    code_.mov(bits_of(variable), bits);
  }
  void store(Register variable, Kind kind, const Xbyak::Reg64& bits) const {
    code_.mov(head_of(variable), head_for(kind));
    code_.mov(bits_of(variable), bits);
  }
  /// From xmm0.
  void store_real(Register variable) const {
    code_.mov(head_of(variable), head_for(Kind::real));
    code_.movsd(bits_of(variable), code_.xmm0);
  }
  /// Gives the instruction's result, or jumps by it. That is whether the flags meet the condition.
  void conclude(const Instruction& now, const Condition& condition) {
    if (now.jumps_if) {
      const auto jump = *now.jumps_if ? condition.jump_if : condition.jump_unless;
      return (code_.*jump)(place_of(now.target), Code::T_AUTO);
    }
    (code_.*condition.set)(code_.al);
    code_.movzx(code_.eax, code_.al);
    store(now.result, Kind::boolean, code_.rax);
  }

  // These two copy word by word, through r8 and r9. One load of both words would stall the
  // processor if they had just been stored.
  void copy_to(const Xbyak::RegExp& target, Register source) const {
    load(code_.r8, code_.r9, source);
    code_.mov(code_.qword[target], code_.r8);
    code_.mov(code_.qword[target + 8], code_.r9);
  }
  void copy_from(Register variable, const Xbyak::RegExp& source) const {
    code_.mov(code_.r8, code_.qword[source]);
    code_.mov(code_.r9, code_.qword[source + 8]);
    store(variable, code_.r8, code_.r9);
  }

  /// For a kind whose head holds nothing else.
  void require(Register source, Kind kind, Place& otherwise) const {
    if (source < 0) return may_be(source, kind) ? void() : code_.jmp(otherwise);
    code_.cmp(head_of(source), head_for(kind));
    code_.jne(otherwise);
  }

  Place& new_place() { return places_.emplace_back(); }
  /// That of `no_label` returns an error.
  Place& place_of(Label label) { return labels_[label]; }

  /// The place of code that `emit` will add after the function, where it is out of the way.
  Place& aside(std::function<void()> emit) {
    return *asides_.emplace_back(&new_place(), std::move(emit)).first;
  }
  void emit_asides() {
    for (; !asides_.empty(); asides_.pop_front()) {
      code_.L(*asides_.front().first);
      asides_.front().second();
    }
  }

 private:
  Code& code_;
  const Function& function_;
  Xbyak::Reg64 base_;
  int offset_;
  std::deque<Place> places_;
  std::map<Label, Place> labels_;
  std::deque<std::pair<Place*, std::function<void()>>> asides_;
};

}  // namespace relight::compiler
