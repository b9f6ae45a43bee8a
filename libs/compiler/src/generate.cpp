#include <cstring>
#include <system_error>

#include <sys/mman.h>

#include "emitter.hpp"

namespace relight::compiler {
namespace {

/// A copy that can be run and not written. It is never unmapped.
char* install(const Code& code) {
  void* const memory =
      mmap(nullptr, code.getSize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || mprotect(std::memcpy(memory, code.getCode(), code.getSize()),
                                       code.getSize(), PROT_READ | PROT_EXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "no memory for machine code");
  }
  return static_cast<char*>(memory);
}

void generate(std::span<Function> functions, const Runtime& runtime) {
  constexpr std::size_t function_alignment = 32;
  Code code(Xbyak::DEFAULT_MAX_CODE_SIZE, Xbyak::AutoGrow);
  code.setDefaultJmpNEAR(true);
  std::vector<std::size_t> starts;
  for (Function& function : functions) {
    code.nop(-code.getSize() % function_alignment);
    starts.push_back(code.getSize());
    emit(function, runtime, code);
  }
  code.ready(Xbyak::CodeArray::PROTECT_RW);
  char* const installed = install(code);
  for (std::size_t i = 0; i < functions.size(); ++i)
    functions[i].entry = reinterpret_cast<Entry>(installed + starts[i]);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void relight_generate(std::span<Function> functions,
                                                                const Runtime& runtime,
                                                                std::string& error) {
  try {
    generate(functions, runtime);
  } catch (const std::exception& failure) {
    error = failure.what();
  }
}

}  // namespace relight::compiler
