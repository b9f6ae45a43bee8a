#include "runtime/attributes.hpp"

#include <algorithm>

#include <pybind11/pybind11.h>

#include "builtins/table.hpp"
#include "runtime/boxing.hpp"
#include "runtime/calls.hpp"
#include "runtime/classes.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/dict_changes.hpp"

namespace relight::python::runtime {
namespace {

constinit Import python_get_attribute("builtins", "getattr");

std::uint64_t version_with_builtins(const PyObject* variables) {
  return version_of(variables) + version_of(python_builtins.get());
}

/// What the type, or a base of it, has under the site's name. Null if nothing.
PyObject* attribute_of_type(Site& site, PyTypeObject* type) {
  // No two types have the same version, and zero stands for none.
  if (site.in_type.version != type->tp_version_tag || site.in_type.version == 0) {
    PyObject* const found = _PyType_Lookup(type, site.detail);
    site.in_type = {type->tp_version_tag, found};
  }
  return site.in_type.found;
}

bool is_data_descriptor(PyObject* found) {
  return found != nullptr && Py_TYPE(found)->tp_descr_set != nullptr;
}

bool is_method(PyObject* found) {
  return found != nullptr && PyType_HasFeature(Py_TYPE(found), Py_TPFLAGS_METHOD_DESCRIPTOR) != 0;
}

/// Whether attributes are looked for in the usual way, at least at first.
bool has_usual_lookup(PyTypeObject* type) {
  return type->tp_getattro == PyObject_GenericGetAttr || class_of(type).shape == Shape::attributes;
}

Value remember(Site& site, PyObject* owner, PyObject* found) {
  site.task.variables = nullptr;
  site.forget_answer();
  return site.use_in_task().value.set(owner, found);
}

/// The same for what the variables of a module, or else the built-ins, have.
Value remember_variable(Site& site, PyObject* owner, PyObject* variables, PyObject* found) {
  const bool is_known = site.task.value.was_for(owner) && site.task.variables == variables;
  if (!is_known) {
    watch(variables);
    watch(python_builtins.get());
  }
  const Value value = remember(site, owner, found);
  if (is_known || (start_versioning(variables) && start_versioning(python_builtins.get()))) {
    site.task.variables = variables;
    site.task.variables_version = version_with_builtins(variables);
  }
  return value;
}

/// Whether what the object has under the site's name can be remembered. It must be an object that
/// the site keeps coming back to, and not one of many records.
bool can_remember(Site& site, PyObject* owner, PyObject* attributes) {
  constexpr int max_owners_watched = 4;
  if (site.is_assigned) return false;
  if (!site.task.value.was_for(owner)) {
    const bool is_again = std::exchange(site.use_in_task().last_owner, owner) == owner;
    if (!is_again || site.task.owners_watched == max_owners_watched) return false;
    ++site.task.owners_watched;
  }
  watch(attributes);
  return !(site.is_assigned = is_assigned(site.detail));
}

void remember_place(Site& site, Value owner, std::size_t place) {
  const PyTypeObject* const type = type_of(owner);
  if (type->tp_version_tag != 0) site.item = {owner.head, type, type->tp_version_tag, place};
}

/// For what compiled code may change without a new epoch, and so is read each time.
Value unbox_again(Site& site, PyObject* found) {
  if (const Value scalar = unbox_scalar(found); is_scalar(scalar)) return scalar;
  return site.task.content.was_for(found) ? site.task.content.get()
                                          : site.use_in_task().content.set(found, found);
}

/// The attribute that a native instance or an object has itself, or else `absent`. It sets
/// `can_keep` if that answer can be remembered.
Value own_attribute(Site& site, Value owner, bool& can_keep) {
  if (owner.is(Kind::instance)) {
    const Item* const item = find(as<Dict>(owner), site.detail_value);
    if (item == nullptr) return absent;
    remember_place(site, owner, item - as<Dict>(owner).items);
    return item->value;
  }
  PyObject* const held = object_of(owner);
  if (!owner.is(Kind::object) || Py_TYPE(held)->tp_dictoffset == 0) return absent;
  const py::object attributes = own(PyObject_GenericGetDict(held, nullptr));
  PyObject* const found = PyDict_GetItemWithError(attributes.ptr(), site.detail);
  if (found == nullptr && PyErr_Occurred() != nullptr) throw Raised{};
  if (PyModule_CheckExact(held))
    return found != nullptr ? remember_variable(site, held, attributes.ptr(), found) : absent;
  can_keep = can_remember(site, held, attributes.ptr());
  return found == nullptr ? absent : can_keep ? remember(site, held, found) : unbox(found);
}

Value remember_item(Site& site, Value tuple, std::size_t place) {
  remember_place(site, tuple, place);
  return items_of(tuple)[place];
}

Value through_data_descriptor(Site& site, Value owner, PyObject* descriptor) {
  static constinit Import field_type("_collections", "_tuplegetter");
  static constinit Import property_type("builtins", "property");
  auto* const kind = reinterpret_cast<PyObject*>(Py_TYPE(descriptor));
  if (kind == field_type.get() && owner.is(Kind::tuple)) {
    struct Field {
      PyObject head;
      Py_ssize_t index;
    };
    const Py_ssize_t index = reinterpret_cast<Field*>(descriptor)->index;
    if (index < 0 || index >= owner.size()) return declined;
    return remember_item(site, owner, index);
  }
  // An AttributeError from a property would lead to `__getattr__`, if there were one.
  if (kind == property_type.get() && type_of(owner)->tp_getattro == PyObject_GenericGetAttr) {
    struct Property {
      PyObject head;
      PyObject* getter;
    };
    PyObject* const getter = reinterpret_cast<Property*>(descriptor)->getter;
    return getter != nullptr ? invoke(kept(object(getter)), owner) : declined;
  }
  const bool runs_no_code = Py_IS_TYPE(descriptor, &PyMemberDescr_Type) ||
                            (Py_IS_TYPE(descriptor, &PyGetSetDescr_Type) && is_plain(owner));
  if (!owner.is(Kind::object) || !runs_no_code ||
      type_of(owner)->tp_getattro != PyObject_GenericGetAttr)
    return declined;
  if (Py_IS_TYPE(descriptor, &PyGetSetDescr_Type) && site.in_type.version != 0 &&
      PyDescr_TYPE(descriptor) != &PyBaseObject_Type) {
    const PyGetSetDef* const getter = reinterpret_cast<PyGetSetDescrObject*>(descriptor)->d_getset;
    if (getter->get != nullptr) site.in_type.getter = getter;
  }
  return unbox_result(PyObject_GetAttr(object_of(owner), site.detail));
}

Value attribute_of_class(Site& site, PyTypeObject* owner) {
  PyObject* const found = _PyType_Lookup(owner, site.detail);
  if (found == nullptr || Py_TYPE(owner)->tp_getattro != PyType_Type.tp_getattro ||
      is_data_descriptor(attribute_of_type(site, Py_TYPE(owner)))) {
    return declined;
  }
  const bool runs_no_code = Py_TYPE(found)->tp_descr_get == nullptr || is_method(found) ||
                            Py_IS_TYPE(found, &PyClassMethodDescr_Type) ||
                            Py_IS_TYPE(found, &PyStaticMethod_Type);
  if (!runs_no_code) {
    const py::object function =
        Py_IS_TYPE(found, &PyClassMethod_Type) ? py::handle(found).attr("__func__") : py::object();
    if (!function || !PyFunction_Check(function.ptr())) return declined;
  }
  auto* const type = reinterpret_cast<PyObject*>(owner);
  return remember(site, type, own(PyObject_GetAttr(type, site.detail)).ptr());
}

Value attribute_of_row(Site& site, Value row) {
  const std::vector<Value>& fields = class_at(class_index(row)).fields;
  const auto field = std::ranges::find_if(
      fields, [&](Value name) { return is_same_string(name, site.detail_value); });
  return field == fields.end() ? declined : remember_item(site, row, field - fields.begin());
}

/// Whether what the site remembers of this object holds, if need be since no variable has changed.
bool still_holds(Site& site, const PyObject* owner) {
  Site::InTask& task = site.task;
  if (task.variables != nullptr && task.value.was_for(owner) &&
      task.variables_version == version_with_builtins(task.variables)) {
    task.value.renew();
  }
  return task.value.holds(owner);
}

/// Lets machine code answer by itself from now on, if the site remembers what it has found.
Value answered(Site& site, Value owner, Value found) {
  const Cache& cache = site.task.value;
  const bool is_kept =
      owner.is(Kind::object) && cache.holds(object_of(owner)) && cache.is_lasting();
  if (!is_kept) return found;
  const PyObject* const variables = site.task.variables;
  if (variables == nullptr || site.task.variables_version != version_with_builtins(variables))
    return site.answer_with(owner, found, fallbacks.epoch);
  return site.answer_with(owner, found, version_of(variables), version_of(python_builtins.get()));
}

/// A method comes back unbound, as one that needs_self.
Value look_up_attribute(Site& site, Value owner) {
  if (owner.is(Kind::object) && still_holds(site, object_of(owner))) return site.task.value.get();
  PyTypeObject* const type = type_of(owner);
  if (type == nullptr) return declined;
  if (PyType_FastSubclass(type, Py_TPFLAGS_TYPE_SUBCLASS) != 0) {
    return attribute_of_class(site, reinterpret_cast<PyTypeObject*>(object_of(owner)));
  }
  const bool has_fields = is_row(owner);
  if (type != &PyModule_Type && !has_fields && !has_usual_lookup(type)) return declined;
  PyObject* const found = attribute_of_type(site, type);
  if (has_fields && found == nullptr) return attribute_of_row(site, owner);
  if (is_data_descriptor(found)) return through_data_descriptor(site, owner, found);
  bool can_keep = false;
  if (const Value own = own_attribute(site, owner, can_keep); !own.is(Kind::absent)) return own;
  if (found == nullptr) return declined;
  if (!is_method(found)) return Py_TYPE(found)->tp_descr_get == nullptr ? unbox(found) : declined;
  const Builtin* const builtin =
      Py_IS_TYPE(found, &PyMethodDescr_Type) ? identify(found).builtin : nullptr;
  Value method = builtin != nullptr ? value_at(Kind::builtin, builtin) : unbox_again(site, found);
  method.head |= needs_self;
  if ((type->tp_flags & Py_TPFLAGS_IMMUTABLETYPE) != 0 && type->tp_dictoffset == 0) {
    site.method_type = class_of(type).type;  // The registry keeps the type, and so the method.
    site.method = method;
  }
  if (!can_keep) return method;
  site.task.variables = nullptr;
  site.forget_answer();
  return site.task.value.set_method(object_of(owner), found, method);
}

Value attribute_or_method(Site& site, Value owner) {
  if (site.method_type != nullptr && site.method_type == type_of(owner)) return site.method;
  const Value found = look_up_attribute(site, owner);
  if (!found.is(Kind::declined)) return found;
  return operate_in_python(python_get_attribute, {owner, site.detail_value});
}

/// Whether its `__class__` is its type.
bool shows_its_type(Value value) {
  static PyObject* const name = PyUnicode_InternFromString("__class__");
  PyTypeObject* const type = type_of(value);
  if (type == nullptr || value.kind() <= Kind::set) return type != nullptr;
  return has_usual_lookup(type) &&
         _PyType_Lookup(type, name) == _PyType_Lookup(&PyBaseObject_Type, name);
}

Value check_instance(Value* a) {
  if (!shows_its_type(a[0])) return declined;
  for (const Value wanted : a[1].is(Kind::tuple) ? items_of(a[1]) : std::span(a + 1, 1)) {
    if (!is_object_of(wanted, PyType_Type)) return declined;
    if (PyType_IsSubtype(type_of(a[0]), &as<PyTypeObject>(wanted)) != 0) return boolean(true);
  }
  return boolean(false);
}

/// As the `__init__` of a frozen dataclass sets its fields.
Value set_plainly(Value* a) {
  if (!a[0].is(Kind::instance) ||
      is_data_descriptor(_PyType_Lookup(type_of(a[0]), box(a[1]).ptr())))
    return declined;
  put(as<Dict>(a[0]), a[1], a[2]);
  return none;
}

}  // namespace

Value load_method(Site& site, Value owner) {
  const Value found = attribute_or_method(site, owner = settled(owner));
  // The type of a native value has no instances with attributes of their own.
  const bool is_by_type =
      !owner.is(Kind::object) && site.method_type != nullptr && site.method_type == type_of(owner);
  return is_by_type ? site.answer_with(owner, found, Site::never_rises)
                    : answered(site, owner, found);
}

Value load_attribute(Site& site, Value owner) {
  if (owner.is(Kind::object) && site.in_type.getter != nullptr &&
      Py_TYPE(object_of(owner))->tp_version_tag == site.in_type.version) {
    return unbox_result(site.in_type.getter->get(object_of(owner), site.in_type.getter->closure));
  }
  Value found = attribute_or_method(site, owner = settled(owner));
  if ((found.head & needs_self) == 0) return answered(site, owner, found);
  found.head &= ~needs_self;
  return bind_method(found, owner);
}

Value store_attribute(Site& site, Value owner, Value value) {
  static constinit Import in_python("builtins", "setattr");
  owner = settled(owner);
  if (site.item.holds_for(owner)) {
    put(as<Dict>(owner), site.detail_value, value);
    return none;
  }
  PyTypeObject* const type = type_of(owner);
  const bool is_simple = (owner.is(Kind::instance) || owner.is(Kind::object)) &&
                         type->tp_setattro == PyObject_GenericSetAttr &&
                         !is_data_descriptor(attribute_of_type(site, type));
  if (!is_simple || !site.detail_value.is(Kind::text)) {
    return operate_in_python(in_python, {owner, site.detail_value, value});
  }
  if (owner.is(Kind::instance)) {
    remember_place(site, owner, 0);
    put(as<Dict>(owner), site.detail_value, value);
    return none;
  }
  if (PyModule_CheckExact(object_of(owner))) python_has_run();
  return PyObject_SetAttr(object_of(owner), site.detail, box(value).ptr()) < 0 ? error : none;
}

Value load_global(Site& site, Value globals) {
  static constinit Import unbound(fallbacks_module, "unbound_global");
  PyObject* const variables = object_of(globals);
  if (still_holds(site, variables)) return answered(site, globals, site.task.value.get());
  PyObject* found = PyDict_GetItem(variables, site.detail);
  if (found == nullptr) found = PyDict_GetItem(python_builtins.get(), site.detail);
  if (found == nullptr) return call_fallback(unbound.get(), {site.detail_value});
  return answered(site, globals, remember_variable(site, variables, variables, found));
}

Value load_cell(Site& site, Value cell) {
  if (cell = settled(cell); cell.is(Kind::cell)) return as<Cell>(cell).content;
  PyObject* const content = PyCell_GET(object_of(cell));
  return content == nullptr ? absent : unbox_again(site, content);
}

Rows object_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"bool", "any?", [](Value* a) { return boolean(!a[0].is(Kind::absent) && is_true(a[0])); }},
      {"type", "any",
       [](Value* a) {
         PyTypeObject* const type = type_of(a[0]);
         return type != nullptr ? kept(object(reinterpret_cast<PyObject*>(type))) : declined;
       }},
      {"isinstance", "any, class|tuple", check_instance},
      {"object.__setattr__", "any, str, any", set_plainly},
  };
  return rows;
}

}  // namespace relight::python::runtime
