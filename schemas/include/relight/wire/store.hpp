#pragma once

#include <variant>

#include "relight/wire/codec.hpp"
#include "relight/wire/store_generated.h"

namespace relight::wire {

using Store = std::variant<StoreRequestT, StoreReplyT>;

}  // namespace relight::wire
