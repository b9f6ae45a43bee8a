#pragma once

#include <vector>

#include "codec.hpp"
#include "relight/engine/combiner.hpp"
#include "step_function.hpp"

namespace relight::python {

/// The running value of each key of a fold. One that compiled code has made is held unboxed if it
/// is a number or a flat tuple, such as a sum with a count, and encoded if it is small and keeps
/// its shape. Any other is a Python object. The form shows neither in the results nor in the
/// estimates of memory.
class PythonValues final : public engine::RunningValues {
 public:
  /// `create` makes a key's first running value, unless it is None; `merge` folds in the others.
  PythonValues(py::handle create, StepFunction& merge) : create_(create), merge_(merge) {}
  ~PythonValues() override { clear(); }

  [[gnu::always_inline]] void fetch_ahead(std::span<const engine::KeyId> ids) const {
    for (const engine::KeyId id : ids) fetch_object(id);
  }

  void fold(engine::KeyId id, py::object value);
  [[gnu::always_inline]] void fold(engine::KeyId id, runtime::Value value) {
    if (id == slots_.size() || !runtime::is_scalar(slots_[id]) || !merge_.is_compiled())
      return fold_any(id, value);
    ++folds_;
    const runtime::Value merged = merge_.fold(slots_[id], value);
    if (runtime::is_scalar(merged)) {
      slots_[id] = merged;
    } else {
      store(slots_[id], merged);
    }
  }

  void merge(std::span<const engine::Entry> entries, const engine::KeyId* ids) override;
  std::size_t encode(engine::KeyId first, std::span<engine::Entry> entries) override;
  /// An estimate, which is renewed whenever the number of folds has grown by a quarter.
  std::size_t bytes() override;
  void clear() override;
  engine::ById array() const override { return {slots_.data(), sizeof(runtime::Value)}; }

  /// These give a finished value away. Nothing may be folded after that, until clear().
  py::object take(engine::KeyId id);
  runtime::Value take_value(engine::KeyId id);

 private:
  [[gnu::always_inline]] void fetch_object(std::size_t id) const {
    if (id < slots_.size() && !runtime::is_scalar(slots_[id]))
      __builtin_prefetch(runtime::object_of(slots_[id]));
  }

  void fold_any(engine::KeyId id, runtime::Value value);
  void fold_running(engine::KeyId id, py::object value);
  void fold_running(engine::KeyId id, runtime::Value value);
  py::object object_in(runtime::Value slot);
  runtime::Value value_in(runtime::Value slot);
  void store(runtime::Value& slot, runtime::Value value);

  py::handle create_;
  StepFunction& merge_;
  /// Each is a scalar, or owns its object, its items or its encoding.
  std::vector<runtime::Value> slots_;
  std::size_t folds_ = 0;
  std::size_t next_measure_ = 0;
  std::size_t bytes_ = 0;
  Encoder encoder_;
  Decoder decoder_;
  engine::Buffer buffer_;
  engine::Buffer packed_;
};

}  // namespace relight::python
