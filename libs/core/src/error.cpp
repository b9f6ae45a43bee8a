#include "relight/core/error.hpp"

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "relight/core/log.hpp"

namespace relight {

void throw_errno(std::string_view what) {
  const std::string cause = std::generic_category().message(errno);
  throw Error(fmt::format("{}: {}", what, cause));
}

void check_failed(const char* condition, const char* file, int line) {
  log::error("broken invariant at {}:{}: {}", file, line, condition);
  std::abort();
}

}  // namespace relight
