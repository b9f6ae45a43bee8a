// Any bytes give the same rows, or the same kind of error, whether or not the file is cut.

#include <fuzzer/FuzzedDataProvider.h>

#include "memory_file.hpp"
#include "relight/core/error.hpp"
#include "relight/core/log.hpp"
#include "relight/io/tables.hpp"

namespace {

using namespace relight;

struct Reading {
  std::vector<std::string> cells;
  std::uint64_t skipped = 0;

  bool operator==(const Reading&) const = default;
};

std::optional<Reading> read(const std::vector<io::Split>& splits, const io::CsvLayout& layout,
                            bool skip_bad) try {
  std::vector<std::string> surveys;
  surveys.reserve(splits.size());
  for (const auto& split : splits)
    surveys.push_back(io::survey_csv(split, layout.dialect.delimiter));
  const std::string starts = io::chain_csv_surveys(surveys);
  Reading reading;
  for (std::size_t index = 0; index < splits.size(); ++index) {
    const auto reader = io::read_csv(splits[index], layout, starts[index], skip_bad);
    for (auto rows = reader->next(); !rows.empty(); rows = reader->next()) {
      for (const io::Row row : rows) {
        RELIGHT_CHECK(row.size() == layout.width);
        reading.cells.insert(reading.cells.end(), row.begin(), row.end());
      }
    }
    reading.skipped += reader->skipped();
  }
  return reading;
} catch (const FatalError&) {
  return std::nullopt;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  log::configure("fuzz", "off", "text");
  FuzzedDataProvider input(data, size);
  const io::CsvDialect dialect{.delimiter = input.PickValueInArray({'\0', ',', ';'}),
                               .header = input.ConsumeBool(),
                               .skip_rows = input.ConsumeIntegralInRange(0U, 2U),
                               .keep_empty_rows = input.ConsumeBool()};
  const bool skip_bad = input.ConsumeBool();
  const auto pieces = input.ConsumeIntegralInRange(2U, 9U);
  const MemoryFile file(input.ConsumeRemainingBytesAsString());
  const std::vector files{file.info()};
  io::CsvLayout layout;
  try {
    layout = io::detect_csv_layout(files, dialect);
  } catch (const Error&) {
    return 0;
  }
  RELIGHT_CHECK(read(io::plan_splits(files, {}), layout, skip_bad) ==
                read(io::plan_splits(files, {.min_partitions = pieces}), layout, skip_bad));
  return 0;
}
