#pragma once

#include "relight/wire/checkpoint_generated.h"
#include "relight/wire/codec.hpp"
