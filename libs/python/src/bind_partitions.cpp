#include <mutex>

#include "bindings.hpp"
#include "relight/io/partitions.hpp"
#include "relight/io/splits.hpp"
#include "relight/io/table_output.hpp"

namespace relight::python {
namespace {

using io::ValueKind;

/// Gives nothing for an object that no Value holds exactly.
std::optional<io::Value> value_from_python(py::handle object) {
  const auto is = [&](const char* module, const char* type) {
    return py::isinstance(object, import_from(module, type));
  };
  const auto parse = [](const py::object& text, ValueKind kind) {
    return io::parse_value(py::str(text).cast<std::string>(), kind);
  };
  if (object.is_none()) return io::Value{};
  if (PyUnicode_Check(object.ptr())) {
    return object.attr("encode")("utf-8", "surrogateescape").cast<std::string>();
  }
  if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
  if (PyFloat_Check(object.ptr())) return object.cast<double>();
  if (PyLong_Check(object.ptr())) {
    const py::object text = own(PyNumber_ToBase(object.ptr(), 10));
    const std::optional<io::Value> integer = parse(text, ValueKind::integer);
    return integer ? integer : parse(text, ValueKind::decimal);
  }
  if (is("datetime", "datetime")) return parse(object.attr("isoformat")(), ValueKind::timestamp);
  if (is("datetime", "date")) return parse(object.attr("isoformat")(), ValueKind::date);
  if (is("decimal", "Decimal")) return parse(object.attr("__format__")("f"), ValueKind::decimal);
  return std::nullopt;
}

py::object value_to_python(const io::Value& value) {
  const auto text = [&] { return new_text(io::format_value(value)); };
  switch (io::kind_of(value)) {
    case ValueKind::null:
      return py::none();
    case ValueKind::boolean:
      return py::bool_(std::get<bool>(value));
    case ValueKind::integer:
      return py::int_(std::get<std::int64_t>(value));
    case ValueKind::real:
      return py::float_(std::get<double>(value));
    case ValueKind::decimal:
      return import_from("decimal", "Decimal")(text());
    case ValueKind::date:
      return import_from("datetime", "date").attr("fromisoformat")(text());
    case ValueKind::timestamp:
      return import_from("datetime", "datetime").attr("fromisoformat")(text());
    default:
      return text();
  }
}

io::Filter filter_from_python(const py::tuple& tree) {
  using Op = io::Filter::Op;
  static const std::map<std::string, Op> ops{
      {"and", Op::all_of},    {"or", Op::any_of}, {"not", Op::negation},
      {"null", Op::is_null},  {"in", Op::in},     {"<", Op::less},
      {"<=", Op::less_equal}, {">", Op::greater}, {">=", Op::greater_equal}};
  io::Filter filter{ops.at(tree[0].cast<std::string>())};
  if (filter.op <= Op::negation) {
    for (std::size_t index = 1; index < tree.size(); ++index) {
      filter.operands.push_back(filter_from_python(tree[index]));
    }
    return filter;
  }
  filter.column = tree[1].cast<std::string>();
  for (std::size_t index = 2; index < tree.size(); ++index) {
    std::optional<io::Value> constant = value_from_python(tree[index]);
    // No column has the empty name, so nothing is known about this comparison.
    if (!constant) return {Op::is_null};
    filter.constants.push_back(std::move(*constant));
  }
  return filter;
}

io::BoundsOfColumn bounds_from_python(const py::dict& known) {
  return [&known](const std::string& column) {
    if (column.empty() || !known.contains(column)) return io::ColumnBounds{};
    const py::tuple bounds = known[py::str(column)];
    return io::ColumnBounds{value_from_python(bounds[0]).value_or(io::Value{}),
                            value_from_python(bounds[1]).value_or(io::Value{}),
                            bounds[2].cast<bool>(), bounds[3].cast<bool>()};
  };
}

void skip_or_raise(const io::FileInfo& file, const py::object& error) try {
  const std::string text = py::str(error);
  if (py::isinstance(error, import_from("relight.errors", "MissingFileError")))
    throw io::MissingFile(text);
  throw io::CorruptFile(text);
} catch (const Error&) {
  io::skip_or_rethrow(file);
}

/// Lets the threads of pyarrow share a RangeReader.
class SharedRanges {
 public:
  explicit SharedRanges(const io::FileInfo& file)
      : size_(file.size), reader_(io::file_system(file.path).open_ranges(file)) {}

  py::object read(std::uint64_t offset, std::uint64_t size) {
    offset = std::min(offset, size_);
    size = std::min(size, size_ - offset);
    py::object bytes = own(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
    const std::span<char> buffer(PyBytes_AS_STRING(bytes.ptr()), size);
    {
      const py::gil_scoped_release released;
      const std::scoped_lock lock(mutex_);
      reader_->read(offset, buffer);
    }
    return bytes;
  }

  void will_read(const std::vector<std::pair<std::uint64_t, std::uint64_t>>& pairs) {
    std::vector<io::ByteRange> ranges;
    for (const auto& [begin, end] : pairs) ranges.push_back({begin, end});
    const py::gil_scoped_release released;
    const std::scoped_lock lock(mutex_);
    reader_->will_read(ranges);
  }

 private:
  std::uint64_t size_;
  std::mutex mutex_;
  std::unique_ptr<io::RangeReader> reader_;
};

class PythonTaskFiles {
 public:
  PythonTaskFiles(const RunningTask& task, std::string_view ticket)
      : files_(ticket, task.get().id()) {}

  void start(std::string_view folder) {
    open_ = nullptr;
    open_ = &files_.start(folder);
  }

  void write(const py::object& data) {
    if (open_ == nullptr) throw Error("no file has been started");
    Py_buffer view;
    checked(PyObject_GetBuffer(data.ptr(), &view, PyBUF_SIMPLE));
    const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
    open_->write({static_cast<const char*>(view.buf), static_cast<std::size_t>(view.len)});
  }

  py::object finish() {
    open_ = nullptr;
    return new_bytes(files_.finish());
  }

 private:
  io::TaskFiles files_;
  io::PartWriter* open_ = nullptr;
};

void bind_filters(py::module_& module) {
  py::enum_<ValueKind>(module, "ValueKind")
      .value("null", ValueKind::null)
      .value("boolean", ValueKind::boolean)
      .value("integer", ValueKind::integer)
      .value("decimal", ValueKind::decimal)
      .value("real", ValueKind::real)
      .value("date", ValueKind::date)
      .value("timestamp", ValueKind::timestamp)
      .value("text", ValueKind::text);
  py::class_<io::Filter>(module, "Filter")
      .def(py::init(&filter_from_python))
      .def("may_keep_rows", [](const io::Filter& filter, const py::dict& bounds) {
        return io::may_keep_rows(filter, bounds_from_python(bounds));
      });
}

void bind_table_input(py::module_& module, TaskClass& task) {
  using FileState = std::tuple<std::string, std::uint64_t, std::string, bool, bool>;
  py::class_<io::FileInfo>(module, "FileInfo")
      .def_readonly("path", &io::FileInfo::path)
      .def_readonly("size", &io::FileInfo::size)
      .def("skip_or_raise", &skip_or_raise)
      .def(py::pickle(
          [](const io::FileInfo& file) {
            return FileState{file.path, file.size, file.version, file.skip.missing,
                             file.skip.corrupt};
          },
          [](const FileState& state) {
            const auto& [path, size, version, missing, corrupt] = state;
            return io::FileInfo{
                .path = path, .size = size, .version = version, .skip = {missing, corrupt}};
          }));
  py::class_<io::TableFiles>(module, "TableFiles")
      .def(py::init([](const std::vector<std::string>& paths, const std::string& base_path,
                       const std::string& name_pattern, bool find_partitions) {
        const py::gil_scoped_release released;
        return io::list_table(paths, {base_path, name_pattern, find_partitions});
      }))
      .def_property_readonly("files", [](const io::TableFiles& table) { return table.files; })
      .def_property_readonly("columns",
                             [](const io::TableFiles& table) {
                               py::list columns;
                               for (const auto& [name, kind, type] : table.columns) {
                                 columns.append(py::make_tuple(name, kind, type));
                               }
                               return columns;
                             })
      .def("set_kind", [](io::TableFiles& table, std::size_t column,
                          ValueKind kind) { table.columns.at(column).kind = kind; })
      .def("set_skip_rules",
           [](io::TableFiles& table, bool missing, bool corrupt) {
             io::set_skip_rules(table.files, {missing, corrupt});
           })
      .def("pruned",
           [](io::TableFiles table, const io::Filter& where) {
             io::prune_partitions(table, where);
             return table;
           })
      .def("plan", [](const io::TableFiles& table, std::uint32_t slots, Partition min_partitions,
                      bool cut_files) {
        const auto splits = io::plan_splits(table.files, {slots, min_partitions, cut_files});
        return py::make_tuple(new_bytes(io::encode_splits(splits)), splits.size());
      });
  py::class_<SharedRanges>(module, "RangeReader")
      .def(py::init<const io::FileInfo&>())
      .def("read", &SharedRanges::read)
      .def("will_read", &SharedRanges::will_read);

  module.def("partition_values", [](std::string_view path,
                                    const std::vector<std::pair<std::string, ValueKind>>& named) {
    std::vector<io::PartitionColumn> columns;
    for (const auto& [name, kind] : named) columns.push_back({name, kind});
    py::list values;
    for (const auto& value : io::partition_values(path, columns))
      values.append(value_to_python(value));
    return values;
  });
  task.def("pieces", [](const RunningTask& running, std::string_view splits, Partition partition,
                        bool has_footers) {
    io::Split split = io::decode_split(splits, partition);
    if (has_footers) io::read_ahead(split, io::FirstBytes::footer);
    running.get().input_bytes += io::split_bytes(split);
    py::list pieces;
    for (const auto& [file, begin, end] : split) pieces.append(py::make_tuple(file, begin, end));
    return pieces;
  });
}

void bind_table_output(py::module_& module) {
  py::class_<io::TableOutput>(module, "TableOutput")
      .def(py::init([](const std::string& directory, io::SaveMode mode,
                       const std::vector<std::string>& partition_by, io::Compression compression,
                       const std::string& extension) {
        const py::gil_scoped_release released;
        return std::make_unique<io::TableOutput>(directory, mode, partition_by, compression,
                                                 extension);
      }))
      .def_property_readonly("ticket", [](io::TableOutput& job) { return new_bytes(job.ticket()); })
      .def("publish", [](io::TableOutput& job, const std::vector<std::string>& receipts) {
        const py::gil_scoped_release released;
        job.publish(receipts);
      });
  py::class_<PythonTaskFiles>(module, "TaskFiles")
      .def(py::init<const RunningTask&, std::string_view>())
      .def("start", &PythonTaskFiles::start)
      .def("write", &PythonTaskFiles::write)
      .def("finish", &PythonTaskFiles::finish);

  module.def("path_exists", &io::path_exists, py::call_guard<py::gil_scoped_release>());
  module.def("partition_folder",
             [](const std::vector<std::string>& columns, const py::sequence& objects) {
               std::vector<io::Value> values;
               for (const py::object object : objects) {
                 std::optional<io::Value> value = value_from_python(object);
                 if (!value)
                   throw FatalError("cannot name a folder after " + std::string(py::repr(object)));
                 values.push_back(std::move(*value));
               }
               return io::partition_folder(columns, values);
             });
}

}  // namespace

void bind_partitions(py::module_& module, TaskClass& task) {
  bind_filters(module);
  bind_table_input(module, task);
  bind_table_output(module);
}

}  // namespace relight::python
