#include <cmath>

#include "codec.hpp"
#include "large_groups.hpp"
#include "runtime/containers.hpp"

namespace relight::python {
namespace {

constexpr std::size_t max_encoder_classes = 64;

py::handle type_of(py::handle value) { return reinterpret_cast<PyObject*>(Py_TYPE(value.ptr())); }

}  // namespace

std::size_t Encoder::begin(engine::Buffer& buffer) {
  buffer_ = &buffer;
  equality_ = Equality::exact;
  is_in_shared_tuple_ = false;
  if (!seen_.empty()) seen_.size() > 64 ? void(seen_ = decltype(seen_)()) : seen_.clear();
  return start_ = buffer.size();
}

Equality Encoder::encode(py::handle value, engine::Buffer& buffer) {
  const std::size_t start = begin(buffer);
  if (!put(value.ptr(), 0)) {
    buffer.truncate(start);
    put_pickle(value.ptr());
  }
  return equality_;
}

void Encoder::put_boolean(bool truth) {
  weaken(Equality::loose);
  *buffer_->extend(1) = static_cast<char>(truth ? Tag::yes : Tag::no);
}

void Encoder::put_integer(PyObject* value) {
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow == 0) [[likely]] {
    return put_head(Tag::integer, zigzag_of(number));
  }
  const py::object digits = own(PyNumber_ToBase(value, 16));
  put_sized(Tag::big_integer, view_of_bytes(own(PyUnicode_AsASCIIString(digits.ptr()))));
}

void Encoder::put_real(double value, Tag tag) {
  if (std::isnan(value)) weaken(Equality::unknown);
  const bool is_whole =
      !(std::abs(value) < 0x1p52) || static_cast<double>(static_cast<std::int64_t>(value)) == value;
  if (is_whole) weaken(Equality::loose);
  char* to = buffer_->extend(1 + sizeof value);
  *to = static_cast<char>(tag);
  std::memcpy(to + 1, &value, sizeof value);
}

void Encoder::put_text(PyObject* value) {
  if (PyUnicode_IS_COMPACT_ASCII(value)) [[likely]] {
    return put_sized(Tag::text, {static_cast<const char*>(PyUnicode_DATA(value)),
                                 static_cast<std::size_t>(PyUnicode_GET_LENGTH(value))});
  }
  const py::object utf8 = own(PyUnicode_AsEncodedString(value, "utf-8", "surrogatepass"));
  put_sized(Tag::text, view_of_bytes(utf8));
}

void Encoder::put_pickle(PyObject* value) {
  weaken(Equality::unknown);
  if (!dump_) dump_ = import_from("relight._pickling", "dump_record");
  GroupsAside aside;
  const py::object pickled = call(dump_, py::handle(value));
  if (aside.groups.empty()) return put_sized(Tag::pickle, view_of_bytes(pickled));
  const auto put_field = [&](std::string_view bytes) {
    char* const to = buffer_->extend_record(engine::framed_size(bytes, engine::variable));
    engine::put_field(to, bytes, engine::variable);
  };
  put_head(Tag::pickle_with_groups, aside.groups.size());
  for (const py::object& group : aside.groups) {
    const engine::Run& run = run_of(group);
    engine::put_varint(buffer_->extend(engine::varint_size(run.count)), run.count);
    put_field(run.bytes);
  }
  put_field(view_of_bytes(pickled));
}

bool Encoder::is_first_visit(PyObject* value, int depth) {
  return depth == 0 || (Py_REFCNT(value) == 1 && !is_in_shared_tuple_) ||
         seen_.insert(value).second;
}

bool Encoder::put(PyObject* value, int depth) {
  const PyTypeObject* type = Py_TYPE(value);
  if (type == &PyLong_Type) {
    put_integer(value);
  } else if (type == &PyUnicode_Type) {
    if (!may_repeat_string(PyUnicode_GET_LENGTH(value)) && !is_first_visit(value, depth))
      return false;
    put_text(value);
  } else if (type == &PyFloat_Type) {
    put_real(PyFloat_AS_DOUBLE(value));
  } else if (type == &PyBytes_Type) {
    if (!may_repeat_string(PyBytes_GET_SIZE(value)) && !is_first_visit(value, depth)) return false;
    put_sized(Tag::bytes, view_of_bytes(value));
  } else if (value == Py_None) {
    *buffer_->extend(1) = static_cast<char>(Tag::none);
  } else if (type == &PyBool_Type) {
    put_boolean(value == Py_True);
  } else if (PyType_IS_GC(Py_TYPE(value)) || !(put_numpy_scalar(value) || put_date(value))) {
    return put_compound(value, depth);
  }
  return true;
}

[[gnu::always_inline]] inline bool Encoder::put_by_type(PyObject* value, int depth) {
  const PyTypeObject* type = Py_TYPE(value);
  // Pickling an item runs the user's code, which could drop the container.
  const py::object held = hold(value);
  if (type == &PyTuple_Type) {
    put_head(Tag::tuple, Py_SIZE(value));
    return put_items(value, depth);
  }
  weaken(Equality::loose);
  if (type == &PyList_Type) {
    put_head(Tag::list, Py_SIZE(value));
    return put_items(value, depth);
  }
  if (type == &PyDict_Type) return put_dict(value, depth);
  if (PyDict_Check(value) && type == runtime::counter_type()) {
    *buffer_->extend(1) = static_cast<char>(Tag::counter);
    return put_dict(value, depth);
  }
  if (PyDict_Check(value) && type == runtime::default_dict_type() &&
      put_default_factory(own(PyObject_GetAttrString(value, "default_factory")).ptr())) {
    return put_dict(value, depth);
  }
  if (type == row_type()) return put_row(value, depth);
  if (type != &PySet_Type) return put_object(value, depth);
  const py::object items = own(PySequence_Tuple(value));
  put_head(Tag::set, Py_SIZE(items.ptr()));
  return put_items(items.ptr(), depth);
}

bool Encoder::put_compound(PyObject* value, int depth) {
  const PyTypeObject* type = Py_TYPE(value);
  const bool repeatable =
      PyTuple_Check(value) && may_repeat_tuple(Py_SIZE(value), type == &PyTuple_Type, depth);
  if (depth > max_encoded_depth || (!repeatable && !is_first_visit(value, depth))) return false;
  const bool is_shared = PyTuple_Check(value) && depth > 0 && Py_REFCNT(value) > 1;
  const bool was_in_shared_tuple =
      std::exchange(is_in_shared_tuple_, is_in_shared_tuple_ || is_shared);
  const bool is_written = put_by_type(value, depth);
  is_in_shared_tuple_ = was_in_shared_tuple;
  return is_written;
}

bool Encoder::put_default_factory(const void* factory) {
  const auto* const found = std::ranges::find(default_factories, factory);
  if (found != default_factories.end())
    put_head(Tag::default_dict, found - default_factories.begin());
  return found != default_factories.end();
}

bool Encoder::put_items(PyObject* sequence, int depth) {
  const Py_ssize_t count = Py_SIZE(sequence);
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!put(PySequence_Fast_GET_ITEM(sequence, i), depth + 1)) return false;
    if (Py_SIZE(sequence) != count) return false;
  }
  return true;
}

bool Encoder::put_dict(PyObject* dict, int depth) {
  Py_ssize_t left = PyDict_GET_SIZE(dict);
  put_head(Tag::dict, left);
  PyObject* key = nullptr;
  PyObject* item = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(dict, &place, &key, &item) != 0; --left) {
    if (!put(key, depth + 1) || !put(item, depth + 1)) return false;
  }
  return left == 0;
}

bool Encoder::put_row(PyObject* row, int depth) {
  const Fields fields = Fields::of_row(row);
  if (!fields || fields.encoded().is_none()) {
    put_pickle(row);
    return true;
  }
  put_sized(Tag::row, view_of_bytes(fields.encoded()));
  engine::put_varint(buffer_->extend(engine::varint_size(Py_SIZE(row))), Py_SIZE(row));
  return put_items(row, depth);
}

bool Encoder::put_object(PyObject* value, int depth) {
  if (put_numpy_array(value)) return true;
  const Class known = class_named_by(type_of(value));
  weaken(Equality::unknown);
  if (!known.name.is_none() && known.plain) {
    const py::object attributes = Py_TYPE(value)->tp_dictoffset == 0
                                      ? py::object()
                                      : own(PyObject_GenericGetDict(value, nullptr));
    if (!PyTuple_Check(value)) {
      put_sized(Tag::instance, view_of_bytes(known.name));
      return put_dict(attributes.ptr(), depth);
    }
    if (!attributes || PyDict_GET_SIZE(attributes.ptr()) == 0) {
      put_sized(Tag::named_tuple, view_of_bytes(known.name));
      put_head(Tag::tuple, Py_SIZE(value));
      return put_items(value, depth);
    }
  }
  // Such a tuple may have more to it than its items, which can change.
  if (PyTuple_Check(value) && !is_first_visit(value, depth)) return false;
  if (!known.name.is_none() && !known.plain) return put_reduced(value, known.name, depth);
  put_pickle(value);
  return true;
}

bool Encoder::put_reduced(PyObject* value, py::handle name, int depth) {
  if (!reduce_) reduce_ = import_from("relight._pickling", "reduce_record");
  const py::object recipe = call(reduce_, py::handle(value));
  if (is_pair(recipe) && type_of(value).ptr() == PyTuple_GET_ITEM(recipe.ptr(), 0) &&
      PyTuple_CheckExact(PyTuple_GET_ITEM(recipe.ptr(), 1))) {
    put_sized(Tag::constructed, view_of_bytes(name));
    return put(PyTuple_GET_ITEM(recipe.ptr(), 1), depth + 1);
  }
  // This class does not reduce to a plain call, so pickle its later instances straight away.
  class_named_by(type_of(value)).name = hold(Py_None);
  put_pickle(value);
  return true;
}

Encoder::Class& Encoder::class_named_by(py::handle type) {
  for (Class& known : classes_) {
    if (known.type.is(type)) return known;
  }
  if (classes_.size() == max_encoder_classes) classes_.clear();
  const py::object answer = as_pair(call(import_from("relight._pickling", "name_class"), type));
  return classes_.emplace_back(Class{hold(type.ptr()), hold(PyTuple_GET_ITEM(answer.ptr(), 0)),
                                     PyTuple_GET_ITEM(answer.ptr(), 1) == Py_True});
}

}  // namespace relight::python
