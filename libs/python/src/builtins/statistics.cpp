#include <algorithm>
#include <limits>
#include <optional>

#include "builtins/table.hpp"
#include "runtime/containers.hpp"
#include "runtime/iterators.hpp"

/// Sums without rounding, which CPython does with fractions or with a list of partial sums.
namespace relight::python::runtime {
namespace {

__extension__ using Wide = __int128;
__extension__ using UnsignedWide = unsigned __int128;

struct ExactSum {
  /// It is `scaled * 2^exponent`.
  Wide scaled = 0;
  int exponent = 0;
  std::size_t count = 0;
  bool has_floats = false;

  /// Correctly rounded. Declines zero, whose sign is CPython's to choose.
  Value divided_by(std::size_t divisor) const {
    if (scaled == 0) return declined;
    UnsignedWide size = scaled < 0 ? -scaled : scaled;
    const auto high = static_cast<std::uint64_t>(size >> 64);
    const int shift = high != 0 ? std::countl_zero(high)
                                : 64 + std::countl_zero(static_cast<std::uint64_t>(size));
    size <<= shift;
    // The quotient has far more bits than a float, so its last can stand for the remainder.
    const auto quotient = static_cast<double>(size / divisor | (size % divisor != 0 ? 1 : 0));
    return real(std::ldexp(scaled < 0 ? -quotient : quotient, exponent - shift));
  }
};

/// Nothing unless it is of floats and small integers, whose sizes are not too far apart.
std::optional<ExactSum> sum_exactly(Value iterable) {
  constexpr int digits = std::numeric_limits<double>::digits;
  constexpr int max_exponent = 900;
  const bool is_in_memory = is_sequence(iterable) || is_python_sequence(iterable) ||
                            iterable.is(Kind::view) || values_of_group(iterable).is(Kind::list);
  if (!is_in_memory) return {};
  const std::span items = items_of(gather(iterable));
  ExactSum sum{.count = items.size()};
  int lowest = max_exponent;
  int highest = -max_exponent;
  for (const Value item : items) {
    if (!item.is(Kind::real) && !(item.is(Kind::integer) && std::abs(real_of(item)) < 0x1p53))
      return {};
    sum.has_floats |= item.is(Kind::real);
    if (real_of(item) == 0) continue;
    const int exponent = std::ilogb(real_of(item));
    if (exponent > max_exponent || exponent < -max_exponent) return {};
    lowest = std::min(lowest, exponent);
    highest = std::max(highest, exponent);
  }
  if (highest - lowest + digits + static_cast<int>(std::bit_width(items.size())) > 126) return {};
  sum.exponent = lowest - (digits - 1);
  const double scale = std::ldexp(1.0, -sum.exponent);
  for (const Value item : items) sum.scaled += static_cast<Wide>(real_of(item) * scale);
  return sum;
}

Value mean(Value* a) {
  const std::optional sum = sum_exactly(a[0]);
  if (!sum || sum->scaled == 0) return declined;
  // The mean of integers is an integer where it can be.
  const Wide whole = sum->has_floats ? 0 : sum->scaled >> -sum->exponent;
  const auto count = static_cast<Wide>(sum->count);
  return whole != 0 && whole % count == 0 ? integer(static_cast<std::int64_t>(whole / count))
                                          : sum->divided_by(sum->count);
}

template <bool is_mean>
Value rounded_sum(Value* a) {
  const std::optional sum = sum_exactly(a[0]);
  const Value total = sum ? sum->divided_by(1) : declined;
  return is_mean && total.is(Kind::real) ? real(real_of(total) / static_cast<double>(sum->count))
                                         : total;
}

}  // namespace

Rows statistics_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"math.fsum", "numbers", rounded_sum<false>},
      {"statistics.fmean", "numbers", rounded_sum<true>},
      {"statistics.mean", "numbers", mean},
  };
  return rows;
}

}  // namespace relight::python::runtime
