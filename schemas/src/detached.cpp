#include "relight/wire/detached.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_TABLE(DetachedProgram);
RELIGHT_WIRE_TABLE(DetachedStatus);

}  // namespace relight::wire
