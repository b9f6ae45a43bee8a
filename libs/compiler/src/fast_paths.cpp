#include "fast_paths.hpp"

namespace relight::compiler {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers.

namespace {

/// From one variable of the runtime to another, which saves loading the second's address.
std::size_t distance(const void* from, const void* to) {
  return Frame::word_for(to) - Frame::word_for(from);
}

}  // namespace

bool FastPaths::exist_for(const Instruction& now) const {
  if (now.op >= Op::power) return arithmetic_.applies_to(now);
  if (now.op == Op::index) return frame_.may_be(now.operands[1], Kind::integer);
  if (now.op == Op::store) return frame_.may_be(now.operands[2], Kind::integer);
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
    case Op::content:
      return content(now, slow);
    case Op::store:
      return store(now, slow);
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
      return arithmetic_.emit(now, slow);
  }
}

void FastPaths::tick(Place& slow) {
  code_.mov(r10, Frame::word_for(runtime_.ticks));
  code_.mov(r11, qword[r10]);
  code_.inc(r11);
  code_.cmp(r11, qword[r10 + distance(runtime_.ticks, runtime_.next_poll)]);
  code_.jae(slow);
  code_.mov(qword[r10], r11);
}

void FastPaths::truth(const Instruction& now, Place& slow) {
  frame_.load(rax, rdx, now.operands[0]);
  code_.cmp(rax, Frame::head_for(Kind::integer));
  code_.ja(slow);
  code_.test(rdx, rdx);
  frame_.conclude(now, is_not_equal);
}

void FastPaths::look_up(const Instruction& now, Place& slow) {
  if (frame_.is_globals(now.operands[0])) {
    frame_.load_bits(rcx, now.operands[0]);
  } else {
    frame_.load(rax, rdx, now.operands[0]);
    code_.and_(eax, type_bits);
    code_.lea(rcx, ptr[rax + rax + 1]);
    code_.cmp(al, Frame::head_for(Kind::object));
    code_.cmove(rcx, rdx);
  }
  code_.mov(rdi, Frame::word_for(now.site));
  code_.cmp(rcx, qword[rdi + offsetof(Site, key)]);
  code_.jne(slow);
  code_.mov(rax, qword[rdi + offsetof(Site, counters)]);
  code_.mov(rcx, qword[rdi + offsetof(Site, counters) + 8]);
  code_.mov(rax, qword[rax]);
  code_.add(rax, qword[rcx]);
  code_.cmp(rax, qword[rdi + offsetof(Site, version)]);
  code_.jne(slow);
  frame_.copy_from(now.result, rdi + offsetof(Site, answer));
}

void FastPaths::content(const Instruction& now, Place& slow) {
  frame_.require(now.operands[0], Kind::cell, slow);
  frame_.load_bits(rsi, now.operands[0]);
  code_.cmp(qword[rsi + runtime_.cell.boxed], 0);
  code_.jne(slow);
  code_.cmp(byte[rsi + runtime_.cell.content], Frame::head_for(Kind::absent));
  code_.je(slow);
  frame_.copy_from(now.result, rsi + runtime_.cell.content);
}

void FastPaths::open_sequence(Place& other) {
  Place& opened = frame_.new_place();
  code_.cmp(al, Frame::head_for(Kind::tuple));
  code_.jne(frame_.aside([this, &other, &opened] {
    code_.cmp(al, Frame::head_for(Kind::list));
    code_.jne(other);
    code_.cmp(qword[rdx + runtime_.list.boxed], 0);
    code_.jne(other);
    code_.mov(eax, dword[rdx + runtime_.list.size]);
    code_.mov(rdx, qword[rdx + runtime_.list.items]);
    code_.jmp(opened);
  }));
  code_.shr(rax, Value::size_shift);
  code_.L(opened);
}

void FastPaths::load_item(Place& beyond, Place& slow) {
  Place& loaded = frame_.new_place();
  open_sequence(frame_.aside([this, &beyond, &slow, &loaded] {
    load_float_object(beyond, slow);
    code_.jmp(loaded);
  }));
  code_.cmp(rcx, rax);
  code_.jae(beyond);
  code_.lea(rax, ptr[rcx + rcx]);
  code_.mov(r8, qword[rdx + rax * 8]);
  code_.mov(r9, qword[rdx + rax * 8 + 8]);
  code_.L(loaded);
}

void FastPaths::load_float_object(Place& beyond, Place& slow) {
  const auto& fields = runtime_.object;
  const auto require_type = [&](const void* type) {
    code_.mov(rax, Frame::word_for(type));
    code_.cmp(rax, qword[rdx + fields.type]);
    code_.jne(slow);
  };
  code_.cmp(al, Frame::head_for(Kind::object));
  code_.jne(slow);
  require_type(fields.list_type);
  code_.cmp(rcx, qword[rdx + fields.size]);
  code_.jae(beyond);
  code_.mov(rdx, qword[rdx + fields.items]);
  code_.mov(rdx, qword[rdx + rcx * 8]);
  require_type(fields.float_type);
  code_.movsd(xmm0, qword[rdx + fields.number]);
  code_.ucomisd(xmm0, xmm0);
  code_.jp(slow);
  code_.mov(r8d, Frame::head_for(Kind::real));
  code_.mov(r9, qword[rdx + fields.number]);
}

void FastPaths::index(const Instruction& now, Place& slow) {
  frame_.require(now.operands[1], Kind::integer, slow);
  frame_.load(rax, rdx, now.operands[0]);
  frame_.load_bits(rcx, now.operands[1]);
  // An index that is written out mostly picks a field of a record, and is left the shorter code.
  const auto known = frame_.constant(now.operands[1]);
  if (!known) {
    load_item(slow, slow);
    return frame_.store(now.result, r8, r9);
  }
  open_sequence(slow);
  if (static_cast<std::int64_t>(known->bits) < 0) code_.add(rcx, rax);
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
  const auto require_type = [&](const void* type, Place& otherwise) {
    code_.mov(rax, Frame::word_for(type));
    code_.cmp(rax, qword[rsi + runtime_.iterator.type]);
    code_.jne(otherwise);
  };
  Place& other = frame_.new_place();
  Place& done = frame_.new_place();
  frame_.require(now.operands[0], Kind::iterator, slow);
  frame_.load_bits(rsi, now.operands[0]);
  code_.mov(rcx, qword[rsi + runtime_.iterator.index]);
  const bool wants_pair = now.number == 2;
  require_type(wants_pair ? runtime_.pairs_iterator : runtime_.range_iterator, other);
  wants_pair ? next_of_pairs(now, slow) : next_of_range(now, slow);
  code_.jmp(done);
  code_.L(other);
  require_type(runtime_.sequence_iterator, slow);
  next_of_sequence(now, slow);
  code_.L(done);
}

void FastPaths::next_of_range(const Instruction& now, Place& slow) {
  const auto& fields = runtime_.iterator;
  code_.mov(rax, qword[rsi + fields.step]);
  code_.test(rax, rax);
  code_.js(slow);
  code_.cmp(rcx, qword[rsi + fields.stop]);
  code_.jge(frame_.place_of(now.target));
  tick(slow);
  code_.add(rax, rcx);
  code_.mov(qword[rsi + fields.index], rax);
  frame_.store(now.result, Kind::integer, rcx);
}

void FastPaths::next_of_sequence(const Instruction& now, Place& slow) {
  code_.mov(rax, qword[rsi + runtime_.iterator.source]);
  code_.mov(rdx, qword[rsi + runtime_.iterator.source + 8]);
  Place& finish = frame_.aside([this, &now] {
    code_.mov(rax, runtime_.exhausted);
    code_.mov(qword[rsi + runtime_.iterator.index], rax);
    code_.jmp(frame_.place_of(now.target));
  });
  load_item(finish, slow);
  advance(slow);
  frame_.store(now.result, r8, r9);
}

void FastPaths::next_of_pairs(const Instruction& now, Place& slow) {
  const auto& fields = runtime_.iterator;
  for (int place = fields.pair; const int source : {fields.source, fields.other_source}) {
    code_.mov(rax, qword[rsi + source]);
    code_.mov(rdx, qword[rsi + source + 8]);
    Place& loaded = frame_.new_place();
    if (source == fields.source) {
      code_.cmp(al, Frame::head_for(Kind::integer));
      code_.je(frame_.aside([this, &loaded] {
        code_.mov(r8, rax);
        code_.lea(r9, ptr[rdx + rcx]);
        code_.jmp(loaded);
      }));
    }
    load_item(slow, slow);
    code_.L(loaded);
    code_.mov(qword[rsi + place], r8);
    code_.mov(qword[rsi + place + 8], r9);
    place += sizeof(Value);
  }
  advance(slow);
  code_.mov(rax, Frame::head_for(Kind::tuple) | std::uint64_t{2} << Value::size_shift);
  code_.lea(rdx, ptr[rsi + fields.pair]);
  frame_.store(now.result, rax, rdx);
}

void FastPaths::advance(Place& slow) {
  tick(slow);
  code_.inc(rcx);
  code_.mov(qword[rsi + runtime_.iterator.index], rcx);
}

void FastPaths::open_list(Register list, Place& slow) {
  frame_.require(list, Kind::list, slow);
  frame_.load_bits(rsi, list);
  code_.cmp(qword[rsi + runtime_.list.boxed], 0);
  code_.jne(slow);
}

void FastPaths::store(const Instruction& now, Place& slow) {
  open_list(now.operands[1], slow);
  frame_.require(now.operands[2], Kind::integer, slow);
  frame_.load_bits(rcx, now.operands[2]);
  code_.mov(eax, dword[rsi + runtime_.list.size]);
  code_.cmp(rcx, rax);
  code_.jae(slow);
  code_.mov(rdx, qword[rsi + runtime_.list.items]);
  code_.add(rcx, rcx);
  frame_.copy_to(rdx + rcx * 8, now.operands[0]);
}

void FastPaths::append(const Instruction& now, Place& slow) {
  const auto& fields = runtime_.list;
  open_list(now.operands[0], slow);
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

}  // namespace relight::compiler
