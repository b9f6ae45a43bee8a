#include "relight/api/file_input.hpp"

#include <fmt/core.h>

#include "application.hpp"
#include "relight/core/partition_limit.hpp"

relight::Paths::Paths(std::initializer_list<std::string> items) : items_(items) {}

namespace relight::detail {
namespace {

/// A sink may change its batch, so it gets a copy of the views.
void send_views(io::RecordReader& reader, const void* sink) {
  std::vector<std::string_view> batch;
  for (auto records = reader.next(); !records.empty(); records = reader.next()) {
    batch.assign(records.begin(), records.end());
    (*static_cast<const Sink<std::string_view>*>(sink))(batch);
  }
}

void run_lines(Step& step, engine::Reader& values, const void* sink) {
  io::Split split = take_split(step, values);
  send_views(*io::read_delimited(std::move(split), engine::decode<std::string>(values)), sink);
}

void run_fixed_records(Step& step, engine::Reader& values, const void* sink) {
  io::Split split = take_split(step, values);
  send_views(*io::read_fixed_records(std::move(split), engine::decode<std::int64_t>(values)), sink);
}

void run_whole_files(Step& step, engine::Reader& values, const void* sink) {
  io::Split split = take_split(step, values);
  const auto open = engine::decode<bool>(values) ? io::read_whole_files : io::read_stored_files;
  const auto reader = open(std::move(split));
  for (auto content = reader->next(); !content.empty(); content = reader->next()) {
    send_one(*static_cast<const Sink<NamedContent>*>(sink), {reader->file().path, content[0]});
  }
}

}  // namespace

io::SkipRules skip_rules(const Application& application) {
  const Settings& settings = application.session().settings();
  return {settings.ignore_missing_files, settings.ignore_corrupt_files};
}

std::vector<io::FileInfo> list_files(const Application& application, const Paths& paths) {
  std::vector<io::FileInfo> files = io::list_inputs(paths.items());
  io::set_skip_rules(files, skip_rules(application));
  return files;
}

std::vector<io::Split> plan_files(Application& application, Call call,
                                  std::span<const io::FileInfo> files, std::int64_t min_partitions,
                                  bool cut_files) {
  check_partition_limit(min_partitions, describe(call));
  return io::plan_splits(files, {application.session().default_parallelism(),
                                 static_cast<Partition>(min_partitions), cut_files});
}

io::Split take_split(Step& step, engine::Reader& values) {
  io::Split split = io::decode_split(engine::decode<std::string_view>(values), step.partition);
  step.task.input_bytes += io::split_bytes(split);
  return split;
}

Dataset<std::string_view> text_source(const ApplicationPtr& application, Call call,
                                      const Paths& paths, const TextOptions& options) {
  const auto splits =
      plan_files(*application, call, list_files(*application, paths), options.min_partitions);
  return Dataset<std::string_view>(
      define_input(application, call, splits, &run_lines, options.delimiter));
}

Dataset<NamedContent> whole_file_source(const ApplicationPtr& application, Call call,
                                        const Paths& paths, std::int64_t min_partitions,
                                        bool decompressed) {
  const auto splits =
      plan_files(*application, call, list_files(*application, paths), min_partitions, false);
  return Dataset<NamedContent>(
      define_input(application, call, splits, &run_whole_files, decompressed));
}

Dataset<std::string_view> record_source(const ApplicationPtr& application, Call call,
                                        const Paths& paths, std::int64_t record_bytes,
                                        std::int64_t min_partitions) {
  if (record_bytes < 1) throw Error(describe(call) + " needs records of at least one byte");
  const auto splits =
      plan_files(*application, call, list_files(*application, paths), min_partitions);
  return Dataset<std::string_view>(
      define_input(application, call, splits, &run_fixed_records, record_bytes));
}

LineagePtr object_source(const ApplicationPtr& application, Call call, const Paths& paths,
                         std::int64_t min_partitions, Step::Thunk run, const std::string& kind) {
  const auto splits =
      plan_files(*application, call, list_files(*application, paths), min_partitions);
  return define_input(application, call, splits, run, kind);
}

void scan_objects(Step& step, engine::Reader& values,
                  engine::FunctionRef<void(std::string_view)> consume) {
  io::Split split = take_split(step, values);
  const auto reader = io::read_object_chunks(std::move(split), engine::decode<std::string>(values));
  for (auto chunks = reader->next(); !chunks.empty(); chunks = reader->next()) {
    if (!reader->starts_run()) {
      consume(chunks[0]);
      continue;
    }
    // See write_object_chunk().
    auto missing = engine::from_bytes<std::uint64_t>(chunks[0]);
    engine::Buffer whole;
    for (char* to = whole.extend_record(missing); missing > 0; missing -= chunks[0].size()) {
      chunks = reader->next();
      if (chunks.empty() || chunks[0].size() > missing) engine::throw_damaged_record();
      to = engine::copy_bytes(to, chunks[0]);
    }
    consume(whole.view());
  }
}

}  // namespace relight::detail
