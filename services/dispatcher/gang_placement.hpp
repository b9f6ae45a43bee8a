#pragma once

#include "dispatcher/stage.hpp"

namespace relight::dispatcher {

enum class GangAnswer : std::uint8_t {
  launched,
  lacks_room,
  /// It holds room, or its application has too many cores in use. The application's other stages
  /// must leave it the cores that it needs.
  saves_cores,
};

/// Launches all tasks of a barrier stage, or none. So no two gangs ever hold a part of what the
/// other waits for. All the stage's tasks must be pending. `saved_cores` of the application's limit
/// are kept for other stages.
GangAnswer place_gang(Stage& stage, std::uint64_t saved_cores, ExecutorTable& executors,
                      Effects& effects, Time now);

}  // namespace relight::dispatcher
