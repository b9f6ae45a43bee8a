#include "relight/wire/records.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_TABLE(ExecutorRecord);
RELIGHT_WIRE_TABLE(BlockPage);
RELIGHT_WIRE_TABLE(JobRecord);
RELIGHT_WIRE_TABLE(AppRecord);
RELIGHT_WIRE_TABLE(HistoryClock);

}  // namespace relight::wire
