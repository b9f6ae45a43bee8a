#include "relight/wire/dispatch.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_MESSAGES(ToDispatcher);
RELIGHT_WIRE_MESSAGES(FromDispatcher);
RELIGHT_WIRE_TABLE(StagePlan);

}  // namespace relight::wire
