#pragma once

#include <variant>

#include "relight/wire/admin_generated.h"
#include "relight/wire/codec.hpp"

namespace relight::wire {

using Admin = std::variant<StatusRequestT, StatusReplyT, QueryT, CancelJobT, AnswerT>;

}  // namespace relight::wire
