#include "sampling.hpp"

#include <algorithm>
#include <cmath>

#include "record_loops.hpp"
#include "runtime/containers.hpp"
#include "runtime/items.hpp"
#include "twister.hpp"

namespace relight::python {
namespace {

using runtime::Kind;
using runtime::Value;

class Draws {
 public:
  explicit Draws(const RandomState& state) : twister_{static_cast<int>(state.back())} {
    std::copy_n(state.begin(), Twister::size, twister_.words.begin());
  }

  double uniform() { return twister_.uniform(); }

  std::uint64_t poisson(double mean) {
    std::uint64_t count = 0;
    if (mean < 20) {
      if (mean != mean_) floor_ = std::exp(-(mean_ = mean));
      for (double product = uniform(); product > floor_; product *= uniform()) ++count;
      return count;
    }
    if (std::isinf(mean)) throw FatalError("a sample's fraction must be finite");
    // A product of so many draws would lose its precision, so this adds up waiting times.
    for (double elapsed = 0; (elapsed += -std::log(1 - uniform()) / mean) < 1;) ++count;
    return count;
  }

 private:
  Twister twister_;
  /// The latest mean, and the product of draws at which its count ends.
  double mean_ = 0;
  double floor_ = 1;
};

/// `Copies(Draws&, record&)` says how often each record comes. It takes objects and Values.
template <class Copies>
class Sampled final : public Stream {
 public:
  Sampled(Copies copies, const RandomState& state, py::handle records)
      : copies_(std::move(copies)), draws_(state), input_(records) {}

  py::object next() override {
    if (repeats_ > 0) return repeat();
    // Most records may be passed over, and as Values they cost less.
    if (has_values()) return next_value_boxed();
    while (py::object record = input_.next()) {
      const std::uint64_t count = copies_(draws_, record);
      if (count > 1) repeat_later(record, count - 1);
      if (count > 0) return record;
    }
    return {};
  }

  Value next_value() override {
    if (repeats_ > 0) return Stream::next_value();
    for (Value record; !(record = input_.next_value()).is(Kind::end);) {
      const std::uint64_t count = copies_(draws_, record);
      if (count > 1) repeat_later(runtime::box(record), count - 1);
      if (count > 0) return record;
    }
    return runtime::end;
  }
  bool has_values() const override { return input_.has_values(); }

 private:
  void repeat_later(py::object record, std::uint64_t count) {
    repeated_ = std::move(record);
    repeats_ = count;
  }
  py::object repeat() { return --repeats_ > 0 ? repeated_ : std::move(repeated_); }

  Copies copies_;
  Draws draws_;
  Records input_;
  py::object repeated_;
  std::uint64_t repeats_ = 0;
};

template <class Copies>
py::object sampled(Copies copies, const RandomState& state, py::handle records) {
  return make_iterator<Sampled<Copies>>(std::move(copies), state, records);
}

double as_fraction(py::handle number) {
  const double fraction = PyFloat_AsDouble(number.ptr());
  if (fraction == -1 && PyErr_Occurred() != nullptr) throw Raised{};
  return fraction;
}

/// These also make `pair` a plain tuple.
double fraction_of(py::handle fractions, py::object& pair) {
  pair = as_pair(std::move(pair));
  return as_fraction(own(PyObject_GetItem(fractions.ptr(), PyTuple_GET_ITEM(pair.ptr(), 0))));
}

double fraction_of(py::handle fractions, Value& pair) {
  if (!runtime::is_pair(pair)) pair = runtime::new_tuple({pair_in(pair), 2});
  runtime::fallbacks.site = nullptr;
  const Value found =
      runtime::ok(runtime::get_item(runtime::object(fractions.ptr()), runtime::items_of(pair)[0]));
  return runtime::is_number(found) ? runtime::real_of(found) : as_fraction(runtime::box(found));
}

}  // namespace

py::object sample_between(double low, double high, const RandomState& state, py::handle records) {
  const auto copies = [=](Draws& draws, const auto&) -> std::uint64_t {
    const double draw = draws.uniform();
    return low <= draw && draw < high ? 1 : 0;
  };
  return sampled(copies, state, records);
}

py::object sample_repeating(double mean, const RandomState& state, py::handle records) {
  return sampled([=](Draws& draws, const auto&) { return draws.poisson(mean); }, state, records);
}

py::object sample_by_key(bool repeating, py::handle fractions, const RandomState& state,
                         py::handle pairs) {
  const auto copies = [repeating, table = hold(fractions.ptr())](Draws& draws,
                                                                 auto& pair) -> std::uint64_t {
    const double fraction = fraction_of(table, pair);
    if (repeating) return draws.poisson(fraction);
    return draws.uniform() < fraction ? 1 : 0;
  };
  return sampled(copies, state, pairs);
}

}  // namespace relight::python
