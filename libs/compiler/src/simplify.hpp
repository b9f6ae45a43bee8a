#pragma once

#include <boost/dynamic_bitset.hpp>

#include "relight/compiler/function.hpp"

namespace relight::compiler {

using Variables = boost::dynamic_bitset<>;

/// Takes out most of the moves that a stack machine leaves. Returns the variables that the function
/// may read before it has set them.
Variables simplify(Function& function);

}  // namespace relight::compiler
