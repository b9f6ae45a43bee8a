#include <numeric>

#include "batch_rows.hpp"
#include "bindings.hpp"
#include "relight/columns/arrow.hpp"
#include "relight/columns/selection.hpp"
#include "relight/columns/text_formats.hpp"

namespace relight::python {
namespace {

using columns::Column;
using columns::Kind;
using columns::TextOptions;
using columns::Type;

/// In Python, a Type is the tuple of its members, with its Kind as a number.
Type type_from_python(py::handle object) {
  const auto parts = py::reinterpret_borrow<py::tuple>(object);
  Type type{static_cast<Kind>(parts[0].cast<int>()), parts[1].cast<std::string>(),
            parts[2].cast<bool>(), parts[3].cast<int>(), parts[4].cast<int>()};
  for (const py::handle child : parts[5]) type.children.push_back(type_from_python(child));
  return type;
}

py::object type_to_python(const Type& type) {
  py::list children;
  for (const Type& child : type.children) children.append(type_to_python(child));
  return py::make_tuple(static_cast<int>(type.kind), new_text(type.name), type.nullable,
                        type.precision, type.scale, py::tuple(children));
}

/// None is UTC. A function gives the offset at an instant, in seconds.
columns::Zone zone_from_python(py::handle offset_at) {
  if (offset_at.is_none()) return {};
  return columns::Zone([function = hold(offset_at.ptr())](std::int64_t seconds) {
    return call(function, py::int_(seconds)).cast<int>();
  });
}

/// The keys of `given` are the names of the members. Those that it lacks keep their defaults.
TextOptions options_from_python(const py::dict& given) {
  TextOptions options;
  const auto set = [&]<class T>(const char* name, T& member) {
    if (!given.contains(name)) return;
    if constexpr (std::is_enum_v<T> || std::is_same_v<T, char>) {
      member = static_cast<T>(given[name].cast<int>());
    } else if constexpr (std::is_same_v<T, columns::TimeFormat>) {
      member = T(given[name].cast<std::string>(), given["lenient"].cast<bool>());
    } else {
      member = given[name].cast<T>();
    }
  };
  set("format", options.format);
  set("line_separator", options.line_separator);
  set("multi_line", options.multi_line);
  set("upper_characters", options.upper_characters);
  set("mode", options.mode);
  set("warn_of_malformed", options.warn_of_malformed);
  set("corrupt_column", options.corrupt_column);
  set("date", options.spelling.date);
  set("timestamp", options.spelling.timestamp);
  set("timestamp_ntz", options.spelling.timestamp_ntz);
  set("delimiter", options.csv.delimiter);
  set("quote", options.csv.quote);
  set("escape", options.csv.escape);
  set("comment", options.csv.comment);
  set("header", options.csv.header);
  set("header_line", options.csv.header_line);
  set("trim_start", options.csv.trim_start);
  set("trim_end", options.csv.trim_end);
  set("null_value", options.csv.null_value);
  set("empty_value", options.csv.empty_value);
  set("nan_value", options.csv.nan_value);
  set("positive_infinity", options.csv.positive_infinity);
  set("negative_infinity", options.csv.negative_infinity);
  set("infer_dates", options.csv.infer_dates);
  set("quote_all", options.csv.quote_all);
  set("escape_quotes", options.csv.escape_quotes);
  set("comments", options.json.comments);
  set("unquoted_names", options.json.unquoted_names);
  set("single_quotes", options.json.single_quotes);
  set("leading_zeros", options.json.leading_zeros);
  set("any_escape", options.json.any_escape);
  set("control_characters", options.json.control_characters);
  set("non_numbers", options.json.non_numbers);
  set("primitives_as_text", options.json.primitives_as_text);
  set("prefer_decimals", options.json.prefer_decimals);
  set("infer_timestamps", options.json.infer_timestamps);
  set("omit_nulls", options.json.omit_nulls);
  if (given.contains("zone")) options.spelling.zone = zone_from_python(given["zone"]);
  return options;
}

/// The strings of an RDD, as if they were the lines of a file.
class PythonLines final : public io::RecordReader {
 public:
  explicit PythonLines(py::handle records) : input_(records) {}

  std::span<const std::string_view> next() override {
    const py::object record = input_.next();
    if (!record) return {};
    line_ = PyBytes_Check(record.ptr()) ? std::string(view_of_bytes(record))
                                        : std::string(py::str(record));
    const std::size_t size = line_.size();
    view_ = std::string_view(line_.append(padding, '\0')).substr(0, size);
    return {&view_, 1};
  }
  const io::FileInfo& file() const override { return none_; }
  std::uint64_t offset_of(std::string_view) const override { return 0; }

 private:
  Records input_;
  std::string line_;
  std::string_view view_;
  io::FileInfo none_;
};

/// `source` is a piece, as the tuple that Task.pieces() gives, or else an iterator of strings.
columns::Lines lines_of(py::handle source, const TextOptions& options) {
  if (!PyTuple_Check(source.ptr())) return columns::Lines(std::make_unique<PythonLines>(source));
  auto [file, begin, end] = source.cast<std::tuple<io::FileInfo, std::uint64_t, std::uint64_t>>();
  return {{std::move(file), begin, end}, options};
}

class TextBatches final : public Stream {
 public:
  explicit TextBatches(std::unique_ptr<columns::BatchReader> reader) : reader_(std::move(reader)) {}

  py::object next() override {
    std::optional<Column> batch = reader_->next();
    return batch ? batch_to_python(std::move(*batch)) : py::object();
  }

 private:
  std::unique_ptr<columns::BatchReader> reader_;
};

void bind_text_formats(py::module_& module) {
  py::class_<TextOptions>(module, "TextOptions")
      .def(py::init(&options_from_python))
      .def("read",
           [](const TextOptions& options, py::handle source, py::handle row) {
             return make_iterator<TextBatches>(
                 read_text(lines_of(source, options), type_from_python(row), options));
           })
      .def("infer",
           [](const TextOptions& options, py::handle source) {
             const bool csv = options.format == columns::TextFormat::csv;
             return type_to_python((csv ? columns::infer_csv : columns::infer_json)(
                 lines_of(source, options), options));
           })
      .def("first_records",
           [](const TextOptions& options, py::handle source, std::size_t count) {
             py::list records;
             for (const auto& record :
                  first_csv_records(lines_of(source, options), options, count)) {
               py::list fields;
               for (const std::string& field : record.fields) fields.append(new_text(field));
               records.append(new_pair(new_bytes(record.line), fields));
             }
             return records;
           })
      .def("parse_time",
           [](const TextOptions& options, std::string_view text, py::handle as) {
             const Type type = type_from_python(as);
             columns::Builder value(type);
             const bool found = options.spelling.parse(text, type, value);
             return found ? std::optional(value.finish().integer(0)) : std::nullopt;
           })
      .def("write",
           [](const TextOptions& options, py::handle row, const Column& batch) {
             std::string text;
             write_text(type_from_python(row), batch, options, text);
             return new_bytes(text);
           })
      .def("cells", [](const TextOptions& options, py::handle row, const Column& batch) {
        const Type type = type_from_python(row);
        py::list rows;
        for (std::size_t index = 0; index < batch.size; ++index) {
          py::list cells;
          for (std::size_t at = 0; at < type.children.size(); ++at) {
            std::string text;
            options.spelling.format(type.children[at], batch.children.at(at), index, text);
            cells.append(batch.children[at].is_null(index) ? py::none() : new_text(text));
          }
          rows.append(cells);
        }
        return rows;
      });
  module.def("widen", [](py::handle types) {
    Type widest{Kind::record};
    for (const py::handle type : types) widen(widest, type_from_python(type));
    return type_to_python(widest);
  });
}

/// A capsule of Arrow's PyCapsule interface, whose struct `fill` sets.
template <class Node, class Fill>
py::object arrow_capsule(const char* name, const Fill& fill) {
  auto node = std::make_unique<Node>();
  fill(*node);
  return own(PyCapsule_New(node.release(), name, [](PyObject* capsule) {
    const std::unique_ptr<Node> held(
        static_cast<Node*>(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))));
    if (held->release != nullptr) held->release(held.get());
  }));
}

template <class Node>
Node& in_capsule(py::handle capsule, const char* name) {
  void* node = PyCapsule_GetPointer(capsule.ptr(), name);
  if (node == nullptr) throw Raised{};
  return *static_cast<Node*>(node);
}

Column import_batch(py::handle row, py::handle arrow) {
  const py::tuple capsules = arrow.attr("__arrow_c_array__")();
  return import_column(type_from_python(row),
                       in_capsule<columns::ArrowSchema>(capsules[0], "arrow_schema"),
                       in_capsule<columns::ArrowArray>(capsules[1], "arrow_array"));
}

py::object export_batch(const Column& batch, py::handle row, std::string_view zone) {
  const Type type = type_from_python(row);
  return new_pair(arrow_capsule<columns::ArrowSchema>(
                      "arrow_schema", [&](auto& schema) { export_type(type, zone, schema); }),
                  arrow_capsule<columns::ArrowArray>(
                      "arrow_array", [&](auto& array) { export_column(batch, array); }));
}

Column select_columns(const Column& batch, const std::vector<columns::Path>& paths) {
  Column selected{.kind = Kind::record, .size = batch.size};
  for (const columns::Path& path : paths) {
    selected.children.push_back(path.empty() ? Column{.size = batch.size} : column_at(batch, path));
  }
  return selected;
}

Column filter_rows(const Column& batch, const io::Filter& filter, const py::dict& named,
                   py::handle zone, const std::vector<columns::Path>& paths) {
  std::map<std::string, columns::Operand> operands;
  for (const auto& [name, operand] : named) {
    const auto [path, type] = operand.cast<std::pair<columns::Path, py::object>>();
    operands[name.cast<std::string>()] = {path, type_from_python(type)};
  }
  const auto rows = rows_where(batch, filter, operands, {zone_from_python(zone)});
  Column selected = select_columns(batch, paths);
  return rows.size() == batch.size ? selected : take(selected, rows);
}

Column slice_rows(const Column& batch, std::size_t start, std::size_t stop) {
  if (start == 0 && stop >= batch.size) return batch;
  std::vector<std::int32_t> rows(std::max(std::min(stop, batch.size), start) - start);
  std::iota(rows.begin(), rows.end(), start);
  return take(batch, rows);
}

Column add_constants(Column batch, const Column& constants) {
  const std::vector<std::int32_t> first_row(batch.size, 0);
  for (const Column& column : constants.children) batch.children.push_back(take(column, first_row));
  return batch;
}

py::object split_by(const Column& batch, const Column& keys) {
  std::vector<std::int32_t> firsts;
  py::list parts;
  for (const auto& rows : group_rows(keys.children, batch.size)) {
    firsts.push_back(rows.front());
    parts.append(rows.size() == batch.size ? batch : take(batch, rows));
  }
  return new_pair(batch_to_python(take(keys, firsts)), parts);
}

py::object raw_numbers(const Column& batch, std::size_t index) {
  const Column& column = batch.children.at(index);
  const std::size_t width = width_of(column.kind);
  std::string nulls(column.validity != nullptr ? column.size : 0, '\0');
  for (std::size_t row = 0; row < nulls.size(); ++row) nulls[row] = column.is_null(row) ? 1 : 0;
  return new_pair(new_bytes({column.values + column.offset * width, column.size * width}),
                  new_bytes(nulls));
}

py::object column_values(const Column& batch, py::handle row, std::size_t column) {
  BatchRows rows(type_from_python(row), py::dict());
  rows.reset(batch);
  py::list values;
  for (std::size_t index = 0; index < batch.size; ++index) values.append(rows.value(column, index));
  return values;
}

}  // namespace

py::object batch_to_python(Column batch) { return py::cast(std::move(batch)); }
const Column& batch_from_python(py::handle batch) { return batch.cast<const Column&>(); }

void bind_columns(py::module_& module) {
  py::class_<Column>(module, "Batch")
      .def(py::init(&columns::decode))
      .def_static("of_size", [](std::size_t size) { return Column{Kind::record, size}; })
      .def_static("empty",
                  [](py::handle row) { return columns::Builder(type_from_python(row)).finish(); })
      .def_static("from_arrow", &import_batch)
      .def_static("concatenate",
                  [](const std::vector<Column>& batches) {
                    return batches.size() == 1 ? batches.at(0) : concatenate(batches);
                  })
      .def("__len__", [](const Column& batch) { return batch.size; })
      .def("__reduce__",
           [](const Column& batch) {
             return py::make_tuple(py::type::of<Column>(),
                                   py::make_tuple(new_bytes(encode(batch))));
           })
      .def("encode", [](const Column& batch) { return new_bytes(encode(batch)); })
      .def("byte_size", &columns::byte_size)
      .def("to_capsules", &export_batch)
      .def("select", &select_columns)
      .def("where", &filter_rows)
      .def("slice", &slice_rows)
      .def("with_constants", &add_constants)
      .def("split_by", &split_by)
      .def("numbers", &raw_numbers)
      .def("values", &column_values);
  module.def("rows_of",
             [](py::handle row, const py::dict& shared_names, py::handle used, py::handle batches) {
               auto rows = std::make_unique<TableRows>(
                   BatchRows(type_from_python(row), shared_names), batches);
               if (!used.is_none()) rows->use_only(used.cast<std::vector<std::size_t>>());
               return iterator_of(std::move(rows));
             });
  module.def("batches_of", [](py::handle row, py::handle zone, py::handle records) {
    const bool local = PyUnicode_Check(zone.ptr());
    return batches_of(type_from_python(row),
                      local ? columns::Zone::local() : zone_from_python(zone), records);
  });
  bind_text_formats(module);
}

}  // namespace relight::python
