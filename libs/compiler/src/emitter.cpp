#include "emitter.hpp"

#include <algorithm>

#include "fast_paths.hpp"
#include "simplify.hpp"

namespace relight::compiler {
namespace {

using namespace Xbyak::util;  // NOLINT(google-build-using-namespace): the registers.

bool takes_array(const Instruction& now) {
  return now.op == Op::call_with_array || now.op == Op::tuple || now.op == Op::store;
}

/// The room for operands that are passed as an array, at the top of the stack.
int array_bytes_of(const Function& function) {
  std::size_t most = 0;
  for (const Instruction& now : function.instructions) {
    if (takes_array(now)) most = std::max(most, now.operands.size());
  }
  return static_cast<int>(most * sizeof(Value));
}

/// A generator's variables lie in its own frame, at rbx. Any other function's follow the array.
class Emitter {
 public:
  Emitter(const Function& function, const Runtime& runtime, Code& code)
      : function_(function),
        code_(code),
        array_bytes_(array_bytes_of(function)),
        stack_bytes_(array_bytes_ +
                     (function.is_generator ? 0 : function.variables * sizeof(Value) + 8)),
        frame_(code, function, function.is_generator ? rbx : rsp,
               function.is_generator ? generator_header * int{sizeof(Value)} : array_bytes_),
        fast_paths_(code, frame_, runtime) {}

  void emit(const Variables& read_first) {
    function_.is_generator ? resume() : enter(read_first);
    for (const Instruction& now : function_.instructions) emit(now);
    code_.L(frame_.place_of(no_label));
    leave_with(Kind::error);
    frame_.emit_asides();
  }

 private:
  void enter(const Variables& read_first) {
    code_.sub(rsp, stack_bytes_);
    frame_.store(function_.globals, Kind::object, rsi);
    code_.xor_(eax, eax);
    const int first_cell = function_.locals - function_.cells;
    for (Register local = 0; local < function_.locals; ++local) {
      if (!read_first[local]) continue;
      if (local < function_.parameters) {
        frame_.copy_from(local, rdi + local * sizeof(Value));
      } else if (local >= first_cell) {
        frame_.copy_from(local, rdx + (local - first_cell) * sizeof(Value));
      } else {
        frame_.store(local, Kind::absent, rax);
      }
    }
  }

  void resume() {
    Place& start = frame_.new_place();
    code_.push(rbx);
    code_.sub(rsp, stack_bytes_);
    code_.mov(rbx, rdi);
    frame_.store(function_.globals, Kind::object, rsi);
    code_.mov(rax, qword[rbx + 8]);
    code_.test(rax, rax);
    code_.jz(start);
    code_.jmp(rax);
    code_.L(start);
  }

  /// Returns the Value in rax and rdx.
  void leave() {
    code_.add(rsp, stack_bytes_);
    if (function_.is_generator) code_.pop(rbx);
    code_.ret();
  }

  void leave_with(Kind kind) {
    code_.mov(eax, Frame::head_for(kind));
    code_.xor_(edx, edx);
    leave();
  }

  void emit(const Instruction& now) {
    switch (now.op) {
      case Op::label:
        return code_.L(frame_.place_of(now.target));
      case Op::jump:
        if (&now != &function_.instructions.back() && (&now)[1].op == Op::label &&
            (&now)[1].target == now.target) {
          return;
        }
        return code_.jmp(frame_.place_of(now.target));
      case Op::jump_if:
      case Op::jump_unless:
        frame_.load_bits(rax, now.operands[0]);
        code_.test(rax, rax);
        return now.op == Op::jump_if ? code_.jnz(frame_.place_of(now.target))
                                     : code_.jz(frame_.place_of(now.target));
      case Op::return_value:
        if (function_.is_generator) return leave_with(Kind::end);
        frame_.load(rax, rdx, now.operands[0]);
        return leave();
      case Op::yield:
        return yield(now.operands[0]);
      case Op::move:
        return frame_.copy_to(frame_.address_of(now.result), now.operands[0]);
      case Op::item:
        frame_.load_bits(rax, now.operands[0]);
        return frame_.copy_from(now.result, rax + now.number * sizeof(Value));
      case Op::has_kind:
        frame_.load(rax, rdx, now.operands[0]);
        code_.cmp(al, now.number);
        return frame_.conclude(now, is_equal);
      case Op::negate:
        frame_.load_bits(rax, now.operands[0]);
        code_.xor_(eax, 1);
        return frame_.store(now.result, Kind::boolean, rax);
      default:
        return fast_paths_.exist_for(now) ? try_fast_paths(now) : call_runtime(now);
    }
  }

  void yield(Register item) {
    Place& resumed = frame_.new_place();
    Place& suspend = frame_.new_place();
    frame_.load(rax, rdx, item);
    code_.mov(rsi, qword[rbx + sizeof(Value) + 8]);
    code_.test(rsi, rsi);
    code_.jz(suspend, Code::T_SHORT);
    code_.mov(rcx, qword[rsi + offsetof(Outlet, next)]);
    code_.cmp(rcx, qword[rsi + offsetof(Outlet, limit)]);
    code_.je(suspend, Code::T_SHORT);
    code_.mov(r8d, dword[rsi + offsetof(Outlet, kinds)]);
    code_.bt(r8d, eax);
    code_.jnc(suspend, Code::T_SHORT);
    code_.mov(qword[rcx], rax);
    code_.mov(qword[rcx + 8], rdx);
    code_.add(rcx, sizeof(Value));
    code_.mov(qword[rsi + offsetof(Outlet, next)], rcx);
    code_.jmp(resumed, Code::T_SHORT);
    code_.L(suspend);
    code_.lea(rcx, ptr[rip + resumed]);
    code_.mov(qword[rbx + 8], rcx);
    leave();
    code_.L(resumed);
  }

  void try_fast_paths(const Instruction& now) {
    Place& done = frame_.new_place();
    fast_paths_.emit(now, frame_.aside([this, &now, &done] {
      call_runtime(now);
      code_.jmp(done);
    }));
    code_.L(done);
  }

  void call_runtime(const Instruction& now) {
    const std::vector<Register>& operands = now.operands;
    if (takes_array(now)) {
      for (std::size_t i = 0; i < operands.size(); ++i)
        frame_.copy_to(rsp + i * sizeof(Value), operands[i]);
      code_.mov(rsi, rsp);
    } else if (!operands.empty()) {
      frame_.load(rsi, rdx, operands[0]);
      if (now.op == Op::invoke) {
        code_.lea(rcx, ptr[frame_.address_of(operands[1])]);
      } else if (operands.size() > 1) {
        frame_.load(rcx, r8, operands[1]);
      }
    }
    call(now.site, now.handler);
    if (now.truth_site != nullptr) {
      Place& is_boolean = frame_.new_place();
      code_.cmp(al, Frame::head_for(Kind::boolean));
      code_.je(is_boolean, Code::T_SHORT);
      code_.mov(rsi, rax);
      call(now.truth_site, now.handler);
      code_.L(is_boolean);
    }
    if (now.jumps_if) {
      code_.test(edx, edx);
      return frame_.conclude(now, is_not_equal);
    }
    if (now.op == Op::next) {
      code_.cmp(al, Frame::head_for(Kind::end));
      code_.je(frame_.place_of(now.target));
    }
    frame_.store(now.result, rax, rdx);
  }

  void call(const Site* site, Label handler) {
    code_.mov(rdi, Frame::word_for(site));
    code_.call(qword[rdi + offsetof(Site, run)]);
    code_.cmp(al, Frame::head_for(Kind::error));
    code_.je(frame_.place_of(handler));
  }

  const Function& function_;
  Code& code_;
  int array_bytes_;
  /// It leaves the stack aligned for calls.
  std::size_t stack_bytes_;
  Frame frame_;
  FastPaths fast_paths_;
};

}  // namespace

void emit(Function& function, const Runtime& runtime, Code& code) {
  const Variables read_first = simplify(function);
  Emitter(function, runtime, code).emit(read_first);
}

}  // namespace relight::compiler
