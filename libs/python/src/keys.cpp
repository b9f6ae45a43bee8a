#include "keys.hpp"

#include <limits>

namespace relight::python {
namespace {

bool are_equal(const py::object& a, const py::object& b) {
  return checked(PyObject_RichCompareBool(a.ptr(), b.ptr(), Py_EQ)) != 0;
}

}  // namespace

std::int64_t portable_hash(py::handle key) {
  if (key.is_none()) return 0;
  // A class's own hash is its address, which differs between workers.
  if (PyType_Check(key.ptr())) return portable_hash(key.attr("__qualname__"));
  if (!PyTuple_Check(key.ptr())) {
    const Py_hash_t hash = PyObject_Hash(key.ptr());
    if (hash == -1) throw_from_call();
    return hash;
  }
  const auto size = static_cast<std::size_t>(PyTuple_GET_SIZE(key.ptr()));
  std::uint64_t hash = 0x345678;
  for (PyObject* item : std::span(PySequence_Fast_ITEMS(key.ptr()), size)) {
    hash = (hash ^ portable_hash(item)) * 1000003 & std::numeric_limits<std::int64_t>::max();
  }
  return static_cast<std::int64_t>(hash ^ size);
}

void fix_hash_of_none() {
#if PY_VERSION_HEX < 0x030C0000
  Py_TYPE(Py_None)->tp_hash = [](PyObject*) { return Py_hash_t{0xFCA86420}; };
#endif
}

void KeyEncoder::add_hash(py::handle key, Likeness likeness, engine::Buffer& buffer,
                          std::size_t start) {
  std::uint64_t hash = portable_hash(key);
  const std::size_t size = buffer.size() - start;
  // Tables take keys with the same bytes for equal, so one that equals nothing gets its own.
  if (likeness == Likeness::unknown &&
      !are_equal(hold(key.ptr()), decoder_.decode(buffer.view().substr(start)))) {
    hash = unique_++;
  }
  buffer.extend(1 + sizeof hash);
  char* place = buffer.data() + start;
  std::memmove(place + 1 + sizeof hash, place, size);
  *place = static_cast<char>(Tag::hashed);
  std::memcpy(place + 1, &hash, sizeof hash);
}

std::uint64_t PythonKeyRules::hash(std::string_view key) const {
  if (is_exact(key)) return portable_hash(decoder_.decode(key));
  engine::Reader reader(key.substr(1));
  return take_fixed<std::uint64_t>(reader);
}

bool PythonKeyRules::equal(std::string_view a, std::string_view b) const {
  return are_equal(decoder_.decode(a), decoder_.decode(b));
}

}  // namespace relight::python
