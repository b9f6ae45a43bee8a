#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "relight/compiler/runtime.hpp"

/// Turns functions into machine code. That code does control flow, arithmetic, and the commonest
/// work on tuples, lists and ranges. For all else, and wherever a value is of another kind, it
/// calls the function of its instruction's Site. All that it knows of CPython is in Runtime.
namespace relight::compiler {

/// From 0, a variable. Below 0, the constant of index `-1 - register`.
using Register = int;
using Label = int;
inline constexpr Label no_label = -1;

enum class Op : std::uint8_t {
  // These cannot fail, and have no result.
  label,         ///< Starts the block named `target`.
  jump,          ///< To `target`.
  jump_if,       ///< To `target`, if the boolean operand is true.
  jump_unless,   ///< To `target`, if the boolean operand is false.
  return_value,  ///< Ends the function with the operand.
  yield,         ///< Returns the operand, or puts it in the Outlet. It goes on from here.

  // These cannot fail.
  move,      ///< Copies the operand.
  item,      ///< Item `number` of what `unpack` has given.
  has_kind,  ///< Whether the operand is of the Kind `number`.
  negate,    ///< The opposite of a boolean.

  // These only call the runtime.
  call,             ///< As `run(site, first, second)`, with up to two operands.
  call_with_array,  ///< As `run(site, operands)`.
  /// As `run(site, first, others)`. The others are consecutive variables. It may overwrite them,
  /// and those after them that are not `globals`.
  invoke,

  // These call the runtime as `call` does, but only in the less common cases.
  tick,           ///< Counts a turn of a loop.
  require_bound,  ///< Fails if the operand is absent.
  truth,
  look_up,  ///< Gives the Site's answer, if that still holds for the operand.
  content,  ///< Of a cell.
  index,
  store,   ///< Takes an item, a container and an index. Its runtime is that of `call_with_array`.
  unpack,  ///< Gives a tuple of exactly `number` items.
  /// The iterator's next item. At its end, it goes to `target` instead. A `number` of two says
  /// that the item is only unpacked into so many.
  next,
  append,
  tuple,  ///< Makes one of the operands. Its runtime is that of `call_with_array`.
  power,
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  shift_left,
  shift_right,
  bit_and,
  bit_or,
  bit_xor,
  less,
  less_equal,
  equal,
  not_equal,
  greater,
  greater_equal,
};

struct Instruction {
  Op op = Op::move;
  Register result = 0;
  std::vector<Register> operands;
  int number = 0;
  Label target = no_label;
  /// Where to go if the runtime returns an error. Without one, the function returns that error.
  Label handler = no_label;
  const Site* site = nullptr;

  // The library sets these, when it joins a test with the jump after it.
  /// If set, there is no result. It goes to `target` if the result would have been this.
  std::optional<bool> jumps_if;
  /// Of the `truth` that a comparison's result has to pass first.
  const Site* truth_site = nullptr;
};

/// Where a generator may put items instead of returning each: while there is room, and as long as
/// they are of one of its kinds.
struct Outlet {
  Value* next;
  Value* limit;
  Kinds kinds;
};

/// A generator's frame starts with two integers: where it goes on, which is zero at first, and the
/// address of an Outlet, or zero. Its variables follow, of which the caller has set the locals.
inline constexpr int generator_header = 2;

/// A generator gets its frame as `arguments`, each time it is resumed. It returns an item, an error
/// or the end.
using Entry = Value (*)(Value* arguments, const void* globals, const Value* cells);

struct Function {
  int variables = 0;
  /// So many variables are locals, and the rest hold the parts of expressions.
  int locals = 0;
  /// The first locals get the arguments, and the last ones the cells. The others start as absent.
  int parameters = 0;
  int cells = 0;
  /// The variable that gets the Entry's `globals`, as an object.
  Register globals = 0;
  bool is_generator = false;
  std::vector<Value> constants;
  /// Each block ends in a jump or a return.
  std::vector<Instruction> instructions;

  /// The result. The code stays for the life of the process.
  Entry entry = nullptr;
};

/// The one symbol of the library. Sets the entry of each function, or else `error`.
using Generate = void (*)(std::span<Function> functions, const Runtime& runtime,
                          std::string& error);
inline constexpr const char* generate_symbol = "relight_generate";

}  // namespace relight::compiler
