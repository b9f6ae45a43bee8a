#include "relight/wire/bulk.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_MESSAGES(Bulk);

}  // namespace relight::wire
