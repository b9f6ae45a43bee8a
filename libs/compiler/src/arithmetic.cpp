#include "arithmetic.hpp"

#include <algorithm>
#include <bit>

#include <xbyak/xbyak_util.h>

namespace relight::compiler {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers.

namespace {

int comparison_index(Op op) { return static_cast<int>(op) - static_cast<int>(Op::less); }

constexpr Condition of_integers[] = {{&Code::setl, &Code::jl, &Code::jge},
                                     {&Code::setle, &Code::jle, &Code::jg},
                                     is_equal,
                                     is_not_equal,
                                     {&Code::setg, &Code::jg, &Code::jle},
                                     {&Code::setge, &Code::jge, &Code::jl}};
constexpr Condition of_reals[] = {{&Code::setb, &Code::jb, &Code::jae},
                                  {&Code::setbe, &Code::jbe, &Code::ja},
                                  is_equal,
                                  is_not_equal,
                                  {&Code::seta, &Code::ja, &Code::jbe},
                                  {&Code::setae, &Code::jae, &Code::jb}};

bool works_on_reals(Op op) { return op <= Op::divide || op >= Op::less; }

}  // namespace

bool Arithmetic::applies_to(const Instruction& now) const {
  if (now.op == Op::power) {
    const auto exponent = frame_.constant(now.operands[1]);
    if (!exponent || !exponent->is(Kind::integer) || exponent->bits != 2) return false;
  }
  return std::ranges::all_of(now.operands, [&](Register operand) {
    return frame_.may_be(operand, Kind::integer) || frame_.may_be(operand, Kind::real);
  });
}

void Arithmetic::emit(const Instruction& now, Place& slow) {
  const auto may_be_integer = [&](Register each) { return frame_.may_be(each, Kind::integer); };
  const bool has_reals = works_on_reals(now.op);
  if (has_reals && (now.op == Op::divide || !std::ranges::all_of(now.operands, may_be_integer)))
    return on_reals(now, slow);
  Place& otherwise = has_reals ? frame_.new_place() : slow;
  for (const Register operand : now.operands) frame_.require(operand, Kind::integer, otherwise);
  on_integers(now, slow);
  if (!has_reals) return;
  Place& done = frame_.new_place();
  code_.jmp(done);
  code_.L(otherwise);
  on_reals(now, slow);
  code_.L(done);
}

void Arithmetic::on_integers(const Instruction& now, Place& slow) {
  frame_.load_bits(rax, now.operands[0]);
  const Op op = now.op;
  frame_.load_bits(rcx, now.operands[op == Op::power ? 0 : 1]);
  if (op >= Op::less) {
    code_.cmp(rax, rcx);
    return frame_.conclude(now, of_integers[comparison_index(op)]);
  }
  if (op >= Op::bit_and) {
    op == Op::bit_and  ? code_.and_(rax, rcx)
    : op == Op::bit_or ? code_.or_(rax, rcx)
                       : code_.xor_(rax, rcx);
  } else if (op >= Op::shift_left) {
    shift(op, slow);
  } else if (op >= Op::floor_divide) {
    code_.test(rax, rax);
    code_.js(slow);
    code_.test(rcx, rcx);
    code_.jle(slow);
    code_.xor_(edx, edx);
    code_.div(rcx);
  } else {
    op == Op::add        ? code_.add(rax, rcx)
    : op == Op::subtract ? code_.sub(rax, rcx)
                         : code_.imul(rax, rcx);
    code_.jo(slow);
  }
  frame_.store(now.result, Kind::integer, op == Op::remainder ? rdx : rax);
}

void Arithmetic::shift(Op op, Place& slow) {
  code_.cmp(rcx, 63);
  code_.ja(slow);
  if (op == Op::shift_right) return code_.sar(rax, cl);
  code_.mov(rsi, rax);
  code_.shl(rax, cl);
  code_.mov(rdx, rax);
  code_.sar(rdx, cl);
  code_.cmp(rdx, rsi);
  code_.jne(slow);
}

// The C library's `pow` is off by less than 0.02 of the last place before it rounds, for a result
// from 2^-192 to 2^192. So it agrees with a product that is further than that from a tie.
void Arithmetic::square(Place& slow) {
  static const bool has_fused_multiply = Cpu().has(Cpu::tFMA);
  if (!has_fused_multiply) return code_.jmp(slow);
  constexpr int exponents = 192;
  Place& done = frame_.new_place();
  code_.movaps(xmm1, xmm0);
  code_.mulsd(xmm0, xmm0);
  code_.movq(rax, xmm0);
  code_.shr(rax, 52);
  code_.sub(eax, 1023 - exponents);
  code_.cmp(eax, 2 * exponents);
  code_.jae(frame_.aside([this, &slow, &done] {
    code_.ucomisd(xmm0, xmm1);  // Zero and infinity are their own squares.
    code_.je(done);
    code_.jmp(slow);
  }));
  code_.vfmsub213sd(xmm1, xmm1, xmm0);
  code_.mov(rax, std::bit_cast<std::uint64_t>(0.5 / (0.5 - 0.02)));
  code_.movq(xmm2, rax);
  code_.vfmadd213sd(xmm1, xmm2, xmm0);
  code_.ucomisd(xmm1, xmm0);
  code_.jne(slow);
  code_.L(done);
}

void Arithmetic::on_reals(const Instruction& now, Place& slow) {
  load_real(xmm0, now.operands[0], slow);
  const Op op = now.op;
  if (op == Op::power) {
    square(slow);
    return frame_.store_real(now.result);
  }
  load_real(xmm1, now.operands[1], slow);
  if (op >= Op::less) {  // Neither is NaN.
    code_.ucomisd(xmm0, xmm1);
    return frame_.conclude(now, of_reals[comparison_index(op)]);
  }
  if (op == Op::divide) {
    code_.xorps(xmm2, xmm2);
    code_.ucomisd(xmm1, xmm2);
    code_.je(slow);
  }
  op == Op::add        ? code_.addsd(xmm0, xmm1)
  : op == Op::subtract ? code_.subsd(xmm0, xmm1)
  : op == Op::multiply ? code_.mulsd(xmm0, xmm1)
                       : code_.divsd(xmm0, xmm1);
  code_.ucomisd(xmm0, xmm0);
  code_.jp(slow);
  frame_.store_real(now.result);
}

void Arithmetic::load_real(const Xbyak::Xmm& target, Register source, Place& slow) {
  const auto convert_integer = [this, target, source, &slow] {
    frame_.require(source, Kind::integer, slow);
    frame_.load_bits(rax, source);
    code_.movsxd(rcx, eax);
    code_.cmp(rcx, rax);
    code_.jne(slow);
    code_.xorps(target, target);  // Or the conversion would wait for the register's last value.
    code_.cvtsi2sd(target, rax);
  };
  if (source < 0) {
    if (!frame_.may_be(source, Kind::real)) return convert_integer();
    frame_.load_bits(rax, source);
    return code_.movq(target, rax);
  }
  Place& loaded = frame_.new_place();
  frame_.require(source, Kind::real, frame_.aside([this, convert_integer, &loaded] {
    convert_integer();
    code_.jmp(loaded);
  }));
  code_.movsd(target, frame_.bits_of(source));
  code_.L(loaded);
}

}  // namespace relight::compiler
