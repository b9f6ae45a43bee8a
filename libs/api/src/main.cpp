#include <cstdio>

#include "relight/core/error.hpp"
#include "runner.hpp"

// The linker's --wrap=main sends the C runtime's call of main here.
extern "C" int __real_main(int argc, char** argv, char** environment);

extern "C" int __wrap_main(int argc, char** argv, char** environment) {
  if (relight::worker::is_worker_process()) return relight::detail::serve_tasks();
  relight::detail::main_is_wrapped = true;
  try {
    return __real_main(argc, argv, environment);
  } catch (const relight::Error& error) {
    std::fprintf(stderr, "relight: %s\n", error.what());
    return 1;
  }
}
