#pragma once

#include <string_view>

#include <fmt/core.h>

/// Lines on standard error. Safe to call from any thread.
namespace relight::log {

enum class Level { debug, info, warn, error, off };

/// Until this is called, only warnings and errors are written, as text. `level` is a Level's name
/// and `format` is "text" or "json"; anything else throws.
void configure(std::string_view service, std::string_view level, std::string_view format);

bool enabled(Level level);
void write(Level level, fmt::string_view format, fmt::format_args arguments);

template <Level level>
struct Writer {
  template <class... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... arguments) const {
    if (enabled(level)) write(level, format, fmt::make_format_args(arguments...));
  }
};

inline constexpr Writer<Level::debug> debug;
inline constexpr Writer<Level::info> info;
inline constexpr Writer<Level::warn> warn;
inline constexpr Writer<Level::error> error;

}  // namespace relight::log
