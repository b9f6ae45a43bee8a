#include "codec.hpp"
#include "large_groups.hpp"
#include "runtime/containers.hpp"

namespace relight::python {
namespace {

constexpr std::size_t max_decoder_classes = 64;

void expect_tag(engine::Reader& reader, Tag tag) {
  if (take_tag(reader) != tag) engine::throw_damaged_record();
}

PyTypeObject* subclass_of(PyTypeObject& base, py::handle type) {
  auto* subclass = reinterpret_cast<PyTypeObject*>(type.ptr());
  if (!PyType_Check(type.ptr()) || PyType_IsSubtype(subclass, &base) == 0) {
    engine::throw_damaged_record();
  }
  return subclass;
}

/// Takes a tuple that cannot be part of a cycle off the garbage collector's list. The collector
/// would do the same, but only after the tuple has left the processor's cache.
py::object untracked_if_flat(py::object tuple) {
  for (PyObject* item : std::span(PySequence_Fast_ITEMS(tuple.ptr()), Py_SIZE(tuple.ptr()))) {
    if (PyType_IS_GC(Py_TYPE(item))) return tuple;
  }
  PyObject_GC_UnTrack(tuple.ptr());
  return tuple;
}

}  // namespace

py::object Decoder::decode(engine::Reader& reader) {
  switch (const Tag tag = take_tag(reader)) {
    case Tag::integer:
      return own(PyLong_FromLongLong(take_integer(reader)));
    case Tag::real:
      return own(PyFloat_FromDouble(take_fixed<double>(reader)));
    case Tag::text:
      return new_text(reader.field(engine::variable), "surrogatepass");
    case Tag::bytes:
      return new_bytes(reader.field(engine::variable));
    case Tag::tuple:
      return untracked_if_flat(fill(PyTuple_New(take_count(reader)), reader));
    case Tag::list:
      return fill(PyList_New(take_count(reader)), reader);
    case Tag::none:
      return hold(Py_None);
    case Tag::no:
      return hold(Py_False);
    case Tag::yes:
      return hold(Py_True);
    default:
      return take_rare(tag, reader);
  }
}

py::object Decoder::take_rare(Tag tag, engine::Reader& reader) {
  switch (tag) {
    case Tag::big_integer:
      return own(
          PyLong_FromString(std::string(reader.field(engine::variable)).c_str(), nullptr, 16));
    case Tag::set:
      return own(PySet_New(fill(PyTuple_New(take_count(reader)), reader).ptr()));
    case Tag::dict:
      return fill_dict(own(PyDict_New()), reader, false);
    case Tag::counter:
    case Tag::default_dict: {
      py::object empty =
          tag == Tag::counter
              ? own(PyDict_Type.tp_new(runtime::counter_type(), py::tuple().ptr(), nullptr))
              : call(reinterpret_cast<PyObject*>(runtime::default_dict_type()),
                     py::handle(take_default_factory(reader)));
      expect_tag(reader, Tag::dict);
      return fill_dict(std::move(empty), reader, false);
    }
    case Tag::named_tuple: {
      const py::object type = take_class(reader);
      expect_tag(reader, Tag::tuple);
      return fill(new_named_tuple(subclass_of(PyTuple_Type, type), take_count(reader)), reader);
    }
    case Tag::row: {
      const Fields fields = take_fields(reader);
      return finish_row(fill(fields.start_row(take_count(reader)).release().ptr(), reader));
    }
    case Tag::instance: {
      const py::object type = take_class(reader);
      py::object instance = own(PyBaseObject_Type.tp_new(subclass_of(PyBaseObject_Type, type),
                                                         own(PyTuple_New(0)).ptr(), nullptr));
      expect_tag(reader, Tag::dict);
      // Python 3.13 would go on reading the instance's own dict if that were replaced.
      fill_dict(own(PyObject_GenericGetDict(instance.ptr(), nullptr)), reader, true);
      return instance;
    }
    case Tag::constructed: {
      const py::object type = take_class(reader);
      PyObject* instance = PyObject_CallObject(type.ptr(), decode(reader).ptr());
      if (instance == nullptr) throw_from_call();
      return own(instance);
    }
    case Tag::pickle:
      return take_pickle(reader);
    case Tag::pickle_with_groups: {
      std::vector<py::object> groups(take_count(reader));
      for (py::object& group : groups) {
        const std::uint64_t count = take_count(reader);
        group = values_of({count, reader.field(engine::variable)}, *this);
      }
      const GroupsAside aside(std::move(groups));
      return take_pickle(reader);
    }
    case Tag::date:
    case Tag::naive_datetime:
    case Tag::utc_datetime:
    case Tag::timedelta:
      return take_date(tag, reader);
    case Tag::numpy_float64:
    case Tag::numpy_int64:
    case Tag::numpy_scalar:
    case Tag::numpy_array:
      return take_numpy(tag, reader);
    case Tag::hashed:
      reader.take(sizeof(std::uint64_t));
      return decode(reader);
    default:
      engine::throw_damaged_record();
  }
}

/// Takes a new tuple or list with empty places, or null for an error.
py::object Decoder::fill(PyObject* sequence, engine::Reader& reader) {
  py::object result = own(sequence);
  for (PyObject*& item : std::span(PySequence_Fast_ITEMS(sequence), Py_SIZE(sequence))) {
    item = decode(reader).release().ptr();
  }
  return result;
}

py::object Decoder::fill_dict(py::object dict, engine::Reader& reader, bool intern_keys) {
  for (Py_ssize_t left = take_count(reader); left > 0; --left) {
    py::object key = decode(reader);
    if (intern_keys && PyUnicode_CheckExact(key.ptr())) PyUnicode_InternInPlace(&key.ptr());
    checked(PyDict_SetItem(dict.ptr(), key.ptr(), decode(reader).ptr()));
  }
  return dict;
}

PyObject* Decoder::take_default_factory(engine::Reader& reader) {
  const std::uint64_t place = reader.varint();
  if (place >= default_factories.size()) engine::throw_damaged_record();
  return reinterpret_cast<PyObject*>(default_factories[place]);
}

py::object Decoder::take_pickle(engine::Reader& reader) {
  if (!loads_) loads_ = import_from("relight._pickling", "load_record");
  return call(loads_, new_bytes(reader.field(engine::variable)));
}

Fields Decoder::take_fields(engine::Reader& reader) {
  const std::string_view encoded = reader.field(engine::variable);
  for (const auto& [known, fields] : fields_) {
    if (known == encoded) return fields;
  }
  if (fields_.size() == max_decoder_classes) fields_.clear();
  const py::object names = decode(encoded);
  if (PyTuple_CheckExact(names.ptr()))
    return fields_.emplace_back(encoded, Fields::of(names)).second;
  const py::object found = as_pair(call(import_from("relight._row", "shared_names"), names));
  PyObject* shared = PyTuple_GET_ITEM(found.ptr(), 0);
  const bool keep_id = PyTuple_GET_ITEM(found.ptr(), 1) == Py_True;
  return fields_.emplace_back(encoded, keep_id ? Fields::shared(shared, names) : Fields::of(shared))
      .second;
}

py::object Decoder::take_class(engine::Reader& reader) {
  const std::string_view name = reader.field(engine::variable);
  for (const Class& known : classes_) {
    if (known.name == name) return known.type;
  }
  if (classes_.size() == max_decoder_classes) classes_.clear();
  py::object type = call(import_from("relight._pickling", "find_class"), new_bytes(name));
  return classes_.emplace_back(Class{std::string(name), std::move(type)}).type;
}

}  // namespace relight::python
