#include "relight/io/row_filter.hpp"

namespace relight::io {
namespace {

Truths evaluate(const Filter& filter, std::span<const std::uint8_t> open, const ColumnTest& test) {
  if (filter.op > Filter::Op::negation) return test(filter, open);
  if (filter.op == Filter::Op::negation) {
    Truths truths = evaluate(filter.operands.at(0), open, test);
    for (Truth& truth : truths) truth = static_cast<Truth>(2 - static_cast<int>(truth));
    return truths;
  }
  const bool all = filter.op == Filter::Op::all_of;
  const Truth decided = all ? Truth::no : Truth::yes;
  Truths truths(open.size(), all ? Truth::yes : Truth::no);
  std::vector<std::uint8_t> still_open(open.begin(), open.end());
  for (const Filter& operand : filter.operands) {
    const Truths more = evaluate(operand, still_open, test);
    for (std::size_t row = 0; row < truths.size(); ++row) {
      truths[row] = all ? std::min(truths[row], more[row]) : std::max(truths[row], more[row]);
      still_open[row] &= truths[row] != decided ? 1 : 0;
    }
  }
  return truths;
}

}  // namespace

std::vector<std::uint32_t> rows_where(const Filter& filter, std::size_t rows,
                                      const ColumnTest& test) {
  const Truths truths = evaluate(filter, std::vector<std::uint8_t>(rows, 1), test);
  std::vector<std::uint32_t> kept(rows);
  std::size_t count = 0;
  for (std::uint32_t row = 0; row < rows; ++row) {
    kept[count] = row;
    count += truths[row] == Truth::yes ? 1 : 0;
  }
  kept.resize(count);
  return kept;
}

SortedConstants::SortedConstants(const Filter& filter) {
  for (const Value& constant : filter.constants) {
    const ValueKind kind = kind_of(constant);
    has_null |= kind == ValueKind::null;
    if (kind == ValueKind::null) continue;
    are_integers &= kind == ValueKind::integer;
    are_texts &= kind == ValueKind::text;
    values.push_back(&constant);
  }
  std::ranges::sort(values, [](const Value* left, const Value* right) {
    return compare_values(*left, *right) < 0;
  });
}

}  // namespace relight::io
