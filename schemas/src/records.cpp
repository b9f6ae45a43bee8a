#include "relight/wire/records.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_TABLE(ExecutorRecord);
RELIGHT_WIRE_TABLE(BlockPage);

}  // namespace relight::wire
