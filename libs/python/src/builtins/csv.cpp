#include <pybind11/pybind11.h>

#include "builtins/format.hpp"
#include "builtins/table.hpp"
#include "runtime/boxing.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/fallback.hpp"
#include "runtime/items.hpp"
#include "runtime/iterators.hpp"
#include "runtime/text.hpp"

namespace relight::python::runtime {
namespace {

std::size_t field_size_limit() {
  static constinit Import function("_csv", "field_size_limit");
  static std::uint64_t epoch = 0;
  static std::int64_t limit = 0;
  if (std::exchange(epoch, fallbacks.epoch) != fallbacks.epoch)
    limit = python::call(function.get()).cast<std::int64_t>();
  return std::max<std::int64_t>(limit, 0);
}

/// Takes a quoted field off the start of `rest`. Declines one that is left open, or runs on.
Value take_quoted(Value line, std::string_view& rest, char delimiter) {
  const char quote = rest[0];
  std::string& unescaped = scratch_text();
  for (std::size_t start = 1, place = 0; (place = rest.find(quote, start)) != rest.npos;
       start = place + 2) {
    const std::string_view part = rest.substr(start, place - start);
    if (place + 1 < rest.size() && rest[place + 1] == quote) {
      unescaped.append(part) += quote;
      continue;
    }
    rest.remove_prefix(place + 1);
    if (!rest.empty() && rest[0] != delimiter) break;
    return start == 1 ? substring(line, part) : copy_text(unescaped += part);
  }
  return declined;
}

/// Declines a line that is not one whole, well-formed row.
Value parse_row(Value line, Value delimiter, char quote) {
  if (!line.is(Kind::text) || line.size() >= field_size_limit()) return declined;
  std::string_view rest = bytes_of(line);
  if (rest.ends_with('\n')) rest.remove_suffix(1);
  if (rest.find('\n') != rest.npos || rest.find('\r') != rest.npos) return declined;
  if (rest.empty()) return new_list();
  if (rest.find(quote) == rest.npos) return split(substring(line, rest), delimiter, -1);
  const char separator = bytes_of(delimiter)[0];
  for (const Value fields = new_list(16);; rest.remove_prefix(1)) {
    if (rest.starts_with(quote)) {
      append(as<List>(fields), take_quoted(line, rest, separator));
      if (items_of(fields).back().is(Kind::declined)) return declined;
    } else {
      const std::string_view field = rest.substr(0, rest.find(separator));
      append(as<List>(fields), substring(line, field));
      rest.remove_prefix(field.size());
    }
    if (rest.empty()) return fields;
  }
}

py::object reader_in_python(Iterator& self) {
  static constinit Import reader(fallbacks_module, "csv_reader");
  return python::call(reader.get(), box(self.source), py::int_(self.index),
                      box(items_of(self.extra)[0]), box(items_of(self.extra)[1]));
}

/// `source` iterates over the lines, `extra` is the delimiter and the quote, and `index` counts
/// rows.
constexpr IteratorType reader_iterator{
    [](Iterator& self) {
      const Value line = next_or_error(self.source);
      if (line.kind() >= Kind::end) return line;
      const Value row =
          parse_row(line, items_of(self.extra)[0], bytes_of(items_of(self.extra)[1])[0]);
      if (!row.is(Kind::declined)) return ++self.index, row;
      self.source = chain_of(new_tuple({&line, 1}), self.source);
      // If its source has just boxed it, then that reader has missed this line.
      if (self.boxed != nullptr) return next_of_python(reader_in_python(self).ptr());
      return next_of_python(box(value_at(Kind::iterator, &self)).ptr());
    },
    reader_in_python};

Value new_reader(Value* a) {
  const Value delimiter = a[1].is(Kind::absent) ? text_of(",") : a[1];
  const Value quote = a[2].is(Kind::absent) ? text_of("\"") : a[2];
  const auto is_ordinary = [](Value mark) {
    return mark.size() == 1 && (bytes_of(mark)[0] > ' ' || bytes_of(mark)[0] == '\t');
  };
  if (!is_ordinary(delimiter) || !is_ordinary(quote) || bytes_of(delimiter) == bytes_of(quote))
    return declined;
  if (!is_iterable(a[0]) && !(a[0].is(Kind::object) && PyIter_Check(object_of(a[0])) != 0))
    return declined;
  return new_iterator({{}, &reader_iterator, ok(iterate(a[0])), pair_of(delimiter, quote)});
}

Value row_by_names(std::span<const Value> names, Value row) {
  const std::span cells = items_of(row);
  const Value dict = new_dict();
  reserve(as<Dict>(dict), names.size() + 2);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Value cell = i < cells.size() ? cells[i] : none;
    if (is_key(names[i]) && !is_boxed(dict)) {
      put(as<Dict>(dict), names[i], cell);
    } else {
      ok(store_item(dict, names[i], cell));
    }
  }
  if (cells.size() > names.size())
    ok(store_item(dict, none, new_list(cells.subspan(names.size()))));
  return dict;
}

std::int64_t lines_read_by(Value reader) {
  PyObject* const boxed = as<Iterator>(reader).boxed;
  return boxed != nullptr ? py::handle(boxed).attr("line_num").cast<std::int64_t>()
                          : as<Iterator>(reader).index;
}

/// `source` is a reader, and `extra` the names of the fields, or None before the header is read.
/// `index` is its `line_num`.
constexpr IteratorType dict_reader_iterator{
    [](Iterator& self) {
      if (self.extra.is(Kind::none)) {
        const Value header = next_or_error(self.source);
        if (header.kind() >= Kind::end) return header;
        self.extra = header;
        self.index = lines_read_by(self.source);
        if (self.boxed != nullptr) py::setattr(self.boxed, "fieldnames", box(header));
      }
      for (bool is_first = true;; is_first = false) {
        const Value row = next_or_error(self.source);
        if (row.kind() >= Kind::end) return row;
        const Value cells = gather(row);
        if (is_first || !items_of(cells).empty()) self.index = lines_read_by(self.source);
        if (!items_of(cells).empty())
          return add_ticks(10), row_by_names(items_of(gather(self.extra)), cells);
      }
    },
    [](Iterator& self) {
      static constinit Import in_python(fallbacks_module, "csv_dict_reader");
      return python::call(in_python.get(), box(self.source), box(self.extra), py::int_(self.index));
    }};

Value new_dict_reader(Value* a) {
  Value of_reader[] = {a[0], a[2], a[3]};
  const Value reader = new_reader(of_reader);
  if (reader.is(Kind::declined)) return declined;
  return new_iterator({{}, &dict_reader_iterator, reader, is_unset(a[1]) ? none : a[1]});
}

}  // namespace

Rows csv_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"csv.reader", "lines, *, delimiter=str?, quotechar=str?", new_reader},
      {"csv.DictReader", "lines, fieldnames=list|tuple|None?, *, delimiter=str?, quotechar=str?",
       new_dict_reader},
  };
  return rows;
}

}  // namespace relight::python::runtime
