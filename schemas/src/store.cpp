#include "relight/wire/store.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_MESSAGES(Store);

}  // namespace relight::wire
