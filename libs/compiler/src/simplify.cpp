#include "simplify.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

namespace relight::compiler {
namespace {

bool has_result(const Instruction& instruction) {
  return instruction.op >= Op::move && !instruction.jumps_if;
}

bool is_copy(const Instruction& instruction) {
  return instruction.op == Op::move || instruction.op == Op::item;
}

/// Within a block, has instructions read a local or a constant itself, and not its copy.
void read_originals(Function& function) {
  std::vector<Register> originals(function.variables);
  std::iota(originals.begin(), originals.end(), 0);
  for (Instruction& now : function.instructions) {
    const std::size_t movable = now.op == Op::invoke ? 1 : now.operands.size();
    for (Register& operand : now.operands | std::views::take(movable)) {
      if (operand >= 0) operand = originals[operand];
    }
    if (now.op == Op::label) std::iota(originals.begin(), originals.end(), 0);
    if (!has_result(now)) continue;
    if (now.result < function.locals) {
      for (Register copy = function.locals; copy < function.variables; ++copy) {
        if (originals[copy] == now.result) originals[copy] = copy;
      }
    } else {
      const bool is_original = now.op == Op::move && now.operands[0] < function.locals;
      originals[now.result] = is_original ? now.operands[0] : now.result;
    }
  }
}

/// Knows which variables may be read later on, at each label.
class Liveness {
 public:
  explicit Liveness(const Function& function) : none_(function.variables) {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      Variables live = none_;
      for (const Instruction& now : function.instructions | std::views::reverse) {
        step_back(now, live);
        if (now.op == Op::label) has_grown |= std::exchange(at(now.target), live) != live;
      }
    }
  }

  /// Turns those that are live after the instruction into those that are live before it.
  void step_back(const Instruction& now, Variables& live) {
    if (now.op == Op::label || (is_copy(now) && !live[now.result])) return;
    if (now.op == Op::jump || now.op == Op::return_value) live.reset();
    if (has_result(now)) live.reset(now.result);
    if (now.target != no_label) live |= at(now.target);
    if (now.handler != no_label) live |= at(now.handler);
    for (const Register operand : now.operands) {
      if (operand >= 0) live.set(operand);
    }
  }

  Variables& at(Label label) { return at_labels_.try_emplace(label, none_).first->second; }

 private:
  Variables none_;
  std::map<Label, Variables> at_labels_;
};

/// Has the instruction that makes the move's operand put it straight into the move's result.
bool forward(const Instruction& move, std::span<Instruction> before) {
  const Register source = move.operands[0];
  for (Instruction& now : before | std::views::reverse) {
    if (has_result(now) && now.result == source) return now.result = move.result, true;
    if (!is_copy(now) || now.result == move.result || now.operands[0] == move.result ||
        now.operands[0] == source) {
      return false;
    }
  }
  return false;
}

/// Has the instructions before a conditional jump branch by themselves, as far as nothing else
/// reads what they give. `live` are the variables after the jump. Returns what is left of `before`,
/// whose last then stands for the jump; or nothing, having done nothing.
std::optional<std::span<Instruction>> join_test(const Instruction& jump,
                                                std::span<Instruction> before,
                                                const Variables& live) {
  const auto gives = [&](Register value) {
    return has_result(before.back()) && before.back().result == value && !live[value];
  };
  bool wanted = jump.op == Op::jump_if;
  Register value = jump.operands[0];
  for (; gives(value) && before.back().op == Op::negate; before = before.first(before.size() - 1)) {
    wanted = !wanted;
    value = before.back().operands[0];
  }
  if (!gives(value) || is_copy(before.back())) return {};
  if (const Instruction& truth = before.back(); truth.op == Op::truth) {
    const std::span all = std::exchange(before, before.first(before.size() - 1));
    const Instruction& last = before.back();
    if (last.op >= Op::less && gives(truth.operands[0]) && last.handler == truth.handler) {
      before.back().truth_site = truth.site;
    } else {
      before = all;
    }
  }
  before.back().jumps_if = wanted;
  before.back().target = jump.target;
  return before;
}

}  // namespace

Variables simplify(Function& function) {
  read_originals(function);
  Liveness liveness(function);
  Variables live(function.variables);
  std::vector<Instruction> kept;
  for (std::span rest = function.instructions; !rest.empty();) {
    Instruction& now = rest.back();
    rest = rest.first(rest.size() - 1);
    if (is_copy(now) && !live[now.result]) continue;
    const bool is_last_use = now.op == Op::move && now.operands[0] >= 0 && !live[now.operands[0]];
    if (is_last_use && forward(now, rest)) continue;
    if (now.op == Op::jump_if || now.op == Op::jump_unless) {
      if (const auto joined = join_test(now, rest, live | liveness.at(now.target))) {
        rest = *joined;
        continue;
      }
    }
    liveness.step_back(now, live);
    kept.push_back(std::move(now));
  }
  std::ranges::reverse(kept);
  function.instructions = std::move(kept);
  return live;
}

}  // namespace relight::compiler
