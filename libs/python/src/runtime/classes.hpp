#pragma once

#include <vector>

#include "row.hpp"
#include "runtime/value.hpp"

/// What the runtime knows of the classes that it has met.
namespace relight::python::runtime {

/// How compiled code holds the instances of a class.
enum class Shape : std::uint8_t {
  opaque,       ///< As objects.
  plain,        ///< As objects, whose operations run no code of the user's.
  container,    ///< As objects, which are Python's own containers.
  named_tuple,  ///< As a tuple with a class.
  attributes,   ///< Those that it makes or decodes, as an instance.
  row,          ///< As a tuple with a class, of which Row has one for each list of fields.
};

struct Class {
  PyTypeObject* type = nullptr;
  ClassIndex index = 0;
  Shape shape = Shape::opaque;
  /// The names of the items of a named tuple or a row.
  std::vector<Value> fields;
  Fields row_fields;
  /// The type's version when it was described. Python changes that with any attribute.
  unsigned version = 0;
  std::uint64_t epoch = 0;
};

/// Classes are kept for good. Past a limit, all further ones are opaque and have index zero.
const Class& class_of(PyTypeObject* type);
const Class& class_at(ClassIndex index);
/// Of rows that have these fields and this size. Zero if they have to stay objects.
ClassIndex row_class(const Fields& fields, std::size_t size);
/// The same for `Row(name=value, ...)`.
ClassIndex row_class(std::span<const Value> names);

inline bool is_row(Value value) {
  return value.is(Kind::tuple) && class_index(value) != 0 &&
         class_at(class_index(value)).shape == Shape::row;
}
/// The row's first item of that name, or else `declined`.
Value field_of_row(Value row, Value name);

/// Of a settled value. Null for the kinds whose type is known only once they are boxed.
PyTypeObject* type_of(Value value);

}  // namespace relight::python::runtime
