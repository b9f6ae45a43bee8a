#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "web/shown_stage.hpp"

/// What the measures mean, in words. The page and the command show the same ones.
namespace relight::planner::web {

struct Finding {
  /// docs/web-api.md lists them.
  const char* kind;
  std::string text;
};

/// What has slowed the stage, or slows it now.
std::vector<Finding> findings_of(const ShownStage& stage);

/// The line of an error that names its cause. Of a Python traceback, that is the type and the first
/// line of the message of the exception that was raised last.
std::string cause_of(std::string_view error);

}  // namespace relight::planner::web
