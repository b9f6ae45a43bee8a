#include "runtime/lasting.hpp"

#include <memory_resource>

#include <boost/unordered/unordered_flat_map.hpp>

#include "relight/core/units.hpp"
#include "runtime/spare_memory.hpp"
#include "runtime/text.hpp"

namespace relight::python::runtime {
namespace {

/// The items of Python's containers are often records, which are read only once, so they get less.
constexpr std::size_t max_lasting_bytes = 16 * MiB;
constexpr std::size_t max_bytes_for_items = MiB / 2;
constexpr std::size_t max_bytes_of_one = 4 * KiB;
constexpr int max_lasting_depth = 4;

struct Lasting {
  /// Owns a reference to each key.
  boost::unordered_flat_map<PyObject*, Value> by_object;
  std::pmr::monotonic_buffer_resource items;
  /// Of the items, and of the texts that are kept alive.
  std::size_t bytes = 0;
  /// Whether it may have more than `max_bytes_for_items`, once that has been asked.
  std::optional<bool> may_grow;
  bool has_shared_parts = false;
};

Lasting& lasting() {
  static Lasting& all = *new Lasting;
  return all;
}

/// Adds up what its Value would take and keep. Returns false unless it is small, and all numbers,
/// strings and tuples.
bool measure(PyObject* held, int depth, std::size_t& bytes) {
  const Value value = unbox_in_place(held);
  if (value.is(Kind::object) || (bytes += sizeof(Value) + value.size()) > max_bytes_of_one)
    return false;
  if (!value.is(Kind::absent)) return true;
  if (!PyTuple_Check(held)) return (bytes += wide_text_of(held).size()) <= max_bytes_of_one;
  return depth < max_lasting_depth &&
         std::ranges::all_of(
             std::span(PySequence_Fast_ITEMS(held), Py_SIZE(held)),
             [&](PyObject* item) { return measure(item, depth + 1, bytes); });
}

Value copy_out(PyObject* held) {
  if (const Value value = unbox_in_place(held); !value.is(Kind::absent)) return value;
  const std::optional<ClassIndex> type = class_of_copied_tuple(held);
  if (!type) return text_of(wide_text_of(held));
  const std::size_t size = Py_SIZE(held);
  auto* const items = static_cast<Value*>(lasting().items.allocate(size * sizeof(Value) + 1));
  for (std::size_t i = 0; i < size; ++i) items[i] = copy_out(PyTuple_GET_ITEM(held, i));
  return value_at(Kind::tuple, items, size, *type);
}

Value find_or_make(PyObject* held, std::size_t max_bytes) {
  Lasting& all = lasting();
  if (const auto found = all.by_object.find(held); found != all.by_object.end())
    return found->second;
  std::size_t bytes = sizeof(*all.by_object.begin());
  if (all.bytes >= max_bytes) return absent;
  if (all.bytes >= max_bytes_for_items && !all.may_grow)
    all.may_grow = can_spare(max_lasting_bytes);
  if (all.may_grow == false || !measure(held, 0, bytes)) return absent;
  all.bytes += bytes;
  const Value made = copy_out(held);
  return all.by_object[Py_NewRef(held)] = made;
}

/// Absent if the object could hold much memory, or anything that has to be dropped on time.
Value value_to_share(PyObject* held) {
  constexpr Py_ssize_t max_shared_size = 256;
  const auto items = [=] { return std::span(PySequence_Fast_ITEMS(held), Py_SIZE(held)); };
  if (PyUnicode_CheckExact(held))
    return PyUnicode_GET_LENGTH(held) <= max_shared_size ? unbox_in_place(held) : absent;
  const auto is_list = [](PyObject* item) { return PyList_Check(item); };
  if (!PyTuple_Check(held) || (Py_SIZE(held) <= 4 && std::ranges::any_of(items(), is_list)))
    return absent;
  return find_or_make(held, max_bytes_for_items);
}

}  // namespace

Value unbox_outside_heap(PyObject* held) {
  const Value value = unbox_in_place(held);
  return value.is(Kind::absent) ? find_or_make(held, max_lasting_bytes) : value;
}

Value unbox_for_task(PyObject* held) {
  const Value value = unbox_in_place(held);
  return is_scalar(value) ? value : find_or_make(held, max_lasting_bytes);
}

Value unbox_new_part(PyObject* held) {
  const Value value = value_to_share(held);
  if (value.is(Kind::absent)) return unbox_any(held);
  lasting().has_shared_parts = true;
  const SharedPart replaced = std::exchange(shared_part_for(held), {Py_NewRef(held), value});
  if (replaced.object != nullptr) keep(replaced.object);
  return value;
}

void forget_lasting_values() {
  Lasting& all = lasting();
  if (std::exchange(all.has_shared_parts, false)) {
    for (SharedPart& part : shared_parts) Py_XDECREF(std::exchange(part, {}).object);
  }
  if (all.by_object.empty()) return;
  all.items.release();
  all.bytes = 0;
  all.may_grow.reset();
  for (const auto& [held, value] : std::exchange(all.by_object, {})) Py_DECREF(held);
}

}  // namespace relight::python::runtime
