#include "relight/wire/executor.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_MESSAGES(FromExecutor);
RELIGHT_WIRE_MESSAGES(ToExecutor);

}  // namespace relight::wire
