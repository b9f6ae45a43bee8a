#include "relight/api/condition.hpp"

namespace relight {

Condition operator&&(Condition left, Condition right) {
  return {{.op = io::Filter::Op::all_of,
           .operands = {std::move(left.filter), std::move(right.filter)}}};
}

Condition operator||(Condition left, Condition right) {
  return {{.op = io::Filter::Op::any_of,
           .operands = {std::move(left.filter), std::move(right.filter)}}};
}

Condition operator!(Condition operand) {
  return {{.op = io::Filter::Op::negation, .operands = {std::move(operand.filter)}}};
}

Constant::Constant(std::chrono::year_month_day date) : value(io::Date(date)) {}

Condition col::operator==(const Constant& other) const {
  return compare(io::Filter::Op::in, other);
}
Condition col::operator!=(const Constant& other) const { return !(*this == other); }
Condition col::operator<(const Constant& other) const {
  return compare(io::Filter::Op::less, other);
}
Condition col::operator<=(const Constant& other) const {
  return compare(io::Filter::Op::less_equal, other);
}
Condition col::operator>(const Constant& other) const {
  return compare(io::Filter::Op::greater, other);
}
Condition col::operator>=(const Constant& other) const {
  return compare(io::Filter::Op::greater_equal, other);
}

Condition col::between(const Constant& low, const Constant& high) const {
  return *this >= low && *this <= high;
}

Condition col::is_null() const { return {{io::Filter::Op::is_null, name_}}; }
Condition col::is_not_null() const { return !is_null(); }

Condition col::compare(io::Filter::Op op, const Constant& other) const {
  return {{op, name_, {other.value}}};
}

Condition col::is_in_nothing() const { return {{io::Filter::Op::in, name_}}; }

void col::add_constant(Condition& condition, const Constant& constant) {
  condition.filter.constants.push_back(constant.value);
}

}  // namespace relight
