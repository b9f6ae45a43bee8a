#include "relight/wire/admin.hpp"

#include "codec_impl.hpp"

namespace relight::wire {

RELIGHT_WIRE_MESSAGES(Admin);

}  // namespace relight::wire
