#include <numeric>
#include <set>

#include <fmt/core.h>
#include <parquet/exception.h>

#include "relight/api/file_input.hpp"
#include "relight/api/parquet.hpp"
#include "row_filter.hpp"

namespace relight::parquet {
namespace {

/// What the driver tells the tasks.
struct Scan {
  Shape record;
  io::Filter where;
  std::vector<io::PartitionColumn> partitions;
  bool merge_schema = false;
};

/// A file with the columns of a Scan selected. Its errors name the file.
class OpenFile {
 public:
  OpenFile(const io::FileInfo& file, Scan& scan)
      : input_(std::make_shared<InputFile>(file)), path_(file.path) {
    guard([&] {
      reader_.emplace(input_, path_, scan.partitions, scan.merge_schema);
      record_ = reader_->select(scan.record);
      filter_.emplace(scan.where, *reader_);
    });
  }

  const std::vector<std::string>& missing() const { return reader_->missing(); }

  /// Reads the row groups whose middle is in `piece`.
  void read(const io::Piece& piece, detail::ColumnSink sink) {
    std::vector<int> groups;
    guard([&] { groups = choose_row_groups(piece); });
    std::vector<std::uint32_t> all(batch_rows);
    std::iota(all.begin(), all.end(), 0);
    std::vector<std::uint32_t> kept;
    for (const int group : groups) {
      bool keeps_all = false;
      guard([&] {
        keeps_all = filter_->keeps_all_rows(group);
        reader_->start(group);
      });
      while (true) {
        std::size_t rows = 0;
        Column batch;
        guard([&] {
          if ((rows = reader_->next_batch()) == 0) return;
          if (!keeps_all) kept = filter_->kept_rows(rows);
          batch = record_.build(rows);
        });
        if (rows == 0) break;
        try {
          sink(batch, keeps_all ? std::span(all).first(rows) : kept);
        } catch (const detail::BadValue& bad) {
          throw FatalError(fmt::format("{}: column \"{}\" {}", path_, bad.column, bad.problem));
        }
      }
    }
  }

 private:
  std::vector<int> choose_row_groups(const io::Piece& piece) {
    std::vector<int> groups;
    for (int group = 0; group < reader_->metadata().num_row_groups(); ++group) {
      const io::ByteRange range = reader_->range_of(group);
      const std::uint64_t middle =
          std::min(std::midpoint(range.begin, range.end), piece.file.size - 1);
      if (middle < piece.begin || middle >= piece.end) continue;
      if (reader_->metadata().RowGroup(group)->num_rows() == 0) continue;
      if (!filter_->may_keep_rows(group)) continue;
      reader_->will_read(group);
      groups.push_back(group);
    }
    return groups;
  }

  template <class Work>
  void guard(const Work& work) {
    try {
      work();
    } catch (const FatalError& error) {
      if (std::string_view(error.what()).starts_with(path_)) throw;
      throw FatalError(fmt::format("{}: {}", path_, error.what()));
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      input_->rethrow_failure();
      const Leaf* leaf = reader_ ? reader_->busy_leaf() : nullptr;
      std::string cause = error.what();
      std::ranges::replace(cause, '\n', ' ');
      throw io::CorruptFile(
          leaf == nullptr
              ? fmt::format("cannot read {} as Parquet: {}", path_, cause)
              : fmt::format("{}: cannot read column \"{}\": {}", path_, leaf->name(), cause));
    }
  }

  std::shared_ptr<InputFile> input_;
  const std::string& path_;
  std::optional<FileReader> reader_;
  ColumnBuilder record_;
  std::optional<RowFilter> filter_;
};

/// A partition column that is read into a field has that field's kind, so "007" can stay text.
void match_partition_kinds(Shape& record, std::vector<io::PartitionColumn>& partitions) {
  using enum io::ValueKind;
  // In the order of Shape::Kind. An unsigned integer may be too large for `integer`.
  constexpr io::ValueKind kinds[] = {boolean, decimal, real, decimal, date, timestamp, text};
  for (const Shape* column : columns_of(record)) {
    const auto index = static_cast<std::size_t>(column->type.kind);
    for (io::PartitionColumn& partition : partitions) {
      if (index < std::size(kinds) && io::same_column(partition.name, column->name)) {
        partition.kind = kinds[index];
      }
    }
  }
}

/// Fails early if the first file does not fit, and names the fields that the user has not. With
/// `merge_schema` it goes on until each column was in some file.
void check_schema(std::span<const io::FileInfo> files, Scan& scan, detail::Call call) {
  std::optional<std::set<std::string>> missing;
  for (const io::FileInfo& file : files) {
    std::set<std::string> here;
    try {
      const OpenFile open(file, scan);
      here.insert(open.missing().begin(), open.missing().end());
    } catch (const Error&) {
      io::skip_or_rethrow(file);
      continue;
    }
    if (missing)
      std::erase_if(here, [&](const std::string& name) { return !missing->contains(name); });
    if (here.empty()) return;
    missing = std::move(here);
  }
  if (!missing) return;
  throw Error(
      fmt::format("{}: no file has a column \"{}\"", detail::describe(call), *missing->begin()));
}

}  // namespace
}  // namespace relight::parquet

namespace relight::detail {

LineagePtr parquet_source(const ApplicationPtr& application, Call call, const Paths& paths,
                          const std::vector<std::string>& columns, const ParquetOptions& options,
                          Shape record, Step::Thunk run) {
  parquet::name_columns(record, columns, call);
  io::TableFiles table = io::list_table(paths.items(), {options.base_path, options.name_pattern});
  io::set_skip_rules(table.files, skip_rules(*application));
  parquet::match_partition_kinds(record, table.columns);
  parquet::Scan scan{std::move(record), options.where.filter, table.columns, options.merge_schema};

  const std::vector<io::FileInfo> all = table.files;
  io::prune_partitions(table, scan.where);
  parquet::check_schema(options.merge_schema || table.files.empty() ? all : table.files, scan,
                        call);
  return define_input(application, call,
                      plan_files(*application, call, table.files, options.min_partitions), run,
                      scan);
}

void scan_parquet(Step& step, engine::Reader& values, ColumnSink sink) {
  io::Split split = take_split(step, values);
  io::read_ahead(split, io::FirstBytes::footer);
  auto scan = engine::decode<parquet::Scan>(values);
  for (const io::Piece& piece : split) {
    try {
      parquet::OpenFile(piece.file, scan).read(piece, sink);
    } catch (const Error&) {
      io::skip_or_rethrow(piece.file);
    }
  }
}

}  // namespace relight::detail
