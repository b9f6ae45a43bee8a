#include "relight/engine/entry.hpp"

#include <algorithm>

#include "entry_batch.hpp"
#include "relight/core/error.hpp"
#include "relight/core/limits.hpp"

namespace relight::engine {

void throw_damaged_record() {
  throw FatalError("a record is damaged, or was written as another type");
}

void check_record_size(std::size_t bytes) {
  if (bytes <= limits::record_bytes) return;
  throw FatalError("a record of " + format_bytes(bytes) + " is past the limit of " +
                   format_bytes(limits::record_bytes));
}

void read_entries(worker::Input& input, Layout layout, EntrySink sink) {
  EntryBatch batch(sink);
  for (std::string_view chunk = input.next(); !chunk.empty(); chunk = input.next()) {
    for (Reader reader(chunk); !reader.empty();) batch.add(reader.entry(layout));
  }
  batch.flush();
}

std::size_t memory_share(const worker::Task& task) {
  // The upper bound lets tables use 32-bit ids and offsets.
  return std::min(task.memory_budget() * 2 / 5, 2 * GiB);
}

}  // namespace relight::engine
