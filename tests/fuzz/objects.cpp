// An object file that is edited in any way, and cut anywhere, gives its chunks or an error.

#include <cstdlib>
#include <filesystem>

#include <fuzzer/FuzzedDataProvider.h>

#include "memory_file.hpp"
#include "relight/core/error.hpp"
#include "relight/io/output.hpp"
#include "relight/io/readers.hpp"

namespace {

using namespace relight;

std::string encode(const std::vector<std::string>& chunks) {
  static const io::OutputJob job(
      (std::filesystem::temp_directory_path() / to_hex(random_id())).string(), {});
  io::ObjectWriter writer(job.ticket(), 1, "kind");
  for (const std::string& chunk : chunks) writer.write(chunk);
  return io::read_bytes(job.ticket().substr(1) + "/" + writer.finish());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  const auto pieces = input.ConsumeIntegralInRange(1U, 9U);
  std::vector<std::string> chunks(input.ConsumeIntegralInRange(0, 4));
  for (std::string& chunk : chunks) chunk = input.ConsumeRandomLengthString() + ".";
  const std::string good = encode(chunks);
  std::string bytes = good;
  while (input.remaining_bytes() > 0) {
    const auto at = input.ConsumeIntegralInRange<std::size_t>(0, bytes.size());
    const auto count = input.ConsumeIntegral<std::uint8_t>();
    bytes.replace(at, count,
                  input.ConsumeBool() ? good.substr(0, count) : input.ConsumeRandomLengthString());
  }

  const MemoryFile file(bytes);
  std::vector<std::string> found;
  try {
    for (const auto& split :
         io::plan_splits(std::vector{file.info()}, {.min_partitions = pieces})) {
      const auto reader = io::read_object_chunks(split, "kind");
      for (auto batch = reader->next(); !batch.empty(); batch = reader->next()) {
        found.insert(found.end(), batch.begin(), batch.end());
      }
    }
    RELIGHT_CHECK(found == chunks);
  } catch (const FatalError&) {
    RELIGHT_CHECK(bytes != good);
  }
  return 0;
}
