#include <numbers>

#include "builtins/numbers.hpp"
#include "builtins/table.hpp"
#include "runtime/boxing.hpp"
#include "runtime/dict_changes.hpp"
#include "runtime/fallback.hpp"
#include "runtime/items.hpp"
#include "runtime/iterators.hpp"
#include "twister.hpp"

/// Draws from the state of Python's own generators, so that they go on as if CPython had.
namespace relight::python::runtime {
namespace {

/// An instance of `_random.Random`.
struct Generator {
  PyObject head;
  Twister twister;
};

PyTypeObject* twister_type() {
  static constinit Import type("_random", "Random");
  return reinterpret_cast<PyTypeObject*>(type.get());
}

bool is_twister(Value value) {
  return Py_TYPE(object_of(value))->tp_base == twister_type() &&
         twister_type()->tp_basicsize == sizeof(Generator);
}

std::uint32_t draw_word(Value generator) { return as<Generator>(generator).twister.next_word(); }
double draw_fraction(Value generator) { return as<Generator>(generator).twister.uniform(); }

Value random_bits(Value* a) {
  if (!is_twister(a[0]) || a[1].bits < 1 || a[1].bits > 32) return declined;
  return integer(draw_word(a[0]) >> (32 - a[1].bits));
}

/// The attributes of a `random.Random` that has no method replaced, or else null.
py::object attributes_if_usual(Value generator) {
  static constinit Import usual_type("random", "Random");
  static constinit Import is_usual("relight._compiler.objects", "is_usual_generator");
  static unsigned usual_version = 0;
  const auto* const type = reinterpret_cast<PyTypeObject*>(usual_type.get());
  if (!is_object_of(generator, *type) || !is_twister(generator)) return {};
  if (usual_version == 0 || type->tp_version_tag != usual_version) {
    if (python::call(is_usual.get(), py::handle(usual_type.get())).ptr() != Py_True) return {};
    usual_version = type->tp_version_tag;
  }
  py::object attributes = own(PyObject_GenericGetDict(object_of(generator), nullptr));
  return PyDict_GET_SIZE(attributes.ptr()) == 1 ? attributes : py::object();
}

/// One of `count` integers from `first` on.
Value draw_from(Value generator, std::int64_t first, std::int64_t count) {
  const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count)));
  if (count <= 0 || bits > 32 || !attributes_if_usual(generator)) return declined;
  add_ticks(4);
  for (;;) {
    if (const std::int64_t drawn = draw_word(generator) >> (32 - bits); drawn < count)
      return integer(first + drawn);
  }
}

template <bool with_last>
Value random_integer(Value* a) {
  if (!is_small(a[1]) || !is_small(a[2])) return declined;
  if (a[2].is(Kind::absent)) return draw_from(a[0], 0, integer_of(a[1]));
  return draw_from(a[0], integer_of(a[1]),
                   integer_of(a[2]) - integer_of(a[1]) + (with_last ? 1 : 0));
}

Value random_item(Value* a) {
  const Value place = draw_from(a[0], 0, integer_of(length_of_container(a[1])));
  return place.is(Kind::declined) ? declined : get_item(a[1], place);
}

/// The Box-Muller transform makes two deviates, and Python keeps the second in an attribute.
Value gauss(Value* a) {
  static PyObject* const spare_name = PyUnicode_InternFromString("gauss_next");
  const double mean = real_of(a[1]);
  const double deviation = a[2].is(Kind::absent) ? 1 : real_of(a[2]);
  const py::object attributes = attributes_if_usual(a[0]);
  if (!attributes || !std::isfinite(mean) || !(std::abs(deviation) < 1e300)) return declined;
  PyObject* const spare = PyDict_GetItemWithError(attributes.ptr(), spare_name);
  if (spare == nullptr) return declined;
  py::object next_spare = hold(Py_None);
  double deviate = 0;
  if (spare == Py_None) {
    // GCC would otherwise call `sincos`, which may round differently.
    const volatile double angle = draw_fraction(a[0]) * (2 * std::numbers::pi);
    const double radius = std::sqrt(-2 * std::log(1 - draw_fraction(a[0])));
    deviate = std::cos(angle) * radius;
    next_spare = own(PyFloat_FromDouble(std::sin(angle) * radius));
  } else if (!PyFloat_CheckExact(spare) || !(std::abs(deviate = PyFloat_AS_DOUBLE(spare)) < 100)) {
    return declined;
  }
  note_change_of(attributes.ptr());
  checked(PyDict_SetItem(attributes.ptr(), spare_name, next_spare.ptr()));
  add_ticks(10);
  return real(mean + deviate * deviation);
}

}  // namespace

Rows random_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"random.Random.random", "Random",
       [](Value* a) { return is_twister(a[0]) ? real(draw_fraction(a[0])) : declined; }},
      {"random.Random.getrandbits", "Random, count", random_bits},
      {"random.Random.randint", "Random, count, count|int", random_integer<true>},
      {"random.Random.randrange", "Random, count, count|int?", random_integer<false>},
      {"random.Random.choice", "Random, list|tuple", random_item},
      {"random.Random.gauss", "Random, mu=number?, sigma=number?", gauss},
  };
  return rows;
}

}  // namespace relight::python::runtime
