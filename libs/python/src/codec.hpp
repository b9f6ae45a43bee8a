#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <boost/unordered/unordered_flat_set.hpp>

#include "interpreter.hpp"
#include "relight/engine/entry.hpp"
#include "row.hpp"
#include "runtime/value.hpp"

/// Python objects as bytes. The encoding has no version: only the build that wrote it reads it.
namespace relight::python {

/// The first byte of a value. Counts and sizes are varints.
enum class Tag : std::uint8_t {
  none,
  no,
  yes,
  integer,      ///< A zigzag varint.
  big_integer,  ///< Size, and hexadecimal digits.
  real,         ///< 8 bytes.
  text,         ///< Size, and UTF-8 that may hold surrogates.
  bytes,        ///< Size, and bytes.
  tuple,        ///< Count, and items. A list and a set have the same form.
  list,
  set,
  dict,         ///< Count, and each key with its value.
  named_tuple,  ///< Size and name of the class, and the tuple.
  instance,     ///< Size and name of the class, and the dict of attributes.
  constructed,  ///< Size and name of the class, and the tuple of arguments to call it with.
  pickle,       ///< Size, and bytes.
  hashed,       ///< 8 bytes of hash, and a value: a key that is not Equality::exact.
  /// The count of its GroupsAside, each one's count of values and their size and bytes, and then
  /// the size and bytes of the pickle.
  pickle_with_groups,
  date,  ///< Size, and fields that compare as bytes. The next three have the same form.
  naive_datetime,
  utc_datetime,
  timedelta,
  numpy_float64,  ///< As `real`.
  numpy_int64,    ///< As `integer`.
  numpy_scalar,   ///< Any other number: its dtype, and its bytes.
  numpy_array,    ///< The dtype, options, count of dimensions, each one's extent, and the elements.
  row,            ///< Size and bytes of its Fields::encoded(), count, and items.
  counter,        ///< The dict of its counts.
  default_dict,   ///< The place of its factory among default_factories, and the dict of its items.
};

/// A defaultdict with any other factory is pickled.
inline const std::array<PyTypeObject*, 5> default_factories{
    &PyLong_Type, &PyFloat_Type, &PyList_Type, &PySet_Type, &PyDict_Type};

inline Tag take_tag(engine::Reader& reader) { return static_cast<Tag>(reader.take(1)[0]); }

inline std::uint64_t zigzag_of(std::int64_t number) {
  return static_cast<std::uint64_t>(number) << 1 ^ (number >> 63);
}

inline std::int64_t take_integer(engine::Reader& reader) {
  const std::uint64_t zigzag = reader.varint();
  return static_cast<std::int64_t>(zigzag >> 1 ^ -(zigzag & 1));
}

inline Py_ssize_t take_count(engine::Reader& reader) {
  const std::uint64_t count = reader.varint();
  if (count > reader.size()) engine::throw_damaged_record();
  return static_cast<Py_ssize_t>(count);
}

template <class T>
T take_fixed(engine::Reader& reader) {
  T value;
  std::memcpy(&value, reader.take(sizeof value).data(), sizeof value);
  return value;
}

[[gnu::always_inline]] inline void append_head(engine::Buffer& buffer, Tag tag,
                                               std::uint64_t number) {
  char* to = buffer.extend(1 + engine::varint_size(number));
  *to = static_cast<char>(tag);
  engine::put_varint(to + 1, number);
}

[[gnu::always_inline]] inline void append_sized(engine::Buffer& buffer, Tag tag,
                                                std::string_view bytes) {
  char* to = buffer.extend(1 + engine::framed_size(bytes, engine::variable));
  *to = static_cast<char>(tag);
  engine::put_field(to + 1, bytes, engine::variable);
}

inline constexpr int max_encoded_depth = 64;

/// A string or a tuple is written again wherever it recurs in the first bytes of a record, so that
/// those do not show which were one object. Further on, only a small one is.
inline constexpr std::size_t max_bytes_with_repeats = 32 << 10;
inline constexpr Py_ssize_t max_repeated_string = 1024;
constexpr bool is_repeatable_tuple(std::size_t size, int depth) { return size <= 16 && depth < 4; }

/// Whether comparing encoded bytes gives the same answer as `==` on the values.
enum class Equality : std::uint8_t {
  exact,    ///< Two exact values are equal if and only if their bytes are.
  loose,    ///< It also equals exact values with other bytes, as 1.0 and True equal 1.
  unknown,  ///< It may not even equal its own copy, as NaN does not.
};

class Encoder {
 public:
  /// Appends one value. One that refers to an object twice is pickled, which preserves the sharing.
  Equality encode(py::handle value, engine::Buffer& buffer);
  [[gnu::always_inline]] Equality encode(runtime::Value value, engine::Buffer& buffer) {
    if (value.is(runtime::Kind::integer)) {
      append_head(buffer, Tag::integer, zigzag_of(runtime::integer_of(value)));
    } else if (value.is(runtime::Kind::text)) {
      append_sized(buffer, Tag::text, runtime::bytes_of(value));
    } else {
      return encode_any(value, buffer);
    }
    return Equality::exact;
  }
  /// The same, but appends nothing and returns false if the whole Value would have to be boxed.
  bool try_encode(runtime::Value value, engine::Buffer& buffer);

 private:
  struct Class {
    py::object type;
    /// None if instances have to be pickled.
    py::object name;
    /// Whether an instance is just its class and attributes. If not, `__reduce_ex__` is asked.
    bool plain = false;
  };

  Equality encode_any(runtime::Value value, engine::Buffer& buffer);
  /// Returns where the value will start.
  std::size_t begin(engine::Buffer& buffer);

  /// These return false if the whole value has to be boxed.
  bool put(runtime::Value value, int depth);
  bool put_compound(runtime::Value value, int depth);
  bool put_class_of(runtime::Value value);

  /// These return false if the whole value has to be pickled.
  bool put(PyObject* value, int depth);
  bool put_compound(PyObject* value, int depth);
  bool put_by_type(PyObject* value, int depth);
  bool put_items(PyObject* sequence, int depth);
  bool put_dict(PyObject* dict, int depth);
  bool put_row(PyObject* row, int depth);
  bool put_object(PyObject* value, int depth);
  bool put_reduced(PyObject* value, py::handle name, int depth);
  bool is_first_visit(PyObject* value, int depth);
  /// Whether a string of this size, or a tuple, is written here even if it has been before.
  bool may_repeat_string(std::size_t size) const {
    return size <= max_repeated_string || buffer_->size() - start_ + size < max_bytes_with_repeats;
  }
  bool may_repeat_tuple(std::size_t size, bool is_plain, int depth) const {
    return buffer_->size() - start_ < max_bytes_with_repeats ||
           (is_plain && is_repeatable_tuple(size, depth));
  }

  /// These write nothing and return false if the value is of another kind.
  bool put_default_factory(const void* factory);
  bool put_date(PyObject* value);
  bool put_numpy_scalar(PyObject* value);
  bool put_numpy_array(PyObject* value);

  void put_head(Tag tag, std::uint64_t number) { append_head(*buffer_, tag, number); }
  void put_sized(Tag tag, std::string_view bytes) { append_sized(*buffer_, tag, bytes); }
  void put_boolean(bool truth);
  void put_integer(PyObject* value);
  void put_real(double value, Tag tag = Tag::real);
  void put_text(PyObject* value);
  void put_pickle(PyObject* value);
  void weaken(Equality equality) { equality_ = std::max(equality_, equality); }
  Class& class_named_by(py::handle type);

  engine::Buffer* buffer_ = nullptr;
  std::size_t start_ = 0;
  Equality equality_ = Equality::exact;
  /// Whether it is within a tuple that may recur, so that an item's only reference does too.
  bool is_in_shared_tuple_ = false;
  boost::unordered_flat_set<PyObject*> seen_;
  /// Marks the native lists and dicts that have been seen.
  std::uint64_t encoding_ = 0;
  std::vector<Class> classes_;
  py::object dump_;
  py::object reduce_;
};

class Decoder {
 public:
  py::object decode(engine::Reader& reader);
  py::object decode(std::string_view bytes) {
    engine::Reader reader(bytes);
    return decode(reader);
  }

  runtime::Value decode_value(engine::Reader& reader);
  runtime::Value decode_value(std::string_view bytes) {
    engine::Reader reader(bytes);
    return decode_value(reader);
  }

  /// What keeps the bytes that are being decoded valid, if that is known. A large group among them
  /// then needs no copy.
  std::weak_ptr<const void> owner;

 private:
  struct Class {
    std::string name;
    py::object type;
  };

  static PyObject* take_default_factory(engine::Reader& reader);
  py::object take_rare(Tag tag, engine::Reader& reader);
  static py::object take_date(Tag tag, engine::Reader& reader);
  static py::object take_numpy(Tag tag, engine::Reader& reader);
  py::object fill(PyObject* sequence, engine::Reader& reader);
  py::object fill_dict(py::object dict, engine::Reader& reader, bool intern_keys);
  py::object take_pickle(engine::Reader& reader);
  py::object take_class(engine::Reader& reader);
  Fields take_fields(engine::Reader& reader);

  /// As decode_value(), without a call for a number or a text.
  runtime::Value take_item(engine::Reader& reader);
  runtime::Value take_other(engine::Reader& reader);
  void fill_values(std::span<runtime::Value> items, engine::Reader& reader);
  runtime::Value take_tuple(engine::Reader& reader, runtime::ClassIndex type);
  runtime::Value take_items(engine::Reader& reader, runtime::Value dict);
  runtime::Value take_with_class(Tag tag, engine::Reader& reader);

  std::vector<Class> classes_;
  std::vector<std::pair<std::string, Fields>> fields_;
  py::object loads_;
};

}  // namespace relight::python
