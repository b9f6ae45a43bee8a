#include "positions.hpp"

#include "runtime/containers.hpp"
#include "step_function.hpp"
#include "stream.hpp"

namespace relight::python {
namespace {

using runtime::Kind;
using runtime::Value;

class Counter {
 public:
  Counter(std::int64_t first, std::int64_t stride) : next_(first), stride_(stride) {}

  /// It is unsigned, since the number after the last may not fit.
  std::int64_t take() { return static_cast<std::int64_t>(std::exchange(next_, next_ + stride_)); }

 private:
  std::uint64_t next_;
  std::uint64_t stride_;
};

class RangeRecords final : public Stream {
 public:
  RangeRecords(Counter numbers, std::uint64_t count) : numbers_(numbers), left_(count) {}

  py::object next() override {
    if (left_ == 0) return {};
    --left_;
    return own(PyLong_FromLongLong(numbers_.take()));
  }

  Value next_value() override {
    runtime::start_record();
    if (left_ == 0) return runtime::end;
    --left_;
    return runtime::integer(numbers_.take());
  }
  bool has_values() const override { return can_use_values(); }

 private:
  Counter numbers_;
  std::uint64_t left_;
};

class Numbered final : public Stream {
 public:
  Numbered(Counter numbers, py::handle records) : numbers_(numbers), input_(records) {}

  py::object next() override {
    py::object record = input_.next();
    if (!record) return record;
    return new_pair(std::move(record), own(PyLong_FromLongLong(numbers_.take())));
  }

  Value next_value() override {
    const Value record = input_.next_value();
    if (record.is(Kind::end)) return record;
    return runtime::pair_of(record, runtime::integer(numbers_.take()));
  }
  bool has_values() const override { return input_.has_values(); }

 private:
  Counter numbers_;
  Records input_;
};

class Zipped final : public Stream {
 public:
  Zipped(py::handle left, py::handle right, std::uint32_t partition)
      : left_(left), right_(right), partition_(partition) {}

  py::object next() override {
    py::object first = left_.next();
    py::object second = right_.next();
    if (!first != !second) throw_unequal();
    return first ? new_pair(std::move(first), std::move(second)) : py::object();
  }

  Value next_value() override {
    if (!has_values()) return Stream::next_value();
    const Value first = left_.next_value();
    const runtime::Pin pin;
    const Value second = right_.next_value();
    if (first.is(Kind::end) != second.is(Kind::end)) throw_unequal();
    return first.is(Kind::end) ? first : runtime::pair_of(first, second);
  }
  bool has_values() const override { return left_.has_values() && right_.has_values(); }

 private:
  [[noreturn]] void throw_unequal() const {
    PyErr_Format(PyExc_ValueError,
                 "Can only zip RDDs with the same number of elements in each partition: they "
                 "differ in partition %u",
                 partition_);
    throw Raised{};
  }

  Records left_;
  Records right_;
  std::uint32_t partition_;
};

}  // namespace

py::object iterate_range(std::int64_t first, std::int64_t stride, std::uint64_t count) {
  constexpr std::uint64_t max_expected = std::uint64_t{1} << 30;
  expect_input(std::min(count, max_expected) * sizeof first);
  return make_iterator<RangeRecords>(Counter(first, stride), count);
}

py::object number_records(std::int64_t first, std::int64_t stride, py::handle records) {
  return make_iterator<Numbered>(Counter(first, stride), records);
}

py::object zip_records(py::handle left, py::handle right, std::uint32_t partition) {
  return make_iterator<Zipped>(left, right, partition);
}

}  // namespace relight::python
