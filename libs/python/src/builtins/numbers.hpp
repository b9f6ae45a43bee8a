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

/// `pow(base, 2)` as the C library gives it, or else `declined`. That library is off by less than
/// 0.02 of the last place before it rounds, so it agrees with a product that is further from a tie.
inline Value square(double base) {
  const double product = base * base;
  if (!(product > 1e-60 && product < 1e60)) return base == 0 ? real(0) : declined;
  const double scaled = base * (0x1p27 + 1);
  const double high = scaled - (scaled - base);
  const double low = base - high;
  const double lost = ((high * high - product) + 2 * high * low) + low * low;
  return product + lost * 1.0625 == product ? real(product) : declined;
}

/// `math.dist` of two points that are native or Python sequences of numbers, or else `declined`.
Value distance_between(Value from, Value to);

}  // namespace relight::python::runtime
