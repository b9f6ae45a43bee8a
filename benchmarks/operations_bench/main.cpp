// Times every operation of the C++ API. See ../README.md.

#include <fmt/core.h>

#include "bench.hpp"

int main(int argc, char** argv) {
  const auto records = argc > 1 ? relight::parse<bench::Number>(argv[1]) : 0;
  if (records < 1000 || records % 1000 != 0) {
    fmt::print(stderr,
               "Usage: relight-bench-operations RECORDS [OPERATION[/KEYS[/uniform|skewed]]]...\n"
               "RECORDS is a multiple of 1000. The rest are globs.\n");
    return 2;
  }
  bench::Bench bench(records, {argv + 2, argv + argc});
  time_unkeyed(bench);
  time_files(bench);
  time_transfers(bench);
  time_keyed(bench);
}
