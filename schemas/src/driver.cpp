#include "relight/wire/driver.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_MESSAGES(FromDriver);
RELIGHT_WIRE_MESSAGES(ToDriver);
RELIGHT_WIRE_TABLE(Program);
RELIGHT_WIRE_TABLE(Policy);
RELIGHT_WIRE_TABLE(CheckpointPart);

}  // namespace relight::wire
