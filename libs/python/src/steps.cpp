#include "steps.hpp"

#include "equal_parts.hpp"
#include "keys.hpp"
#include "relight/core/hash.hpp"
#include "runtime/boxing.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/items.hpp"
#include "step_function.hpp"
#include "stream.hpp"

namespace relight::python {
namespace {

using runtime::Kind;
using runtime::Value;

// What a step does to a record is written once, for objects and for Values alike.

/// `record[index]`.
py::object item_of(py::handle record, Py_ssize_t index) {
  if (PyTuple_CheckExact(record.ptr()) && index < Py_SIZE(record.ptr()))
    return hold(PyTuple_GET_ITEM(record.ptr(), index));
  return own(PyObject_GetItem(record.ptr(), own(PyLong_FromSsize_t(index)).ptr()));
}
Value item_of(Value record, Py_ssize_t index) {
  if (runtime::is_pair(record)) return runtime::items_of(record)[index];
  runtime::fallbacks.site = nullptr;
  return runtime::ok(runtime::get_item(record, runtime::integer(index)));
}

py::object paired(py::object first, py::object second) {
  return new_pair(std::move(first), std::move(second));
}
Value paired(Value first, Value second) { return runtime::pair_of(first, second); }

py::object result_of(StepFunction& function, const py::object& record) {
  return function.interpret(record);
}
Value result_of(StepFunction& function, Value record) { return function.run(record); }

class StepStream : public Stream {
 public:
  explicit StepStream(py::handle records) : input_(records) {}

  void ignore_order() override { input_.ignore_order(); }

 protected:
  Records input_;
};

/// A step that runs a function of the user's.
class FunctionStep : public StepStream {
 public:
  FunctionStep(const char* name, py::handle function, py::handle records)
      : StepStream(records), function_(name, function) {}

  bool has_values() const override { return function_.is_compiled(); }

 protected:
  StepFunction function_;
};

struct OfRecord {
  static constexpr const char* name = "map";
  static auto apply(StepFunction& function, const auto& record) {
    return result_of(function, record);
  }
};

struct OfValue {
  static constexpr const char* name = "mapValues";
  static auto apply(StepFunction& function, const auto& record) {
    auto key = item_of(record, 0);
    return paired(std::move(key), result_of(function, item_of(record, 1)));
  }
};

struct ForKey {
  static constexpr const char* name = "keyBy";
  static auto apply(StepFunction& function, const auto& record) {
    return paired(result_of(function, record), record);
  }
};

template <class How>
class Mapped final : public FunctionStep {
 public:
  Mapped(py::handle function, py::handle records) : FunctionStep(How::name, function, records) {}

  py::object next() override {
    if (has_values()) return next_value_boxed();
    const py::object record = input_.next();
    return record ? How::apply(function_, record) : py::object();
  }

  Value next_value() override {
    if (!has_values()) return Stream::next_value();
    const Value record = input_.next_value();
    return record.is(Kind::end) ? record : How::apply(function_, record);
  }
};

class Filtered final : public FunctionStep {
 public:
  Filtered(py::handle function, py::handle records) : FunctionStep("filter", function, records) {}

  py::object next() override {
    while (!has_values()) {
      py::object record = input_.next();
      if (!record || checked(PyObject_IsTrue(function_.interpret(record).ptr())) != 0)
        return record;
    }
    return next_value_boxed();
  }

  Value next_value() override {
    while (has_values()) {
      const Value record = input_.next_value();
      if (record.is(Kind::end) || runtime::is_true(function_.run(record))) return record;
    }
    return Stream::next_value();
  }
};

template <bool of_values>
class Flattened final : public FunctionStep {
 public:
  Flattened(py::handle function, py::handle records)
      : FunctionStep(of_values ? "flatMapValues" : "flatMap", function, records) {}

  py::object next() override {
    for (;;) {
      if (py::object item =
              items_ ? function_.timed([&] { return items_.next(); }) : py::object()) {
        return of_values ? new_pair(key_, std::move(item)) : std::move(item);
      }
      items_ = {};
      if (native_items_ || has_values()) return next_value_boxed();
      py::object record = input_.next();
      if (!record) return record;
      if constexpr (of_values) {
        key_ = item_of(record, 0);
        record = item_of(record, 1);
      }
      items_ = Records(function_.interpret(record));
    }
  }

  Value next_value() override {
    for (;;) {
      if (native_items_) {
        const Value* const key_and_items = runtime::items_of(native_items_.get()).data();
        const Value items = key_and_items[1];
        Value item = runtime::is_iterator_of(items, runtime::sequence_iterator)
                         ? runtime::next_at_hand(runtime::as<runtime::Iterator>(items))
                         : runtime::declined;
        if (item.is(Kind::declined)) {
          item = function_.accounted([items] { return runtime::next_item(items); });
        }
        if (!item.is(Kind::end)) return of_values ? paired(key_and_items[0], item) : item;
        native_items_.clear();
      }
      if (items_ || !has_values()) return Stream::next_value();
      const Value record = input_.next_value();
      if (record.is(Kind::end)) return record;
      const Value key = of_values ? item_of(record, 0) : runtime::none;
      const Value items = function_.run(of_values ? item_of(record, 1) : record);
      native_items_.set(paired(key, runtime::ok(runtime::iterate(items))));
    }
  }

 private:
  /// What is left of the present record: as objects, or as a pair of its key and an iterator.
  py::object key_;
  Records items_;
  runtime::Root native_items_;
};

/// A step that only picks and pairs. Its argument is an index, or a constant.
template <class How>
class Rearranged final : public StepStream {
 public:
  Rearranged(py::handle argument, py::handle records)
      : StepStream(records), argument_(hold(argument.ptr())) {}

  bool has_values() const override { return input_.has_values(); }

  py::object next() override {
    const py::object record = input_.next();
    return record ? How::apply(argument_, record) : py::object();
  }

  Value next_value() override {
    const Value record = input_.next_value();
    return record.is(Kind::end) ? record : How::apply(argument_, record);
  }

 private:
  py::object argument_;
};

struct Pick {
  static auto apply(py::handle index, const auto& record) {
    return item_of(record, PyLong_AsSsize_t(index.ptr()));
  }
};

struct PairWith {
  static py::object apply(const py::object& value, const py::object& record) {
    return paired(record, value);
  }
  static Value apply(const py::object& value, Value record) {
    return paired(record, runtime::unbox(value));
  }
};

/// Takes a key and its values on each side. The argument is the class ResultIterable.
struct AsGroups {
  static py::object apply(py::handle type, const py::object& record) {
    const Py_ssize_t sides = Py_SIZE(record.ptr()) - 1;
    py::object groups = own(PyTuple_New(sides));
    for (Py_ssize_t side = 0; side < sides; ++side) {
      PyTuple_SET_ITEM(groups.ptr(), side, call(type, item_of(record, side + 1)).release().ptr());
    }
    return paired(item_of(record, 0), sides == 1 ? item_of(groups, 0) : groups);
  }
  static Value apply(py::handle /*type*/, Value record) {
    const Value groups = runtime::new_tuple(runtime::items_of(runtime::gather(record)).subspan(1));
    for (Value& group : runtime::items_of(groups)) group = runtime::new_group(group);
    return paired(item_of(record, 0), groups.size() == 1 ? item_of(groups, 0) : groups);
  }
};

/// `(record[0], record[1])`, which is all that PySpark's joins look at.
struct FirstTwo {
  static auto apply(py::handle /*unused*/, const auto& record) {
    using runtime::is_pair, python::is_pair;
    if (is_pair(record)) return record;
    auto key = item_of(record, 0);
    return paired(std::move(key), item_of(record, 1));
  }
};

template <class S>
PyObject* start_step(PyObject*, PyObject* arguments) {
  PyObject* argument = nullptr;
  PyObject* records = nullptr;
  if (PyArg_UnpackTuple(arguments, "step", 2, 2, &argument, &records) == 0) return nullptr;
  return guarded([&] { return make_iterator<S>(argument, records); });
}

PyObject* in_any_order(PyObject*, PyObject* records) {
  if (Stream* stream = stream_of(records)) stream->ignore_order();
  return Py_NewRef(records);
}

PyObject* hash_of_key(PyObject*, PyObject* key) {
  return guarded([&] { return own(PyLong_FromLongLong(portable_hash(key))); });
}

}  // namespace

void add_steps(py::handle module) {
  static PyMethodDef functions[] = {
      {"map", start_step<Mapped<OfRecord>>, METH_VARARGS},
      {"map_values", start_step<Mapped<OfValue>>, METH_VARARGS},
      {"key_by", start_step<Mapped<ForKey>>, METH_VARARGS},
      {"pick", start_step<Rearranged<Pick>>, METH_VARARGS},
      {"pair_with", start_step<Rearranged<PairWith>>, METH_VARARGS},
      {"first_two", start_step<Rearranged<FirstTwo>>, METH_VARARGS},
      {"as_groups", start_step<Rearranged<AsGroups>>, METH_VARARGS},
      {"filter", start_step<Filtered>, METH_VARARGS},
      {"flat_map", start_step<Flattened<false>>, METH_VARARGS},
      {"flat_map_values", start_step<Flattened<true>>, METH_VARARGS},
      {"in_any_order", in_any_order, METH_O},
      {"portable_hash", hash_of_key, METH_O, "As hash(), but the same in every worker."},
      {"new_finder_of_equal_parts",
       [](PyObject*, PyObject*) { return guarded(new_finder_of_equal_parts); }, METH_NOARGS},
      {}};
  checked(PyModule_AddFunctions(module.ptr(), functions));
}

}  // namespace relight::python
