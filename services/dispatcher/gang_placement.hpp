#pragma once

#include "dispatcher/stage.hpp"

namespace relight::dispatcher {

enum class GangAnswer : std::uint8_t {
  launched,
  /// It may have held room for itself.
  lacks_room,
  /// Its application has too many cores in use, and must launch nothing else meanwhile.
  lacks_cores,
};

/// Launches all tasks of a barrier stage, or none. So no two gangs ever hold a part of what the
/// other waits for. All the stage's tasks must be pending.
GangAnswer place_gang(Stage& stage, ExecutorTable& executors, Effects& effects, Time now);

}  // namespace relight::dispatcher
