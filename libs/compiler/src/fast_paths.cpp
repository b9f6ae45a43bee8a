#include "fast_paths.hpp"

#include <algorithm>

namespace relight::compiler {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers.

namespace {

/// From one variable of the runtime to another, which saves loading the second's address.
std::size_t distance(const void* from, const void* to) {
  return Frame::word_for(to) - Frame::word_for(from);
}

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

bool FastPaths::exist_for(const Instruction& now) const {
  const auto may_be_number = [&](Register operand) {
    return frame_.may_be(operand, Kind::integer) || frame_.may_be(operand, Kind::real);
  };
  if (now.op >= Op::add) return std::ranges::all_of(now.operands, may_be_number);
  if (now.op == Op::index) return frame_.may_be(now.operands[1], Kind::integer);
  return now.op >= Op::tick;
}

void FastPaths::emit(const Instruction& now, Place& slow) {
  switch (now.op) {
    case Op::tick:
      return tick(slow);
    case Op::require_bound:
      frame_.load(rax, rdx, now.operands[0]);
      code_.cmp(al, Frame::head_for(Kind::absent));
      return code_.je(slow);
    case Op::truth:
      return truth(now, slow);
    case Op::look_up:
      return look_up(now, slow);
    case Op::index:
      return index(now, slow);
    case Op::unpack:
      return unpack(now, slow);
    case Op::next:
      return next(now, slow);
    case Op::append:
      return append(now, slow);
    case Op::tuple:
      return tuple(now, slow);
    default:
      return on_numbers(now, slow);
  }
}

void FastPaths::tick(Place& slow) {
  code_.mov(r8, Frame::word_for(runtime_.ticks));
  code_.mov(r9, qword[r8]);
  code_.inc(r9);
  code_.cmp(r9, qword[r8 + distance(runtime_.ticks, runtime_.next_poll)]);
  code_.jae(slow);
  code_.mov(qword[r8], r9);
}

void FastPaths::truth(const Instruction& now, Place& slow) {
  frame_.load(rax, rdx, now.operands[0]);
  code_.cmp(rax, Frame::head_for(Kind::integer));
  code_.ja(slow);
  code_.test(rdx, rdx);
  frame_.conclude(now, is_not_equal);
}

void FastPaths::look_up(const Instruction& now, Place& slow) {
  frame_.load(rax, rdx, now.operands[0]);
  code_.and_(eax, type_bits);
  code_.lea(rcx, ptr[rax + rax + 1]);
  code_.cmp(al, Frame::head_for(Kind::object));
  code_.cmove(rcx, rdx);
  code_.mov(rdi, Frame::word_for(now.site));
  code_.cmp(rcx, qword[rdi + offsetof(Site, key)]);
  code_.jne(slow);
  code_.mov(rax, Frame::word_for(runtime_.epoch));
  code_.mov(rax, qword[rax]);
  code_.cmp(rax, qword[rdi + offsetof(Site, epoch)]);
  code_.jne(slow);
  frame_.copy_from(now.result, rdi + offsetof(Site, answer));
}

void FastPaths::open_sequence(Place& slow) {
  Place& opened = frame_.new_place();
  code_.cmp(al, Frame::head_for(Kind::tuple));
  code_.jne(frame_.aside([this, &slow, &opened] {
    code_.cmp(al, Frame::head_for(Kind::list));
    code_.jne(slow);
    code_.cmp(qword[rdx + runtime_.list.boxed], 0);
    code_.jne(slow);
    code_.mov(eax, dword[rdx + runtime_.list.size]);
    code_.mov(rdx, qword[rdx + runtime_.list.items]);
    code_.jmp(opened);
  }));
  code_.shr(rax, Value::size_shift);
  code_.L(opened);
}

void FastPaths::index(const Instruction& now, Place& slow) {
  frame_.require(now.operands[1], Kind::integer, slow);
  frame_.load(rax, rdx, now.operands[0]);
  open_sequence(slow);
  frame_.load_bits(rcx, now.operands[1]);
  const auto known = frame_.constant(now.operands[1]);
  if (known && static_cast<std::int64_t>(known->bits) < 0) code_.add(rcx, rax);
  code_.cmp(rcx, rax);
  code_.jae(slow);
  code_.add(rcx, rcx);
  frame_.copy_from(now.result, rdx + rcx * 8);
}

void FastPaths::unpack(const Instruction& now, Place& slow) {
  frame_.load(rax, rdx, now.operands[0]);
  open_sequence(slow);
  code_.cmp(eax, now.number);
  code_.jne(slow);
  code_.mov(rax, Frame::head_for(Kind::tuple) | std::uint64_t(now.number) << Value::size_shift);
  frame_.store(now.result, rax, rdx);
}

void FastPaths::next(const Instruction& now, Place& slow) {
  const auto& fields = runtime_.iterator;
  const auto is_of_type = [&](const void* type) {
    code_.mov(rax, Frame::word_for(type));
    code_.cmp(rax, qword[rsi + fields.type]);
  };
  Place& not_range = frame_.new_place();
  Place& done = frame_.new_place();
  frame_.require(now.operands[0], Kind::iterator, slow);
  frame_.load_bits(rsi, now.operands[0]);
  code_.mov(rcx, qword[rsi + fields.index]);

  is_of_type(runtime_.range_iterator);
  code_.jne(not_range);
  code_.mov(rax, qword[rsi + fields.step]);
  code_.test(rax, rax);
  code_.js(slow);
  code_.cmp(rcx, qword[rsi + fields.stop]);
  code_.jge(frame_.place_of(now.target));
  tick(slow);
  code_.add(rax, rcx);
  code_.mov(qword[rsi + fields.index], rax);
  frame_.store(now.result, Kind::integer, rcx);
  code_.jmp(done);

  code_.L(not_range);
  is_of_type(runtime_.sequence_iterator);
  code_.jne(slow);
  code_.mov(rax, qword[rsi + fields.source]);
  code_.mov(rdx, qword[rsi + fields.source + 8]);
  open_sequence(slow);
  code_.cmp(rcx, rax);
  code_.jae(frame_.aside([this, &now] {
    code_.mov(rax, runtime_.exhausted);
    code_.mov(qword[rsi + runtime_.iterator.index], rax);
    code_.jmp(frame_.place_of(now.target));
  }));
  tick(slow);
  code_.lea(rax, ptr[rcx + 1]);
  code_.mov(qword[rsi + fields.index], rax);
  code_.add(rcx, rcx);
  frame_.copy_from(now.result, rdx + rcx * 8);
  code_.L(done);
}

void FastPaths::append(const Instruction& now, Place& slow) {
  const auto& fields = runtime_.list;
  frame_.require(now.operands[0], Kind::list, slow);
  frame_.load_bits(rsi, now.operands[0]);
  code_.cmp(qword[rsi + fields.boxed], 0);
  code_.jne(slow);
  code_.mov(ecx, dword[rsi + fields.size]);
  code_.cmp(ecx, dword[rsi + fields.capacity]);
  code_.jae(slow);
  code_.lea(eax, ptr[rcx + 1]);
  code_.mov(dword[rsi + fields.size], eax);
  code_.mov(rdx, qword[rsi + fields.items]);
  code_.add(rcx, rcx);
  frame_.copy_to(rdx + rcx * 8, now.operands[1]);
}

void FastPaths::tuple(const Instruction& now, Place& slow) {
  const std::size_t count = now.operands.size();
  const std::size_t bytes = 8 + count * sizeof(Value);
  code_.mov(rdx, Frame::word_for(runtime_.heap_next));
  code_.mov(rax, qword[rdx]);
  code_.lea(rcx, ptr[rax + bytes]);
  code_.cmp(rcx, qword[rdx + distance(runtime_.heap_next, runtime_.heap_limit)]);
  code_.ja(slow);
  code_.mov(qword[rdx], rcx);
  code_.mov(qword[rax], bytes | runtime_.holds_values);
  code_.add(rax, 8);
  for (std::size_t i = 0; i < count; ++i) frame_.copy_to(rax + i * sizeof(Value), now.operands[i]);
  code_.mov(rcx, Frame::head_for(Kind::tuple) | count << Value::size_shift);
  frame_.store(now.result, rcx, rax);
}

void FastPaths::on_numbers(const Instruction& now, Place& slow) {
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

void FastPaths::on_integers(const Instruction& now, Place& slow) {
  frame_.load_bits(rax, now.operands[0]);
  frame_.load_bits(rcx, now.operands[1]);
  const Op op = now.op;
  if (op >= Op::less) {
    code_.cmp(rax, rcx);
    return frame_.conclude(now, of_integers[comparison_index(op)]);
  }
  if (op >= Op::bit_and) {
    op == Op::bit_and  ? code_.and_(rax, rcx)
    : op == Op::bit_or ? code_.or_(rax, rcx)
                       : code_.xor_(rax, rcx);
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

void FastPaths::on_reals(const Instruction& now, Place& slow) {
  load_real(xmm0, now.operands[0], slow);
  load_real(xmm1, now.operands[1], slow);
  const Op op = now.op;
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
  code_.mov(frame_.head_of(now.result), Frame::head_for(Kind::real));
  code_.movsd(frame_.bits_of(now.result), xmm0);
}

void FastPaths::load_real(const Xbyak::Xmm& target, Register source, Place& slow) {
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
