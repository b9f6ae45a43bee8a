#pragma once

#include "relight/wire/codec.hpp"
#include "relight/wire/detached_generated.h"

namespace relight::wire {

inline constexpr const char* detached_queue_shelf = "driver-queue";
inline constexpr const char* detached_status_shelf = "driver";

}  // namespace relight::wire
