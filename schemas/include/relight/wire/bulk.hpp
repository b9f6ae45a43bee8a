#pragma once

#include <variant>

#include "relight/wire/bulk_generated.h"
#include "relight/wire/codec.hpp"

namespace relight::wire {

using Bulk =
    std::variant<ServeBlobsT, ReadBlobT, ReadBlockT, ChunkT, ReadSectionsT, SectionsT, ReadBundleT>;

}  // namespace relight::wire
