#pragma once

#include "relight/api/sources.hpp"

namespace relight::detail {

std::vector<io::FileInfo> list_files(const Paths& paths);
std::vector<io::Split> plan_files(Application& application, Call call,
                                  std::span<const io::FileInfo> files, std::int64_t min_partitions,
                                  bool cut_files = true);

/// A node whose `run` starts with take_split(), and then finds `args`.
template <class... Args>
LineagePtr define_input(const ApplicationPtr& application, Call call,
                        const std::vector<io::Split>& splits, Step::Thunk run,
                        const Args&... args) {
  return source(application, call, std::ssize(splits))
      .finish(make_code(run, io::encode_splits(splits), args...));
}

/// The step's own.
io::Split take_split(Step& step, engine::Reader& values);

/// What scan_table() finds after the split. The rest of the values are for `open`.
struct TableFormat {
  std::unique_ptr<io::RowReader> (*open)(const Step& step, io::Split split, bool skip_bad,
                                         engine::Reader& values);
  CellRules rules;
  /// Which cells of a row make the record, and in which order. Empty for all.
  std::vector<std::uint32_t> picked;
  /// Of the record's cells, for errors.
  std::vector<std::string> names;
};

}  // namespace relight::detail
