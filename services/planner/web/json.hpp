#pragma once

#include <nlohmann/json.hpp>

#include "web/shown_stage.hpp"

namespace relight::planner::web {

using Json = nlohmann::ordered_json;

inline Json time_json(std::uint64_t micros) { return micros == 0 ? Json{} : Json(micros); }

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

/// As a job lists it.
Json stage_json(const ShownStage& stage);
/// At its own path.
Json stage_detail_json(const ShownStage& stage);
/// With the stack that was last taken of it.
Json stack_json(const RunningTask& task, std::uint64_t now_us);

}  // namespace relight::planner::web
