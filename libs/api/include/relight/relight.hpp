#pragma once

/// All that a Relight program needs. docs/cpp.md is the guide.

#include "relight/api/context.hpp"
#include "relight/api/text.hpp"
#include "relight/core/error.hpp"
