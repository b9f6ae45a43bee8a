#include "file_reader.hpp"

#include <algorithm>
#include <cstring>

#include <arrow/memory_pool.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <parquet/exception.h>
#include <parquet/statistics.h>

#include "relight/core/error.hpp"
#include "relight/core/units.hpp"

namespace relight::parquet {
namespace {

using SchemaField = pq::arrow::SchemaField;

bool is_struct(const SchemaField& field) {
  return field.field->type()->id() == ::arrow::Type::STRUCT;
}

/// By its exact name, or else ignoring case.
const SchemaField* find_field(const std::vector<SchemaField>& fields, std::string_view name) {
  for (const bool exact : {true, false}) {
    const auto matches = [&](const SchemaField& each) {
      return exact ? each.field->name() == name : io::same_column(each.field->name(), name);
    };
    const auto count = std::ranges::count_if(fields, matches);
    if (count == 1) return &*std::ranges::find_if(fields, matches);
    if (count > 1) throw FatalError(fmt::format("{} columns are named \"{}\"", count, name));
  }
  return nullptr;
}

std::string list_names(const std::vector<SchemaField>& fields) {
  std::vector<std::string_view> names;
  for (const SchemaField& each : fields) names.push_back(each.field->name());
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Spark used the Julian calendar before 3.0, and for INT96 before 3.1. It marks the files for
/// which it still does.
JulianTimes find_julian_times(const pq::FileMetaData& metadata) {
  const auto& pairs = metadata.key_value_metadata();
  if (!pairs) return {};
  const std::string version = pairs->Get("org.apache.spark.version").ValueOr("");
  const bool before_3 = version.starts_with("1.") || version.starts_with("2.");
  return {
      before_3 || pairs->Contains("org.apache.spark.legacyDateTime"),
      before_3 || version.starts_with("3.0.") || pairs->Contains("org.apache.spark.legacyINT96")};
}

StoredType type_of_partition(const io::Value& value) {
  switch (io::kind_of(value)) {
    case io::ValueKind::null:
      return {};
    case io::ValueKind::boolean:
      return {{Shape::Kind::boolean}};
    case io::ValueKind::integer:
      return {{Shape::Kind::integer}};
    case io::ValueKind::decimal:
      return {{.kind = Shape::Kind::decimal,
               .precision = 38,
               .scale = static_cast<std::uint8_t>(std::get<io::Decimal>(value).scale)}};
    case io::ValueKind::real:
      return {{Shape::Kind::real}};
    case io::ValueKind::date:
      return {{Shape::Kind::date}};
    case io::ValueKind::timestamp:
      return {{.kind = Shape::Kind::timestamp, .ticks_per_second = 1'000'000}};
    default:
      return {{Shape::Kind::text}};
  }
}

io::ByteRange range_of_chunk(const pq::ColumnChunkMetaData& chunk) {
  std::int64_t begin = chunk.data_page_offset();
  if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0) {
    begin = std::min(begin, chunk.dictionary_page_offset());
  }
  const auto start = static_cast<std::uint64_t>(begin);
  return {start, start + chunk.total_compressed_size()};
}

template <class Type>
void convert_range(const pq::Statistics& statistics, const Conversion& conversion, void* out) {
  const auto& typed = static_cast<const pq::TypedStatistics<Type>&>(statistics);
  const typename Type::c_type ends[] = {typed.min(), typed.max()};
  conversion.convert(ends, 2, out);
}

}  // namespace

FileReader::FileReader(std::shared_ptr<InputFile> input, const std::string& path,
                       std::span<const io::PartitionColumn> partitions, bool merge_schema)
    : input_(std::move(input)),
      partitions_(partitions),
      partition_values_(io::partition_values(path, partitions)),
      merge_schema_(merge_schema) {
  // Arrow's own allocators keep memory, and may start threads.
  pq::ReaderProperties properties(::arrow::system_memory_pool());
  properties.enable_buffered_stream();
  properties.set_buffer_size(32 * KiB);
  properties.set_page_checksum_verification(true);
  reader_ = pq::ParquetFileReader::Open(input_, properties);
  metadata_ = reader_->metadata();
  julian_ = find_julian_times(*metadata_);
  PARQUET_THROW_NOT_OK(pq::arrow::SchemaManifest::Make(metadata_->schema(), nullptr,
                                                       pq::ArrowReaderProperties(), &manifest_));
}

const io::Value* FileReader::find_partition(std::string_view name) const {
  for (std::size_t index = 0; index < partitions_.size(); ++index) {
    if (io::same_column(partitions_[index].name, name)) return &partition_values_[index];
  }
  return nullptr;
}

/// Takes a dot for a step into a struct, unless a column has the whole name.
const SchemaField* FileReader::find_path(const std::vector<Field>& fields, std::string_view name,
                                         Levels& levels) const {
  if (const Field* whole = find_field(fields, name)) return whole;
  const std::size_t dot = name.find('.');
  const Field* outer = dot == name.npos ? nullptr : find_field(fields, name.substr(0, dot));
  if (outer == nullptr || !is_struct(*outer)) return nullptr;
  levels.defined += outer->field->nullable() ? 1 : 0;
  return find_path(outer->children, name.substr(dot + 1), levels);
}

Shape::Type FileReader::natural_type(const std::string& column) const {
  if (const io::Value* value = find_partition(column)) return type_of_partition(*value).type;
  Levels levels;
  const Field* field = find_path(manifest_.schema_fields, column, levels);
  if (field == nullptr || !field->is_leaf()) return {};
  const pq::ColumnDescriptor& leaf = *metadata_->schema()->Column(field->column_index);
  return leaf.logical_type()->is_null() ? Shape::Type{} : StoredType::of(leaf, julian_).type;
}

ColumnBuilder FileReader::select(Shape& shape) {
  if (shape.name.empty()) {
    ColumnBuilder flattened;
    for (Shape& part : shape.parts) flattened.parts.push_back(select(part));
    return flattened;
  }
  if (const io::Value* value = find_partition(shape.name)) return select_partition(shape, *value);
  Levels levels;
  const Field* field = find_path(manifest_.schema_fields, shape.name, levels);
  if (field == nullptr) return select_missing(shape.name, manifest_.schema_fields);
  return select_field(shape, *field, levels, shape.name);
}

ColumnBuilder FileReader::select_partition(const Shape& shape, const io::Value& value) {
  ColumnBuilder builder{.is_missing = io::kind_of(value) == io::ValueKind::null,
                        .name = shape.name,
                        .folder_value = &value};
  if (builder.is_missing || shape.type.kind == Shape::Kind::unread) return builder;
  const Conversion conversion(type_of_partition(value), shape.type, shape.name);
  const std::size_t width = conversion.width();
  builder.constants.resize(batch_rows * width);
  conversion.convert(value, builder.constants.data());
  for (std::size_t row = 1; row < batch_rows; ++row) {
    std::memcpy(&builder.constants[row * width], builder.constants.data(), width);
  }
  return builder;
}

ColumnBuilder FileReader::select_missing(const std::string& name,
                                         const std::vector<Field>& fields) {
  if (!merge_schema_) {
    throw FatalError(fmt::format(
        "it has no column \"{}\", but {}; `merge_schema` reads null where only some files have one",
        name, list_names(fields)));
  }
  missing_.push_back(name);
  return {.is_missing = true, .name = name};
}

ColumnBuilder FileReader::select_field(Shape& shape, const Field& field, Levels levels,
                                       const std::string& name) {
  const Levels outer = levels;
  levels.defined += field.field->nullable() ? 1 : 0;
  ColumnBuilder builder{.slot_level = levels.slot,
                        .defined_level = levels.defined,
                        .depth = levels.depth,
                        .name = name};
  const Shape::Kind kind = shape.type.kind;
  const pq::ColumnDescriptor* leaf =
      field.is_leaf() ? metadata_->schema()->Column(field.column_index) : nullptr;
  // pandas writes a column of nothing but nulls without a type.
  if (kind == Shape::Kind::unread || (leaf != nullptr && leaf->logical_type()->is_null())) {
    builder.leaf = &add_leaf(field, outer, std::nullopt);
    builder.is_missing = kind != Shape::Kind::unread;
    return builder;
  }
  if (leaf != nullptr) {
    builder.leaf =
        &add_leaf(field, outer, Conversion(StoredType::of(*leaf, julian_), shape.type, name));
    return builder;
  }

  const bool is_map = field.field->type()->id() == ::arrow::Type::MAP;
  builder.is_list = !is_struct(field);
  const bool wants_list = kind == Shape::Kind::list || kind == Shape::Kind::map;
  if (builder.is_list ? !wants_list : kind != Shape::Kind::fields) {
    throw FatalError(fmt::format("column \"{}\" holds a {}, but its field is {}", name,
                                 is_map            ? "map"
                                 : builder.is_list ? "list"
                                                   : "struct",
                                 describe(shape.type)));
  }
  const std::size_t first_leaf = leaves_.size();
  if (builder.is_list) {
    const Levels inner{levels.defined + 1, levels.defined + 1, levels.depth + 1};
    Shape& element = shape.parts[0];
    if (is_map && element.type.kind == Shape::Kind::fields && element.parts.size() == 2) {
      // Writers name a map's key and value as they like.
      Shape pair = element;
      for (const int side : {0, 1})
        pair.parts[side].name = field.children[0].children.at(side).field->name();
      builder.parts.push_back(select_field(pair, field.children[0], inner, name));
      for (const int side : {0, 1}) element.parts[side].parts = std::move(pair.parts[side].parts);
    } else {
      builder.parts.push_back(select_field(element, field.children.at(0), inner, name));
    }
  } else {
    select_parts(shape, field, levels, builder);
  }
  // If all its wanted fields are missing, another still tells where it is null.
  if (leaves_.size() == first_leaf) add_leaf(field, outer, std::nullopt);
  builder.leaf = &leaves_[first_leaf];
  return builder;
}

void FileReader::select_parts(Shape& shape, const Field& field, Levels levels,
                              ColumnBuilder& builder) {
  if (shape.parts[0].name.empty()) {
    if (shape.parts.size() != field.children.size()) {
      throw FatalError(
          fmt::format("column \"{}\" has the fields {}, but its struct has {}; pick them as in "
                      "\"column{{{}}}\"",
                      builder.name, list_names(field.children), shape.parts.size(),
                      field.children.empty() ? "" : field.children[0].field->name()));
    }
    for (std::size_t index = 0; index < shape.parts.size(); ++index) {
      shape.parts[index].name = field.children[index].field->name();
    }
  }
  for (Shape& part : shape.parts) {
    const std::string name = fmt::format("{}.{}", builder.name, part.name);
    const Field* child = find_field(field.children, part.name);
    builder.parts.push_back(child == nullptr ? select_missing(name, field.children)
                                             : select_field(part, *child, levels, name));
  }
}

/// Reads the first leaf of `field`, whose parent has these `levels`.
const Leaf& FileReader::add_leaf(const Field& field, Levels levels,
                                 std::optional<Conversion> conversion) {
  levels.defined += field.field->nullable() ? 1 : 0;
  if (!field.is_leaf()) {
    if (!is_struct(field)) levels = {levels.defined + 1, levels.defined + 1, levels.depth + 1};
    return add_leaf(field.children.at(0), levels, std::move(conversion));
  }
  const pq::ColumnDescriptor& column = *metadata_->schema()->Column(field.column_index);
  if (levels.defined != column.max_definition_level() ||
      levels.depth != column.max_repetition_level()) {
    throw FatalError(fmt::format("column \"{}\" is nested in a way that Relight cannot follow",
                                 column.path()->ToDotString()));
  }
  return leaves_.emplace_back(column, field.column_index, levels.slot, std::move(conversion));
}

FileReader::Statistics FileReader::statistics(const ColumnBuilder& column, const Shape::Type& type,
                                              int row_group) const {
  Statistics found;
  if (column.is_missing) return {.may_have_values = false};
  if (column.folder_value != nullptr) {
    found = {.has_range = !column.constants.empty(), .may_have_nulls = false};
    if (found.has_range) std::memcpy(found.values, column.constants.data(), sizeof found.values);
    return found;
  }
  // A leaf's statistics say nothing of a struct or a list around it.
  if (type.kind == Shape::Kind::unread) return found;
  const auto group = metadata_->RowGroup(row_group);
  const auto chunk = group->ColumnChunk(column.leaf->index());
  const std::shared_ptr<pq::Statistics> stored = chunk->statistics();
  if (!stored) return found;
  if (stored->HasNullCount()) {
    found.may_have_nulls = stored->null_count() != 0;
    found.may_have_values = stored->null_count() != group->num_rows();
  }
  if (!stored->HasMinMax() || stored->physical_type() == pq::Type::INT96) return found;
  const Conversion conversion(StoredType::of(*stored->descr(), julian_), type, column.name);
  visit_physical_type(stored->physical_type(), [&]<class Type>(Type) {
    convert_range<Type>(*stored, conversion, found.values);
  });
  found.has_range = true;
  found.owner = stored;
  return found;
}

io::ByteRange FileReader::range_of(int row_group) const {
  const auto group = metadata_->RowGroup(row_group);
  if (group->num_columns() == 0) return {};
  return {range_of_chunk(*group->ColumnChunk(0)).begin,
          range_of_chunk(*group->ColumnChunk(group->num_columns() - 1)).end};
}

void FileReader::will_read(int row_group) {
  const auto group = metadata_->RowGroup(row_group);
  std::vector<io::ByteRange> chunks;
  for (const Leaf& leaf : leaves_)
    chunks.push_back(range_of_chunk(*group->ColumnChunk(leaf.index())));
  input_->plan(chunks);
}

void FileReader::start(int row_group) {
  const auto group = reader_->RowGroup(row_group);
  if (group->metadata()->num_rows() < 0)
    throw pq::ParquetException("a row group has a negative size");
  rows_left_ = group->metadata()->num_rows();
  for (Leaf& leaf : leaves_) {
    busy_leaf_ = &leaf;
    leaf.start(group->GetColumnPageReader(leaf.index()));
  }
  busy_leaf_ = nullptr;
}

std::size_t FileReader::next_batch() {
  std::size_t rows = std::min<std::uint64_t>(rows_left_, batch_rows);
  if (rows == 0) return 0;
  for (Leaf& leaf : leaves_) {
    busy_leaf_ = &leaf;
    rows = std::min(rows, leaf.ready_rows());
  }
  busy_leaf_ = nullptr;
  for (Leaf& leaf : leaves_) leaf.take(rows);
  rows_left_ -= rows;
  return rows;
}

}  // namespace relight::parquet
