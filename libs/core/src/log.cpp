#include "relight/core/log.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <string>

#include <nlohmann/json.hpp>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "relight/core/error.hpp"

namespace relight::log {
namespace {

constexpr std::array<std::string_view, 5> level_names{"debug", "info", "warn", "error", "off"};
constexpr std::array spdlog_levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                   spdlog::level::err};

std::atomic<Level> threshold{Level::warn};
std::atomic<bool> as_json{false};

spdlog::logger& logger() {
  // Never destroyed, so that threads may log while the process exits.
  static auto* const instance = [] {
    auto* made = new spdlog::logger("relight", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_level(spdlog::level::debug);
    made->set_pattern("relight: %v");
    return made;
  }();
  return *instance;
}

/// One quoted line of printable text, whatever bytes a user put into the message.
std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

void configure(std::string_view service, std::string_view level, std::string_view format) {
  const auto* const found = std::ranges::find(level_names, level);
  if (found == level_names.end()) {
    throw Error(fmt::format("log level '{}' is not debug, info, warn, error or off", level));
  }
  if (format != "text" && format != "json") {
    throw Error(fmt::format("log format '{}' is not text or json", format));
  }
  threshold = static_cast<Level>(found - level_names.begin());
  as_json = format == "json";
  const std::string time = "%Y-%m-%dT%H:%M:%S.%fZ";
  logger().set_pattern(
      as_json ? fmt::format(R"({{"time":"{}","level":"%l","service":"{}","message":%v}})", time,
                            service)
              : fmt::format("{} %l {}: %v", time, service),
      spdlog::pattern_time_type::utc);
}

bool enabled(Level level) { return level >= threshold.load(std::memory_order_relaxed); }

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  const std::string text = fmt::vformat(format, arguments);
  logger().log(spdlog_levels.at(static_cast<std::size_t>(level)),
               as_json ? json_string(text) : text);
}

}  // namespace relight::log
