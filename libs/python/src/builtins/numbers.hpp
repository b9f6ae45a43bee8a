#pragma once

#include "runtime/value.hpp"

/// Arithmetic on booleans, integers of 64 bits and floats.
namespace relight::python::runtime {

/// In the order of CPython's NB_ADD and so on.
enum class Operator : std::uint8_t {
  add,
  bit_and,
  floor_divide,
  shift_left,
  matrix_multiply,
  multiply,
  remainder,
  bit_or,
  power,
  shift_right,
  subtract,
  divide,
  bit_xor,
};

/// Takes two numbers. Declines a result that does not fit, and any error.
Value calculate(Operator how, Value a, Value b);

/// `int(string)` and `float(string)`. These decline all but plain decimal notation.
Value integer_from(Value string);
Value real_from(Value string);
/// Whether `int`, or else `float`, would raise a ValueError for the text. It may miss some.
bool is_surely_no_number(Value text, bool of_integers);

/// Declines whatever CPython might call an error of domain or range.
inline Value finite(double result) { return std::isfinite(result) ? real(result) : declined; }

/// `math.dist` of two points that are native or Python sequences of numbers, or else `declined`.
Value distance_between(Value from, Value to);

}  // namespace relight::python::runtime
