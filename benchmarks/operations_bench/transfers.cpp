// Moving data between the driver and the cluster: numbers, and with enough records a gigabyte.

#include <numeric>

#include "bench.hpp"

namespace bench {
namespace {

/// Each run changes the data, since what was shared before would not be sent again.
template <class T>
void time_sharing(Bench& b, const std::string& suffix, std::vector<T>& values, Number n,
                  void (*change)(T&)) {
  const auto change_all_parts = [&] {
    for (int part = 0; part < partitions; ++part) change(values[values.size() * part / partitions]);
  };
  const auto size = [](Number, const auto& all) { return std::ssize(*all); };
  b.time("parallelize" + suffix, n, [&] {
    change_all_parts();
    return b.ctx.parallelize(values, partitions).count();
  });
  b.time("broadcast" + suffix, partitions * n, [&] {
    change_all_parts();
    return b.ctx.range(0, partitions, partitions).map(size, b.ctx.broadcast(values)).sum();
  });
}

}  // namespace

void time_transfers(Bench& b) {
  std::vector<Number> numbers(b.records);
  std::iota(numbers.begin(), numbers.end(), 0);
  b.describe({b.records});
  b.prepare(nullptr);
  time_sharing<Number>(b, "", numbers, b.records, [](Number& number) { --number; });
  if (b.records < many_records) return;

  using Row = std::array<std::uint32_t, 250>;
  constexpr Number count = 1'000'000;
  b.describe({count});
  const auto make_row = [](Number n) {
    Row row;
    std::iota(row.begin(), row.end(), static_cast<std::uint32_t>(relight::mix(n)));
    return row;
  };
  b.time("collect 1 GB", count,
         [&] { return std::ssize(b.ctx.range(0, count, partitions).map(make_row).collect()); });
  std::vector<Row> rows;
  b.prepare([&] {
    rows.reserve(count);
    for (Number n = 0; n < count; ++n) rows.push_back(make_row(n));
  });
  time_sharing<Row>(b, " 1 GB", rows, count, [](Row& row) { ++row[0]; });
}

}  // namespace bench
