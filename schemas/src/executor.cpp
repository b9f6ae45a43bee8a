#include "relight/wire/executor.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_MESSAGES(FromExecutor);
RELIGHT_WIRE_MESSAGES(ToExecutor);
RELIGHT_WIRE_TABLE(StackTaken);

}  // namespace relight::wire
