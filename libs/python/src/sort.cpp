#include <bit>
#include <compare>

#include <boost/unordered/unordered_flat_map.hpp>

#include "pairs.hpp"
#include "relight/engine/sorter.hpp"

namespace relight::python {
namespace {

/// What is known of a key from its first number or string, however deep in tuples and lists.
struct Lead {
  /// The tags down to it, with all numbers as one. Zero if the key starts with anything else.
  std::uint64_t shape = 0;
  /// Orders keys of the same shape, though not all of them.
  std::uint64_t prefix = 0;
};

std::uint64_t prefix_of_real(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value == 0 ? 0.0 : value);
  return bits >> 63 != 0 ? ~bits : bits | std::uint64_t{1} << 63;
}

std::uint64_t prefix_of_string(std::string_view bytes) {
  std::uint64_t prefix = 0;
  engine::copy_bytes(reinterpret_cast<char*>(&prefix), bytes.substr(0, sizeof prefix));
  return __builtin_bswap64(prefix);
}

Lead lead_of(std::string_view key) {
  engine::Reader reader(key);
  for (std::uint64_t path = 0; path >> 56 == 0;) {
    const auto down = [&](Tag tag) { return path << 8 | static_cast<std::uint8_t>(tag); };
    switch (const Tag tag = take_tag(reader)) {
      case Tag::integer:
        return {down(Tag::real), prefix_of_real(static_cast<double>(take_integer(reader)))};
      case Tag::real:
        return {down(tag), prefix_of_real(take_fixed<double>(reader))};
      case Tag::text:
      case Tag::bytes:
        return {down(tag), prefix_of_string(reader.field(engine::variable))};
      case Tag::tuple:
      case Tag::list:
        if (reader.varint() == 0) return {};
        path = down(tag);
        break;
      default:
        return {};
    }
  }
  return {};
}

/// Compares encoded values as Python would. "Unordered" means that Python has to be asked.
std::partial_ordering compare_encoded(engine::Reader& a, engine::Reader& b) {
  const Tag tag = take_tag(a);
  if (tag != take_tag(b)) return std::partial_ordering::unordered;
  switch (tag) {
    case Tag::integer:
      return take_integer(a) <=> take_integer(b);
    case Tag::real:
      return take_fixed<double>(a) <=> take_fixed<double>(b);
    case Tag::text:
    case Tag::bytes:
      return a.field(engine::variable) <=> b.field(engine::variable);
    case Tag::tuple:
    case Tag::list: {
      const std::uint64_t a_count = a.varint();
      const std::uint64_t b_count = b.varint();
      for (std::uint64_t left = std::min(a_count, b_count); left > 0; --left) {
        if (const auto order = compare_encoded(a, b); std::is_neq(order)) return order;
      }
      return a_count <=> b_count;
    }
    default:
      return std::partial_ordering::unordered;
  }
}

class PythonOrder final : public engine::KeyOrder {
 public:
  PythonOrder(bool ascending, bool one_shape, std::size_t cache_bytes)
      : ascending_(ascending), one_shape_(one_shape), cache_bytes_(cache_bytes) {}

  std::uint64_t prefix(std::string_view key) const override {
    if (!one_shape_) return 0;
    return ascending_ ? lead_of(key).prefix : ~lead_of(key).prefix;
  }

  bool less(std::string_view a, std::string_view b) const override {
    if (!ascending_) std::swap(a, b);
    engine::Reader a_reader(a);
    engine::Reader b_reader(b);
    const auto order = compare_encoded(a_reader, b_reader);
    if (order != std::partial_ordering::unordered) return std::is_lt(order);
    return checked(PyObject_RichCompareBool(decoded(a).ptr(), decoded(b).ptr(), Py_LT)) != 0;
  }

 private:
  /// Keys stay where they are while they are sorted, so an address names one.
  py::object decoded(std::string_view key) const {
    if (const auto found = cache_.find(key.data()); found != cache_.end()) return found->second;
    constexpr std::size_t object_bytes = 128;
    if ((cached_bytes_ += object_bytes + key.size()) > cache_bytes_) {
      cache_.clear();
      cached_bytes_ = 0;
    }
    return cache_[key.data()] = decoder_.decode(key);
  }

  bool ascending_;
  bool one_shape_;
  std::size_t cache_bytes_;
  mutable std::size_t cached_bytes_ = 0;
  mutable boost::unordered_flat_map<const void*, py::object> cache_;
  mutable Decoder decoder_;
};

}  // namespace

py::object sort_entries(const TaskPtr& task, py::handle entries, bool ascending) {
  ChunkList chunks(entries_of(entries));
  std::uint64_t shape = 0;
  const bool one_shape = chunks.all_keys([&](std::string_view key) {
    const std::uint64_t before = std::exchange(shape, lead_of(key).shape);
    return shape != 0 && (before == 0 || before == shape);
  });
  const PythonOrder order(ascending, one_shape, engine::memory_share(task->get()) / 2);
  auto spool = std::make_shared<Spool>(task->get());
  engine::sort_entries(task->get(), chunks, entry_layout, order,
                       [&](std::span<const engine::Entry> batch) { spool->add(batch); });
  return iterate_pairs(task, std::move(spool));
}

}  // namespace relight::python
