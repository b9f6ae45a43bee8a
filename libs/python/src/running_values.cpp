#include "running_values.hpp"

#include <array>

#include "object_size.hpp"
#include "runtime/containers.hpp"

namespace relight::python {

using runtime::Kind;
using runtime::Value;

namespace {

constexpr std::uint32_t max_flat_items = 16;
constexpr std::uint32_t max_packed_parts = 512;
constexpr std::uint32_t max_parts_changed_in_place = 16;
constexpr std::uint32_t max_packed_string = 256;

/// The start of the memory of an encoded slot. The slot's size is that of the bytes after this.
struct Packed {
  std::uint32_t capacity;
  std::uint32_t parts;
};

std::string_view encoding_in(Value slot) {
  return {reinterpret_cast<const char*>(&runtime::as<Packed>(slot) + 1), slot.size()};
}

void release(Value slot) {
  if (slot.is(Kind::object)) Py_DECREF(runtime::object_of(slot));
  if (slot.is(Kind::bytes)) operator delete(&runtime::as<Packed>(slot));
  if (slot.is(Kind::tuple)) {
    for (const Value item : runtime::items_of(slot)) release(item);
    delete[] &runtime::as<Value>(slot);
  }
}

/// Whether it is a short tuple of numbers and Python objects.
bool is_flat_tuple(Value value) {
  const auto is_flat = [](Value item) { return runtime::is_scalar(item) || item.is(Kind::object); };
  return value.is(Kind::tuple) && value.size() <= max_flat_items &&
         std::ranges::all_of(runtime::items_of(value), is_flat);
}

void store_flat_tuple(Value& slot, Value tuple) {
  if (slot.head != tuple.head) {
    const Value* const nones = new Value[tuple.size()]{};
    release(std::exchange(slot, {tuple.head, reinterpret_cast<std::uintptr_t>(nones)}));
  }
  Value* place = &runtime::as<Value>(slot);
  for (const Value item : runtime::items_of(tuple)) {
    if (item.is(Kind::object)) Py_INCREF(runtime::object_of(item));
    if (const Value old = std::exchange(*place++, item); old.is(Kind::object)) release(old);
  }
}

/// Takes over the object.
Value slot_with(py::object held) { return runtime::object(held.release().ptr()); }

/// Adds up the parts of a value. Returns false if a copy of it would not do, or is too costly.
bool count_parts(Value value, bool may_change, std::uint32_t& parts) {
  if (++parts > max_packed_parts) return false;
  if (value.kind() < Kind::tuple) return value.size() <= max_packed_string;
  value = runtime::settled(value);
  const auto add = [&](Value item) {
    return runtime::is_scalar(item) ? ++parts <= max_packed_parts
                                    : count_parts(item, may_change, parts);
  };
  if (value.is(Kind::tuple) || (may_change && value.is(Kind::list))) {
    return std::ranges::all_of(runtime::items_of(value), add);
  }
  if (!may_change || (!value.is(Kind::dict) && !value.is(Kind::instance))) return false;
  const auto& dict = runtime::as<runtime::Dict>(value);
  return std::ranges::all_of(std::span(dict.items, dict.size), add, &runtime::Item::value);
}

}  // namespace

py::object PythonValues::object_in(Value slot) {
  return slot.is(Kind::bytes) ? decoder_.decode(encoding_in(slot)) : runtime::box(slot);
}

Value PythonValues::value_in(Value slot) {
  if (runtime::is_scalar(slot)) [[likely]]
    return slot;
  if (slot.is(Kind::tuple)) {
    const Value copy = runtime::new_tuple(runtime::items_of(slot));
    for (const Value item : runtime::items_of(copy)) runtime::kept(item);
    return {slot.head, copy.bits};
  }
  return slot.is(Kind::bytes) ? decoder_.decode_value(encoding_in(slot))
                              : runtime::unbox(runtime::object_of(slot));
}

void PythonValues::store(Value& slot, Value value) {
  if (runtime::is_scalar(value)) [[likely]]
    return release(std::exchange(slot, value));
  if (is_flat_tuple(value)) return store_flat_tuple(slot, value);
  // Only in a pinned heap can anything that outlasts this record share a list with the value.
  std::uint32_t parts = 0;
  packed_.clear();
  if (!count_parts(value, runtime::heap::hot.pins == 0 && runtime::heap::hot.scopes == 1, parts) ||
      (slot.is(Kind::bytes) && parts != runtime::as<Packed>(slot).parts) ||
      !encoder_.try_encode(value, packed_)) {
    return release(std::exchange(slot, slot_with(runtime::box(value))));
  }
  if (!slot.is(Kind::bytes) || runtime::as<Packed>(slot).capacity < packed_.size()) {
    const auto capacity = static_cast<std::uint32_t>(packed_.size() + 8);
    const Packed* const larger =
        new (operator new(sizeof(Packed) + capacity)) Packed{capacity, parts};
    release(std::exchange(slot, runtime::value_at(Kind::bytes, larger)));
  }
  slot = runtime::value_at(Kind::bytes, &runtime::as<Packed>(slot), packed_.size());
  engine::copy_bytes(const_cast<char*>(encoding_in(slot).data()), packed_.view());
}

void PythonValues::fold(engine::KeyId id, py::object value) {
  if (id == slots_.size() && !create_.is_none()) value = call(create_, value);
  fold_running(id, std::move(value));
}

void PythonValues::fold_any(engine::KeyId id, Value value) {
  if (id == slots_.size() && !create_.is_none()) [[unlikely]] {
    if (!merge_.is_compiled()) return fold(id, runtime::box(value)), runtime::python_has_run();
    value =
        merge_.accounted([&] { return runtime::invoke(runtime::object(create_.ptr()), value); });
    if (value.is(Kind::error)) throw_from_call();
  }
  fold_running(id, value);
}

void PythonValues::fold_running(engine::KeyId id, py::object value) {
  ++folds_;
  if (id == slots_.size()) return slots_.push_back(slot_with(std::move(value)));
  const Value slot = slots_[id];
  py::object merged = slot.is(Kind::object)
                          ? merge_.interpret(py::handle(runtime::object_of(slot)), value)
                          : merge_.interpret(object_in(slot), value);
  release(std::exchange(slots_[id], slot_with(std::move(merged))));
}

void PythonValues::fold_running(engine::KeyId id, Value value) {
  if (id == slots_.size()) {
    ++folds_;
    return store(slots_.emplace_back(runtime::none), value);
  }
  if (!merge_.is_compiled()) [[unlikely]]
    return fold_running(id, runtime::box(value)), runtime::python_has_run();
  ++folds_;
  const Value slot = slots_[id];
  const Value running = value_in(slot);
  const Value merged = merge_.fold(running, value);
  // A large value that is changed in place stays an object, or each record would copy all of it.
  if (slot.is(Kind::bytes) && merged.bits == running.bits &&
      runtime::as<Packed>(slot).parts > max_parts_changed_in_place) {
    return release(std::exchange(slots_[id], slot_with(runtime::box(merged))));
  }
  store(slots_[id], merged);
}

void PythonValues::merge(std::span<const engine::Entry> entries, const engine::KeyId* ids) {
  fetch_ahead({ids, entries.size()});
  if (!merge_.is_compiled()) {
    for (const engine::Entry& entry : entries) fold_running(*ids++, decoder_.decode(entry.value));
    return;
  }
  const runtime::Scope scope;
  for (const engine::Entry& entry : entries) {
    runtime::start_record();
    fold_running(*ids++, decoder_.decode_value(entry.value));
  }
}

std::size_t PythonValues::encode(engine::KeyId first, std::span<engine::Entry> entries) {
  std::array<std::size_t, engine::batch_entries + 1> ends{};
  std::size_t count = 0;
  for (buffer_.clear(); count < entries.size() && buffer_.size() < worker::Output::chunk_bytes;) {
    fetch_object(first + count + 8);
    if (const Value slot = slots_[first + count]; slot.is(Kind::bytes)) {
      buffer_.append(encoding_in(slot));
    } else if (slot.is(Kind::object)) {
      encoder_.encode(runtime::object_of(slot), buffer_);
    } else {
      encoder_.encode(slot, buffer_);
    }
    ends[++count] = buffer_.size();
  }
  for (std::size_t i = 0; i < count; ++i) {
    entries[i].value = buffer_.view().substr(ends[i], ends[i + 1] - ends[i]);
  }
  runtime::python_has_run();
  return count;
}

std::size_t PythonValues::bytes() {
  if (folds_ >= next_measure_) {
    bytes_ = estimate_bytes(slots_.size(), [&](std::size_t id) { return object_in(slots_[id]); });
    next_measure_ = folds_ + folds_ / 4 + 1;
  }
  return bytes_;
}

void PythonValues::clear() {
  for (const Value slot : std::exchange(slots_, {})) release(slot);
  folds_ = next_measure_ = bytes_ = 0;
}

py::object PythonValues::take(engine::KeyId id) {
  fetch_object(id + 8);
  py::object value = object_in(slots_[id]);
  release(std::exchange(slots_[id], runtime::none));
  return value;
}

Value PythonValues::take_value(engine::KeyId id) {
  fetch_object(id + 8);
  const Value value = value_in(slots_[id]);
  release(std::exchange(slots_[id], runtime::none));
  return value;
}

}  // namespace relight::python
