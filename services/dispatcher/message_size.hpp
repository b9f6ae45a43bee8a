#pragma once

#include <cstddef>

#include "relight/wire/dispatch.hpp"
#include "relight/wire/executor.hpp"

namespace relight::dispatcher {

/// Roughly the size of a message once encoded.
std::size_t rough_size(const wire::FromDispatcher& message);
std::size_t rough_size(const wire::ToExecutor& message);

}  // namespace relight::dispatcher
