#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace relight {

/// Anything that goes wrong outside Relight's own logic. The text names the cause and the place.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A failure that another attempt would repeat, such as a malformed record or an exceeded limit.
/// Thrown in a task, it fails the job without retries.
class FatalError : public Error {
 public:
  using Error::Error;
};

/// A job that failed or was cancelled.
class JobError : public Error {
 public:
  using Error::Error;
};

/// Throws an Error that reads "`what`: the text of errno".
[[noreturn]] void throw_errno(std::string_view what);

[[noreturn]] void check_failed(const char* condition, const char* file, int line);

}  // namespace relight

/// States an invariant of Relight's own. It stays on in every build, and aborts when broken.
#define RELIGHT_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::relight::check_failed(#condition, __FILE__, __LINE__))
