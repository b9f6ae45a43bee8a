#include "runtime/classes.hpp"

#include <array>
#include <map>

#include <boost/unordered/unordered_flat_map.hpp>

#include "builtins/patterns.hpp"
#include "runtime/boxing.hpp"
#include "runtime/compare.hpp"
#include "runtime/fallback.hpp"

namespace relight::python::runtime {
namespace {

constexpr std::size_t max_classes = 4096;

struct Registry {
  Registry() {
    classes.reserve(max_classes);
    classes.emplace_back();
  }

  /// They never move.
  std::vector<Class> classes;
  boost::unordered_flat_map<PyTypeObject*, Class*> by_type;
  /// By the encoded fields.
  std::map<std::string, ClassIndex, std::less<>> rows;
  /// The class that each kind of row_class() gave last.
  Fields last_fields;
  ClassIndex last_by_fields = 0;
  ClassIndex last_by_names = 0;
};

Registry& registry() {
  static Registry& classes = *new Registry;
  return classes;
}

void describe(Class& known) {
  static constinit Import describe_class("relight._compiler.objects", "describe_class");
  const py::object answer =
      python::call(describe_class.get(), py::handle(reinterpret_cast<PyObject*>(known.type)));
  known.shape = static_cast<Shape>(PyLong_AsLong(PyTuple_GET_ITEM(answer.ptr(), 0)));
  known.version = known.type->tp_version_tag;
  if (known.fields.empty()) {
    const std::span fields = items_of(permanent(PyTuple_GET_ITEM(answer.ptr(), 1)));
    known.fields.assign(fields.begin(), fields.end());
  }
}

const Class& find_class(PyTypeObject* type) {
  Registry& all = registry();
  if (const auto found = all.by_type.find(type); found != all.by_type.end()) [[likely]] {
    Class& known = *found->second;
    if (std::exchange(known.epoch, fallbacks.epoch) != fallbacks.epoch &&
        (type->tp_flags & Py_TPFLAGS_IMMUTABLETYPE) == 0 &&
        (known.version != type->tp_version_tag || known.version == 0)) {
      describe(known);
    }
    return known;
  }
  if (all.classes.size() == max_classes) return all.classes.front();
  Py_INCREF(type);
  Class& added = all.classes.emplace_back(Class{type, static_cast<ClassIndex>(all.classes.size())});
  all.by_type[type] = &added;
  describe(added);
  return added;
}

}  // namespace

const Class& class_of(PyTypeObject* type) {
  static constinit std::array<const Class*, 64> recent{};
  const Class*& last = recent[place_by_address(type, 6)];
  const bool holds =
      last != nullptr && last->type == type &&
      (last->epoch == fallbacks.epoch || (type->tp_flags & Py_TPFLAGS_IMMUTABLETYPE) != 0);
  return holds ? *last : *(last = &find_class(type));
}

const Class& class_at(ClassIndex index) { return registry().classes[index]; }

ClassIndex row_class(const Fields& fields, std::size_t size) {
  if (!fields || fields.encoded().is_none() || Py_SIZE(fields.names().ptr()) != Py_ssize_t(size))
    return 0;
  Registry& all = registry();
  if (fields.parts().is(all.last_fields.parts())) return all.last_by_fields;
  const std::string_view encoded = view_of_bytes(fields.encoded());
  auto found = all.rows.find(encoded);
  if (found == all.rows.end()) {
    if (all.classes.size() == max_classes) return 0;
    const std::span names = items_of(permanent(fields.names().ptr()));
    const auto index = static_cast<ClassIndex>(all.classes.size());
    all.classes.push_back({row_type(), index, Shape::row, {names.begin(), names.end()}, fields});
    found = all.rows.emplace(encoded, index).first;
  }
  all.last_fields = fields;
  return all.last_by_fields = found->second;
}

ClassIndex row_class(std::span<const Value> names) {
  ClassIndex& last = registry().last_by_names;
  if (last != 0 && std::ranges::equal(class_at(last).fields, names, is_same_string)) return last;
  return last = row_class(Fields::of(box(value_at(Kind::tuple, names.data(), names.size()))),
                          names.size());
}

Value field_of_row(Value row, Value name) {
  const std::vector<Value>& fields = class_at(class_index(row)).fields;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (is_same_string(fields[i], name)) return items_of(row)[i];
  }
  return declined;
}

PyTypeObject* type_of(Value value) {
  if (class_index(value) != 0) return class_at(class_index(value)).type;
  switch (value.kind()) {
    case Kind::none:
      return Py_TYPE(Py_None);
    case Kind::boolean:
      return &PyBool_Type;
    case Kind::integer:
      return &PyLong_Type;
    case Kind::real:
      return &PyFloat_Type;
    case Kind::text:
      return &PyUnicode_Type;
    case Kind::bytes:
      return &PyBytes_Type;
    case Kind::tuple:
      return &PyTuple_Type;
    case Kind::list:
      return &PyList_Type;
    case Kind::dict:
      return &PyDict_Type;
    case Kind::set:
      return &PySet_Type;
    case Kind::match:
      return match_type();
    case Kind::object:
      return Py_TYPE(object_of(value));
    default:
      return nullptr;
  }
}

}  // namespace relight::python::runtime
