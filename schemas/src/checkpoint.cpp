#include "relight/wire/checkpoint.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_TABLE(Checkpoint);
RELIGHT_WIRE_TABLE(CheckpointBody);

}  // namespace relight::wire
