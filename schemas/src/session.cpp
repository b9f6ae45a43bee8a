#include "relight/wire/session.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_MESSAGES(Signal);

}  // namespace relight::wire
