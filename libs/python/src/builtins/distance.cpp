#include <array>
#include <cstring>

#include "builtins/numbers.hpp"

namespace relight::python::runtime {
namespace {

constexpr std::size_t max_dimensions = 256;

/// Two floats that the processor works on at once.
using Two [[gnu::vector_size(16)]] = double;

/// These return false for a coordinate that is not a float or a small integer.
bool read(Value coordinate, double& number) {
  if (coordinate.is(Kind::real)) [[likely]]
    return number = real_of(coordinate), true;
  number = real_of(coordinate);
  return is_number(coordinate);
}
bool read(PyObject* coordinate, double& number) {
  if (!PyFloat_CheckExact(coordinate)) return false;
  number = PyFloat_AS_DOUBLE(coordinate);
  return true;
}

// Each version of CPython has its own way to get the correctly rounded root in all but the rarest
// cases. This gets it with about 20 bits to spare, and declines a result that lies so close to
// halfway between two floats that those might not settle it.
Value norm(std::span<const Two> vector, double squares) {
  if (!(squares > 1e-200 && squares < 1e200)) return declined;
  // Adding and subtracting this rounds a coordinate to 25 bits below the root's first. Such high
  // parts have exact squares, and those an exact sum.
  const std::uint64_t exponent = (std::bit_cast<std::uint64_t>(squares) >> 53) + 512 + 28;
  const auto splitter = std::bit_cast<double>(exponent << 52 | std::uint64_t{1} << 51);
  Two exact{};
  Two rest{};
  for (const Two coordinates : vector) {
    const Two high = (coordinates + splitter) - splitter;
    exact += high * high;
    rest += (coordinates - high) * (coordinates + high);
  }
  const double root = std::sqrt(squares);
  const double high = (root + splitter) - splitter;
  const double missed =
      (exact[0] + exact[1] - high * high) + (rest[0] + rest[1] - (root - high) * (root + high));
  const double correction = missed * (0.5 / root);
  const double margin = root * 0x1p-64;
  const double result = root + (correction - margin);
  return result == root + (correction + margin) ? real(result) : declined;
}

template <class From, class To>
Value distance(std::span<From> from, std::span<To> to) {
  if (from.size() != to.size() || from.size() > max_dimensions) return declined;
  std::array<Two, max_dimensions / 2> differences;
  const std::size_t count = (from.size() + 1) / 2;
  Two squares{};
  for (std::size_t i = 0; i < from.size() / 2; ++i) {
    double p[2];
    double q[2];
    if (!read(from[2 * i], p[0]) || !read(to[2 * i], q[0]) || !read(from[2 * i + 1], p[1]) ||
        !read(to[2 * i + 1], q[1])) {
      return declined;
    }
    differences[i] = Two{p[0], p[1]} - Two{q[0], q[1]};
    squares += differences[i] * differences[i];
  }
  if (double p = 0, q = 0; from.size() % 2 != 0) {
    if (!read(from.back(), p) || !read(to.back(), q)) return declined;
    differences[count - 1] = Two{p - q, 0};
    squares += differences[count - 1] * differences[count - 1];
  }
  return norm({differences.data(), count}, squares[0] + squares[1]);
}

template <class Then>
Value with_coordinates(Value point, Then then) {
  if (is_sequence(point)) return then(items_of(point));
  if (!is_python_sequence(point)) return declined;
  return then(std::span(PySequence_Fast_ITEMS(object_of(point)), Py_SIZE(object_of(point))));
}

}  // namespace

[[gnu::flatten]] Value distance_between(Value from, Value to) {
  return with_coordinates(
      from, [=](auto p) { return with_coordinates(to, [=](auto q) { return distance(p, q); }); });
}

}  // namespace relight::python::runtime
